/* host SCENE COUNT: a program that does what a preloaded library may not like. It prints what it
 * saw, which must not depend on the shim, and last of all how many launches it made. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpu.h"
#include "kernels.h"
#include "scenes.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define LAUNCHERS 64
#define CAPTURERS 3
#define RIVALS 8
/* Long enough for each of gputap's threads to have had a turn. */
#define PAUSE_US 120000

static long count;
static char **arguments;
static pthread_barrier_t barrier;
static atomic_bool is_over;

static void threads_run(size_t threads, void *(*run)(void *))
{
	pthread_t ids[threads];

	for (size_t i = 0; i < threads; i++)
		CHECK(pthread_create(&ids[i], NULL, run, (void *)i));
	for (size_t i = 0; i < threads; i++)
		CHECK(pthread_join(ids[i], NULL));
}

static void scene_plain(void)
{
	printf("%ld\n", gpu_work(count));
}

static void capture_and_replay(const struct lane *lane)
{
	CUgraph graph;
	CUgraphExec executable;

	CHECK(cuStreamBeginCapture_v2(lane->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	CHECK(lane_launch(lane));
	usleep(200);
	CHECK(lane_launch(lane));
	CHECK(cuStreamEndCapture(lane->stream, &graph));
	CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
	CHECK(cuGraphLaunch(executable, lane->stream));
	CHECK(cuGraphExecDestroy(executable));
	CHECK(cuGraphDestroy(graph));
}

/* Between the barriers nobody makes a call that a capture in the global mode forbids. */
static void *crowd_member(void *index)
{
	gpu_enter();

	struct lane lane = lane_new();

	pthread_barrier_wait(&barrier);
	for (long round = 0; round < count; round++) {
		if ((size_t)index < CAPTURERS) {
			capture_and_replay(&lane);
			usleep(round % 4 * 1000);
			continue;
		}
		for (int i = 0; i < 4; i++)
			CHECK(lane_launch(&lane));
		CHECK(cuMemcpyDtoHAsync_v2(lane.pinned, lane.device, sizeof(long), lane.stream));
		usleep(1000);
	}
	pthread_barrier_wait(&barrier);
	CHECK(lane_step(&lane, 5) != 5);
	return NULL;
}

static void scene_crowd(void)
{
	gpu_open();
	pthread_barrier_init(&barrier, NULL, LAUNCHERS + CAPTURERS);
	threads_run(LAUNCHERS + CAPTURERS, crowd_member);
}

/* The first calls of all come at once, and each launch meets the others' allocations. */
static void *rival(void *unused)
{
	CUcontext context;

	pthread_barrier_wait(&barrier);
	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK(gpu_work(1) != 1);

	struct lane lane = lane_new();

	for (long round = 0; round < count; round++) {
		CHECK(cuMemFree_v2(lane.device));
		CHECK(cuMemAlloc_v2(&lane.device, sizeof(long)));
		CHECK(lane_step(&lane, round) != round);
	}
	return unused;
}

static void scene_rivals(void)
{
	CHECK(cuInit(0));
	CHECK(pthread_barrier_init(&barrier, NULL, RIVALS));
	threads_run(RIVALS, rival);
}

static struct lane shared_lane;

static void *mayfly(void *index)
{
	struct lane lane = shared_lane;

	lane.stream = (size_t)index % 2 ? CU_STREAM_PER_THREAD : lane.stream;
	gpu_enter();
	CHECK(lane_launch(&lane));
	CHECK(cuStreamSynchronize(lane.stream));
	return NULL;
}

static void scene_short_threads(void)
{
	gpu_open();
	shared_lane = lane_new();
	for (long made = 0; made < count; made += 10)
		threads_run(10, mayfly);
}

static void *step_until_over(void *unused)
{
	gpu_enter();

	struct lane lane = lane_new();

	for (long step = 0; !is_over; step++) {
		CHECK(lane_step(&lane, step) != step);
		usleep(100);
	}
	return unused;
}

static int fork_one(long round)
{
	pid_t child = fork();
	int status;

	if (child == 0 && round % 3 == 0)
		execl("/bin/true", "true", NULL);
	if (child == 0 && round % 3 == 1)
		exit(0);
	if (child == 0)
		_exit(0);
	return child < 0 || waitpid(child, &status, 0) != child || status != 0;
}

static void *fork_often(void *unused)
{
	for (long round = 0; round < count; round++)
		CHECK(fork_one(round));
	return unused;
}

static void scene_fork_storm(void)
{
	pthread_t workers[2];

	gpu_open();
	for (size_t i = 0; i < LENGTH(workers); i++)
		CHECK(pthread_create(&workers[i], NULL, step_until_over, NULL));
	threads_run(3, fork_often);
	/* And once from a thread that has used the GPU. */
	CHECK(fork_one(0));
	is_over = true;
	for (size_t i = 0; i < LENGTH(workers); i++)
		CHECK(pthread_join(workers[i], NULL));
}

/* Its files get the numbers that anything of gputap's would have had, and must stay empty. */
static void scene_close_all(void)
{
	gpu_open();

	struct lane lane = lane_new();

	for (long round = 0; round < count; round++) {
		struct stat status;
		int files[4];

		closefrom(3);
		for (size_t i = 0; i < LENGTH(files); i++)
			CHECK((files[i] = memfd_create("own", 0)) != 3 + (int)i);
		CHECK(lane_step(&lane, round) != round);
		usleep(500);
		for (size_t i = 0; i < LENGTH(files); i++)
			CHECK(fstat(files[i], &status) != 0 || status.st_size != 0);
	}
}

static void scene_exec(void)
{
	gpu_work(count);
	usleep(PAUSE_US);
	printf("launches %ld\n", gpu_launches());
	fflush(stdout);
	execl("/bin/ls", "ls", "/proc/self/fd", NULL);
	err(1, "exec");
}

static void scene_quick_exit(void)
{
	gpu_work(count);
	printf("launches %ld\n", gpu_launches());
	fflush(stdout);
	_exit(7);
}

/* The work that a reset cuts off has marks that can never be read. */
static void scene_resets(void)
{
	for (long round = 0; round < count; round++) {
		gpu_open();

		struct lane lane = lane_new();

		printf("%ld\n", lane_step(&lane, round));
		CHECK(lane_launch(&lane));
		CHECK(cuMemcpyDtoHAsync_v2(lane.pinned, lane.device, sizeof(long), lane.stream));
		usleep(round % 3 * 2000);
		CHECK(cuDevicePrimaryCtxReset_v2(0));
	}
}

static void scene_carry_on(void)
{
	gpu_open();

	struct lane lane = lane_new();

	for (long round = 0; round < count; round++) {
		int launched = lane_launch(&lane);
		int copied = cuMemcpyDtoHAsync_v2(lane.pinned, lane.device, 8, lane.stream);

		printf("%d %d %d\n", launched, copied, cuStreamSynchronize(lane.stream));
		usleep(PAUSE_US / count);
	}
	printf("%d\n", cuDevicePrimaryCtxReset_v2(0));
}

static atomic_int foreign_signals;

static void note_signal(int number)
{
	(void)number;
	foreign_signals += gettid() != getpid();
}

/* While it blocks a signal, only a thread of gputap's could take it. */
static void scene_signals(void)
{
	struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
	sigset_t set;

	gpu_work(1);
	for (int number = 1; number < SIGRTMIN; number++) {
		struct sigaction found = {0};

		sigaction(number, NULL, &found);
		putchar(found.sa_handler == SIG_DFL ? '.' : 'h');
	}
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
	printf("\n%ld\n", gpu_work(count));
	sigemptyset(&set);
	sigaddset(&set, SIGALRM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	usleep(PAUSE_US);
	printf("%d on other threads\n", foreign_signals);
}

static void scene_vanish(void)
{
	gpu_work(count);
	CHECK(unsetenv("LD_PRELOAD") || system("rm -rf \"$GPUTAP_OUT\""));
	usleep(PAUSE_US);
	printf("%ld\n", gpu_work(count));
}

static int show_object(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	puts(object->dlpi_name);
	return 0;
}

static void scene_libraries(void)
{
	gpu_work(count);
	usleep(PAUSE_US);
	dl_iterate_phdr(show_object, NULL);
}

/* Takes a text, and "kill" or "exit". */
static void scene_secrets(void)
{
	gpu_open();

	struct lane lane = lane_new();

	usleep(PAUSE_US);
	for (long round = 0; round < count; round++) {
		CHECK(cuMemcpyHtoD_v2(lane.device, arguments[0], sizeof(long)));
		CHECK(cuMemsetD32Async(lane.device, (uint32_t)SECRET, 2, lane.stream));
		CHECK(lane_step(&lane, SECRET) != (long)SECRET);
		capture_and_replay(&lane);
	}
	if (strcmp(arguments[1], "kill") == 0)
		raise(SIGKILL);
}

/* A file named on the command line holds how many launches have returned. */
static void scene_until_killed(void)
{
	long *returned = mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED,
			      open(arguments[0], O_RDWR), 0);

	CHECK(returned == MAP_FAILED);
	gpu_open();

	struct lane lane = lane_new();

	for (long step = 1; step <= count; step++) {
		CHECK(lane_launch(&lane));
		__atomic_store_n(returned, step, __ATOMIC_RELEASE);
		if (step % 50 == 0)
			CHECK(cuStreamSynchronize(lane.stream));
	}
	pause();
}

static void scene_reload(void)
{
	for (long round = 0; round < count; round++) {
		void *library = dlopen(arguments[0], RTLD_NOW | RTLD_LOCAL);

		if (!library)
			errx(1, "%s", dlerror());
		printf("%ld\n", ((long (*)(long))dlsym(library, "gpu_work"))(3));
		CHECK(dlclose(library));
	}
	printf("launches %ld\n", 3 * count);
	exit(0);
}

static const struct scene scenes[] = {
	{"plain", scene_plain},
	{"crowd", scene_crowd},
	{"rivals", scene_rivals},
	{"short-threads", scene_short_threads},
	{"fork-storm", scene_fork_storm},
	{"close-all", scene_close_all},
	{"exec", scene_exec},
	{"quick-exit", scene_quick_exit},
	{"resets", scene_resets},
	{"carry-on", scene_carry_on},
	{"signals", scene_signals},
	{"vanish", scene_vanish},
	{"libraries", scene_libraries},
	{"secrets", scene_secrets},
	{"until-killed", scene_until_killed},
	{"reload", scene_reload},
	{0},
};

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: host SCENE COUNT [ARGUMENT...]");
	count = atol(argv[2]);
	arguments = argv + 3;
	scene_play(scenes, argv[1]);
	printf("launches %ld\n", gpu_launches());
	return 0;
}
