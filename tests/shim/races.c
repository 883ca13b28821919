/* races SCENE [PLUGIN]: each scene forces one order of events between threads, on racing-driver.c.
 * One that deadlocks is ended by an alarm. */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "racing.h"
#include "scenes.h"

/* Lets another thread get as far as it can. Too short a time only hides the race. */
#define HEAD_START_US 100000

static const char *plugin;
static const char *trigger;
static void (*action)(void);
static void *context, *stream;
static pthread_t other;
static sem_t arrived, released;

static void act_on_trigger(const char *call)
{
	const char *wanted = __atomic_load_n(&trigger, __ATOMIC_ACQUIRE);

	if (wanted && strcmp(call, wanted) == 0 &&
	    __atomic_exchange_n(&trigger, NULL, __ATOMIC_ACQ_REL))
		action();
}

/* Runs `what` inside the next such call, whoever makes it. */
static void inside(const char *call, void (*what)(void))
{
	action = what;
	__atomic_store_n(&trigger, call, __ATOMIC_RELEASE);
}

static void *thread_main(void *function)
{
	((void (*)(void))function)();
	return NULL;
}

static void start_other(void (*function)(void))
{
	pthread_create(&other, NULL, thread_main, (void *)function);
}

static void run_other(void (*function)(void))
{
	start_other(function);
	pthread_join(other, NULL);
}

/* Any parameter past the last is at an address that cannot be read. */
static void launch(void)
{
	void *arguments[3] = {0};

	for (size_t i = 0; i < racing->parameter_count; i++)
		arguments[i] = &context;
	cuLaunchKernel(racing, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL);
}

static void sync_device(void)
{
	cuCtxSynchronize();
}

static void use_another_stream(void)
{
	void *another;

	cuStreamCreate(&another, 1);
	cuStreamDestroy_v2(another);
}

static void wait_for_another_stream(void)
{
	run_other(use_another_stream);
}

/* As when the device's queue is full, behind a kernel that waits for another thread's. */
static void scene_blocked_mark(void)
{
	cuStreamCreate(&stream, 1);
	launch();
	inside("cuEventRecord", wait_for_another_stream);
	sync_device();
}

static void destroy_stream(void)
{
	cuStreamDestroy_v2(stream);
}

static void refuse(void)
{
	errx(1, "the driver was called when it must not be");
}

static void try_to_destroy_stream(void)
{
	inside("cuStreamDestroy_v2", refuse);
	start_other(destroy_stream);
	usleep(HEAD_START_US);
	__atomic_store_n(&trigger, NULL, __ATOMIC_RELEASE);
}

static void scene_destroy_under_mark(void)
{
	cuStreamCreate(&stream, 1);
	launch();
	inside("cuEventRecord", try_to_destroy_stream);
	sync_device();
	pthread_join(other, NULL);
}

static void stall(void)
{
	sem_post(&arrived);
	sem_wait(&released);
}

/* As when the collector needs a lock that the driver's own fork handler has taken. */
static void scene_fork(void)
{
	launch();
	inside("cuEventQuery", stall);
	sync_device();
	sem_wait(&arrived);
	if (fork() == 0)
		_exit(0);
	sem_post(&released);
	wait(NULL);
}

static void launch_a_new_kernel(void)
{
	racing->kernel_name = "second";
	racing->parameter_count = 1;
	run_other(launch);
}

static void scene_unload(void)
{
	launch();
	inside("cuModuleUnload", launch_a_new_kernel);
	cuModuleUnload(racing);
}

static void create_and_launch(void)
{
	cuCtxCreate_v2(&context, 0, 0);
	launch();
}

static void retain_and_launch(void)
{
	cuDevicePrimaryCtxRetain(&context, 0);
	launch();
}

static void (*reopen)(void);

static void let_other_reopen(void)
{
	inside(reopen == create_and_launch ? "cuCtxCreate_v2" : "cuDevicePrimaryCtxRetain", stall);
	sem_post(&released);
	start_other(reopen);
	sem_wait(&arrived);
	usleep(HEAD_START_US);
}

static void scene_destroy(void)
{
	reopen = create_and_launch;
	reopen();
	inside("cuCtxDestroy_v2", let_other_reopen);
	cuCtxDestroy_v2(context);
	pthread_join(other, NULL);
}

static void scene_release(void)
{
	reopen = retain_and_launch;
	reopen();
	inside("cuDevicePrimaryCtxRelease_v2", let_other_reopen);
	cuDevicePrimaryCtxRelease_v2(0);
	pthread_join(other, NULL);
}

static void race_to_the_first_call(void)
{
	start_other(sync_device);
	usleep(HEAD_START_US);
	sync_device();
}

static void scene_constructor(void)
{
	inside("constructor", race_to_the_first_call);
	if (!dlopen(plugin, RTLD_NOW))
		errx(1, "%s", dlerror());
	pthread_join(other, NULL);
}

static void launch_on_two_threads(void)
{
	launch();
	run_other(launch);
}

static void scene_only_after_close(void)
{
	inside("exit", launch_on_two_threads);
}

static void scene_after_close(void)
{
	launch();
	scene_only_after_close();
}

static void refuse_events(const char *call)
{
	if (strncmp(call, "cuEvent", strlen("cuEvent")) == 0)
		_exit(1);
}

/* The program goes on calling, and the collector gets time to wake. */
static void shut_down(void)
{
	racing->inside = refuse_events;
	launch();
	sync_device();
	usleep(HEAD_START_US);
}

/* A runtime registers its exit handler as it starts. */
static void scene_shut_down(void)
{
	atexit(shut_down);
	launch();
	sync_device();
}

/* Prints a dot for each call that has returned. */
static void poll_for_ever(void)
{
	while (cuStreamQuery(NULL) == 0 && write(STDOUT_FILENO, ".", 1) == 1)
		continue;
}

static void launch_many(void)
{
	for (int i = 0; i < 100; i++)
		launch();
}

static void scene_exit_under_polls(void)
{
	launch();
	for (int i = 0; i < 2; i++) {
		start_other(poll_for_ever);
		pthread_detach(other);
	}
	inside("exit", launch_many);
	usleep(1000);
}

static void scene_lookups(void)
{
	int (*query)(void *);

	for (int version = 3000; version < 3004; version++) {
		cuGetProcAddress("cuStreamQuery", (void **)&query, version, 0);
		printf("%d\n", query(NULL));
	}
}

/* The stream was made, and its capture begun, by calls that are not hooked. */
static void scene_unseen_capture(void)
{
	stream = &stream;
	racing->capturing = 1;
	inside("cuStreamGetFlags", refuse);
	launch();
	inside("cuEventRecord", refuse);
	destroy_stream();
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{"blocked-mark", scene_blocked_mark},
		{"destroy-under-mark", scene_destroy_under_mark},
		{"fork", scene_fork},
		{"unload", scene_unload},
		{"destroy", scene_destroy},
		{"release", scene_release},
		{"constructor", scene_constructor},
		{"after-close", scene_after_close},
		{"only-after-close", scene_only_after_close},
		{"shut-down", scene_shut_down},
		{"exit-under-polls", scene_exit_under_polls},
		{"lookups", scene_lookups},
		{"unseen-capture", scene_unseen_capture},
		{0},
	};

	alarm(20);
	sem_init(&arrived, 0, 0);
	sem_init(&released, 0, 0);
	racing->inside = act_on_trigger;
	plugin = argv[argc - 1];
	scene_play(scenes, argv[1]);
	return 0;
}
