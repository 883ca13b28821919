#include "doctor/probe.h"

#include <dlfcn.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "error.h"

#define GROUP "probe"
/* Large enough for the shim to put marks around the copy. */
#define TRIAL_BYTES (1 << 20)

struct probe {
	void *library;
	GKeyFile *facts;
	const char *path;
	const char *(*error_name)(void *library, int code);
};

/* At once, since the next call may be the last. */
static void probe_note(const struct probe *probe, const char *key, const char *text, int number)
{
	g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : g_strdup_printf("%d", number);

	g_key_file_set_string(probe->facts, GROUP, key, valid);
	g_key_file_save_to_file(probe->facts, probe->path, NULL);
}

/* The error that is kept is that of a library which is there and does not load, if there is one. */
static bool probe_open(struct probe *probe, const char *const *names)
{
	for (const char *const *name = names; *name; name++) {
		if ((probe->library = dlopen(*name, RTLD_LAZY | RTLD_LOCAL))) {
			g_key_file_remove_key(probe->facts, GROUP, "failure", NULL);
			probe_note(probe, "library", *name, 0);
			return true;
		}

		const char *message = dlerror();

		if (!g_str_has_prefix(message, *name) || !strstr(message, "No such file"))
			probe_note(probe, "failure", message, 0);
	}
	return false;
}

/* Every function that is used returns an int, and takes up to three integers or pointers. */
static bool probe_call(const struct probe *probe, const char *name, uintptr_t first,
		       uintptr_t second, uintptr_t third)
{
	int (*function)(uintptr_t, uintptr_t, uintptr_t) = dlsym(probe->library, name);
	int code = function ? function(first, second, third) : -1;

	if (code) {
		const char *error = function && probe->error_name
					    ? probe->error_name(probe->library, code)
					    : NULL;
		g_autofree char *text = function ? g_strdup_printf("%s gave %s (%d)", name,
								   error ? error : "an error", code)
						 : g_strdup_printf("it lacks %s", name);

		probe_note(probe, "code", NULL, code);
		probe_note(probe, "failure", text, 0);
	}
	return !code;
}

static bool probe_number(const struct probe *probe, const char *name, const char *key)
{
	int number = 0;
	bool answered = probe_call(probe, name, (uintptr_t)&number, 0, 0);

	probe_note(probe, key, NULL, number);
	return answered && number;
}

/* The calls that differ only in name between the vendors. */
struct device_calls {
	const char *count, *name, *allocate, *upload, *read_back, *release;
};

static bool probe_devices(const struct probe *probe, const struct device_calls *calls)
{
	char name[256] = "";

	if (!probe_number(probe, calls->count, "devices") ||
	    !probe_call(probe, calls->name, (uintptr_t)name, sizeof(name) - 1, 0))
		return false;
	probe_note(probe, "device", name, 0);
	return true;
}

static void probe_copy(const struct probe *probe, const struct device_calls *calls)
{
	static char buffer[TRIAL_BYTES];
	uintptr_t address = 0;

	if (probe_call(probe, calls->allocate, (uintptr_t)&address, TRIAL_BYTES, 0) &&
	    probe_call(probe, calls->upload, address, (uintptr_t)buffer, TRIAL_BYTES) &&
	    probe_call(probe, calls->read_back, (uintptr_t)buffer, address, TRIAL_BYTES) &&
	    probe_call(probe, calls->release, address, 0, 0))
		probe_note(probe, "worked", NULL, 1);
}

static const char *cuda_error_name(void *library, int code)
{
	int (*function)(int, const char **) = dlsym(library, "cuGetErrorName");
	const char *name = NULL;

	return function && function(code, &name) == 0 ? name : NULL;
}

static void probe_cuda(struct probe *probe)
{
	static const struct device_calls calls = {
		"cuDeviceGetCount", "cuDeviceGetName", "cuMemAlloc_v2",
		"cuMemcpyHtoD_v2",  "cuMemcpyDtoH_v2", "cuMemFree_v2",
	};
	uintptr_t context = 0;

	probe->error_name = cuda_error_name;
	if (probe_open(probe, (const char *[]){"libcuda.so.1", NULL}) &&
	    probe_call(probe, "cuInit", 0, 0, 0) &&
	    probe_number(probe, "cuDriverGetVersion", "version") && probe_devices(probe, &calls) &&
	    probe_call(probe, "cuDevicePrimaryCtxRetain", (uintptr_t)&context, 0, 0) &&
	    probe_call(probe, "cuCtxSetCurrent", context, 0, 0))
		probe_copy(probe, &calls);
}

static const char *hip_error_name(void *library, int code)
{
	const char *(*function)(int) = dlsym(library, "hipGetErrorName");

	return function ? function(code) : NULL;
}

static void probe_hip(struct probe *probe)
{
	static const struct device_calls calls = {
		"hipGetDeviceCount", "hipDeviceGetName", "hipMalloc",
		"hipMemcpyHtoD",     "hipMemcpyDtoH",	 "hipFree",
	};
	const char *root = g_getenv("ROCM_PATH");
	g_autofree char *installed =
		g_build_filename(root ? root : "/opt/rocm", "lib/libamdhip64.so", NULL);

	probe->error_name = hip_error_name;
	if (probe_open(probe, (const char *[]){"libamdhip64.so.7", "libamdhip64.so.6",
					       "libamdhip64.so.5", installed, NULL}) &&
	    probe_devices(probe, &calls) && probe_number(probe, "hipRuntimeGetVersion", "version"))
		probe_copy(probe, &calls);
}

static void probe_cudart(struct probe *probe)
{
	probe_open(probe, (const char *[]){"libcudart.so.13", "libcudart.so.12",
					   "libcudart.so.11.0", NULL});
}

bool probe_main(const char *kind, const char *path, GError **error)
{
	static const struct {
		const char *kind;
		void (*run)(struct probe *probe);
	} probes[] = {
		{"cuda", probe_cuda},
		{"hip", probe_hip},
		{"cudart", probe_cudart},
	};
	g_autoptr(GKeyFile) facts = g_key_file_new();

	if (!path || g_file_test(path, G_FILE_TEST_EXISTS))
		return fail(error, "--" PROBE_OPTION " takes a file that does not exist");
	alarm(PROBE_TIMEOUT_S);
	for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
		if (strcmp(kind, probes[i].kind) == 0) {
			probes[i].run(&(struct probe){.facts = facts, .path = path});
			return true;
		}
	}
	return fail(error, "--" PROBE_OPTION " %s: there is no such probe", kind);
}

static char *death_of(int status)
{
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		return g_strdup_printf("hung for %d s", PROBE_TIMEOUT_S);
	if (WIFSIGNALED(status))
		return g_strdup_printf("crashed (%s)", g_strsignal(WTERMSIG(status)));
	return status ? g_strdup_printf("exited with status %d", WEXITSTATUS(status)) : NULL;
}

void probe_run(struct probe_result *result, const char *kind, const char *directory)
{
	g_autofree char *path = g_build_filename(directory, "probe", NULL);
	char option[] = "--" PROBE_OPTION;
	char *argv[] = {"/proc/self/exe", "doctor", option, (char *)kind, path, NULL};
	g_autoptr(GKeyFile) facts = g_key_file_new();
	g_autoptr(GError) error = NULL;
	char *messages = NULL;
	int status = 0;

	g_spawn_sync(NULL, argv, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL, &messages,
		     &status, &error);
	g_key_file_load_from_file(facts, path, 0, NULL);
	g_unlink(path);
	*result = (struct probe_result){
		.library = g_key_file_get_string(facts, GROUP, "library", NULL),
		.failure = g_key_file_get_string(facts, GROUP, "failure", NULL),
		.code = g_key_file_get_integer(facts, GROUP, "code", NULL),
		.version = g_key_file_get_integer(facts, GROUP, "version", NULL),
		.devices = g_key_file_get_integer(facts, GROUP, "devices", NULL),
		.device = g_key_file_get_string(facts, GROUP, "device", NULL),
		.worked = g_key_file_get_integer(facts, GROUP, "worked", NULL),
		.death = error ? g_strdup(error->message) : death_of(status),
		.messages = messages ? messages : g_strdup(""),
	};
}

void probe_result_clear(struct probe_result *result)
{
	g_free(result->library);
	g_free(result->failure);
	g_free(result->device);
	g_free(result->death);
	g_free(result->messages);
}
