/* loader SCENE LIBRARY...: what the dynamic linker shows a program that links no GPU library. */
#include <dirent.h>
#include <dlfcn.h>
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "echo.h"

int cuCtxSynchronize(void) __attribute__((weak));

static void *open_local(const char *path)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);

	if (!library)
		errx(1, "%s", dlerror());
	return library;
}

static int call(void *library, const char *name)
{
	return ((int (*)(void))dlsym(library, name))();
}

static void show_lookup(const char *label, void *handle, const char *name)
{
	void *function = dlsym(handle, name);

	printf("%s: %s, %s\n", label, function ? "found" : "absent",
	       dlerror() ? "error" : "no error");
}

static void scene_no_gpu(void)
{
	DIR *tasks = opendir("/proc/self/task");
	int threads = 0;

	show_lookup("default", RTLD_DEFAULT, "cuLaunchKernel");
	show_lookup("next", RTLD_NEXT, "hipMalloc");
	show_lookup("program", dlopen(NULL, RTLD_NOW), "cudaMalloc");
	show_lookup("libc", dlopen("libc.so.6", RTLD_NOW), "cuLaunchKernel");
	show_lookup("unhooked", RTLD_DEFAULT, "cuserid");
	for (struct dirent *task; tasks && (task = readdir(tasks));)
		threads += task->d_name[0] != '.';
	printf("threads: %d\n", threads);
	printf("a weak call works: %d\n", cuCtxSynchronize && cuCtxSynchronize() == 0);
	if (tasks)
		closedir(tasks);
}

/* Each plugin is linked to a runtime of its own, and is loaded twice. */
static void scene_plugins(char **paths)
{
	for (int round = 0; round < 2; round++) {
		void *first = open_local(paths[0]);
		void *second = open_local(paths[1]);

		printf("%d %d\n", call(first, "plugin_run"), call(second, "plugin_run"));
		dlclose(first);
		dlclose(second);
	}
}

static void scene_scopes(const char *path)
{
	open_local(path);
	show_lookup("local", dlopen(NULL, RTLD_NOW), "cuLaunchKernel");
	dlopen(path, RTLD_NOW | RTLD_GLOBAL);
	show_lookup("global", dlopen(NULL, RTLD_NOW), "cuLaunchKernel");
}

/* The plugin's driver goes with it. */
static void scene_unload(const char *path)
{
	for (int round = 0; round < 2; round++) {
		dlclose(open_local(path));
		printf("%d\n", cuCtxSynchronize());
	}
}

static void scene_future(const char *path)
{
	void *driver = open_local(path);
	int (*look_up)(const char *, void **, int, uint64_t, int *) =
		dlsym(driver, "cuGetProcAddress_v2");
	int (*function)(void *);

	for (const char *const *name = (const char *const[]){"cuLaunchKernel", "cuLaunchFuture",
							     "cuStreamQuery", NULL};
	     *name; name++) {
		look_up(*name, (void **)&function, 14000, 0, NULL);
		function(NULL);
		puts(((struct echo * (*)(void)) dlsym(driver, "echo_state"))()->symbol);
	}
}

/* The echo driver, like old ones, cannot be asked for a kernel's name. */
static void scene_old_driver(const char *path)
{
	void *driver = open_local(path);
	int (*get_function)(void **, void *, const char *) = dlsym(driver, "cuModuleGetFunction");
	int (*launch)(void *) = dlsym(driver, "cuLaunch");
	void *function;

	get_function(&function, driver, "named");
	launch(function);
	launch(&function);
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "no-gpu") == 0)
		scene_no_gpu();
	else if (argc == 4 && strcmp(argv[1], "plugins") == 0)
		scene_plugins(argv + 2);
	else if (argc == 3 && strcmp(argv[1], "runtime") == 0)
		printf("%d\n", call(open_local(argv[2]), "cudaDeviceSynchronize"));
	else if (argc == 3 && strcmp(argv[1], "old-driver") == 0)
		scene_old_driver(argv[2]);
	else if (argc == 3 && strcmp(argv[1], "unload") == 0)
		scene_unload(argv[2]);
	else if (argc == 3 && strcmp(argv[1], "scopes") == 0)
		scene_scopes(argv[2]);
	else if (argc == 3 && strcmp(argv[1], "future") == 0)
		scene_future(argv[2]);
	else if (argc == 3 && strcmp(argv[1], "sync") == 0)
		printf("%d\n", call(dlopen(argv[2], RTLD_NOW | RTLD_GLOBAL), "cuCtxSynchronize") +
				       cuCtxSynchronize());
	else
		return 2;
	return 0;
}
