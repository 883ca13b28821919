/* Plays the script in its arguments on the CUDA runtime or, with PLAY_HIP, on HIP, and fails if a
 * call does. The words are those of `actions` and `blocks`. Stream 0 is the legacy one, 2 the
 * thread's own, and 3 and up are made by the script. */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels.h"

#ifdef PLAY_HIP
#include <hip/hip_runtime_api.h>
#define API(name) hip##name
#define REGISTER(name) __hipRegister##name
#define WRAPPER_MAGIC 0x48495046
#pragma weak hipLaunchHostFunc /* HIP 5.2 does not export it */
#else
#include <cuda_runtime_api.h>
#define API(name) cuda##name
#define REGISTER(name) __cudaRegister##name
#define WRAPPER_MAGIC 0x466243b1
#endif

#define BUFFER_BYTES (4 << 20)
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

static __thread CUstream streams[8] = {[2] = API(StreamPerThread)};
static __thread CUevent events[8];
static __thread CUgraphExec graph;
static __thread char *device, *pinned;
static __thread unsigned grid;
static char pageable[BUFFER_BYTES];

/* The shim takes grids within an eighth of each other for one. */
static unsigned next_grid(void)
{
	unsigned count = grid++;

	return (8 + count % 8) << (1 + count / 8 % 16);
}

static void work_stub(void)
{
}

static int launch(long stream, long ns, unsigned blocks, unsigned threads)
{
	struct work work = {ns, device, 7, {.secret = SECRET}, device + 64};

	return API(LaunchKernel)(work_stub, (dim3){blocks, 1, 1}, (dim3){threads, 1, 1},
				 WORK_ARGUMENTS(work), 0, streams[stream]);
}

static int play_device(long ordinal, long unused)
{
	(void)unused;
	if (API(SetDevice)(ordinal) || API(Malloc)((void **)&device, 2 * BUFFER_BYTES) ||
	    API(MallocHost)((void **)&pinned, BUFFER_BYTES))
		return 1;
	memcpy(pinned, &(uint64_t){SECRET}, sizeof(uint64_t));
	return 0;
}

static int play_end_capture(long stream, long unused)
{
	CUgraph captured;

	(void)unused;
	return API(StreamEndCapture)(streams[stream], &captured) ||
	       API(GraphInstantiateWithFlags)(&graph, captured, 0) || API(GraphDestroy)(captured);
}

static int play_record(long stream, long event)
{
	return (!events[event] && API(EventCreate)(&events[event])) ||
	       API(EventRecord)(events[event], streams[stream]);
}

static int play_poll(long stream, long unused)
{
	int status;

	(void)unused;
	while ((status = API(StreamQuery)(streams[stream])) == API(ErrorNotReady))
		usleep(500);
	return status;
}

static void do_nothing(void *data)
{
	(void)data;
}

#define COPY(to, from) API(MemcpyAsync)(to, from, b, API(MemcpyDefault), streams[a])
#define BLOCKING_COPY(to, from) API(Memcpy)(to, from, a, API(MemcpyDefault))

/* Each takes so many numbers, `a` and `b`. A kernel has a grid unlike the 127 before it, so it is
 * never sampled; `same` always has the same. */
/* clang-format off */
#define ACTIONS(f) \
	f(stream, 1, API(StreamCreateWithFlags)(&streams[a], API(StreamNonBlocking))) \
	f(blocking_stream, 1, API(StreamCreate)(&streams[a])) \
	f(destroy, 1, API(StreamDestroy)(streams[a])) \
	f(kernel, 2, launch(a, b, next_grid(), 32)) \
	f(same, 2, launch(a, b, 1, 32)) \
	f(rare, 2, launch(a, b, 2, 32)) \
	f(bad_kernel, 1, !launch(a, 0, 1, 1 << 20)) \
	f(up, 2, COPY(device, pinned)) \
	f(down, 2, COPY(pinned, device)) \
	f(across, 2, COPY(device + BUFFER_BYTES, device)) \
	f(put, 1, BLOCKING_COPY(device, pinned)) \
	f(put_pageable, 1, BLOCKING_COPY(device, pageable)) \
	f(get_pageable, 1, BLOCKING_COPY(pageable, device)) \
	f(move, 1, BLOCKING_COPY(device + BUFFER_BYTES, device)) \
	f(host_function, 1, API(LaunchHostFunc)(streams[a], do_nothing, NULL)) \
	f(wait, 2, API(StreamWaitEvent)(streams[a], events[b], 0)) \
	f(sync, 1, API(StreamSynchronize)(streams[a])) \
	f(sync_event, 1, API(EventSynchronize)(events[a])) \
	f(sync_device, 0, API(DeviceSynchronize)()) \
	f(capture, 1, API(StreamBeginCapture)(streams[a], API(StreamCaptureModeGlobal))) \
	f(break_capture, 1, !API(StreamSynchronize)(streams[a])) \
	f(abandon_capture, 1, !API(StreamEndCapture)(streams[a], &(CUgraph){NULL})) \
	f(replay, 1, API(GraphLaunch)(graph, streams[a])) \
	f(reset, 0, API(DeviceReset)()) \
	f(peek_error, 0, printf("%d\n", API(PeekAtLastError)()) < 0) \
	f(take_error, 0, printf("%d\n", API(GetLastError)()) < 0) \
	f(sleep_ms, 1, usleep(a * 1000)) \
	f(end_main_thread, 0, (pthread_exit(NULL), 0)) \
	f(terminate, 0, raise(SIGTERM)) \
	f(kill, 0, raise(SIGKILL))
/* clang-format on */

#define ACTION_FUNCTION(name, count, call)                                                         \
	static int play_##name(long a, long b)                                                     \
	{                                                                                          \
		(void)a, (void)b;                                                                  \
		return call;                                                                       \
	}
#define ACTION_ROW(name, count, call) {#name, count, play_##name},

ACTIONS(ACTION_FUNCTION)

static const struct action {
	const char *name;
	int count;
	int (*play)(long a, long b);
} actions[] = {{"device", 1, play_device},
	       {"end_capture", 1, play_end_capture},
	       {"record", 2, play_record},
	       {"poll", 1, play_poll},
	       ACTIONS(ACTION_ROW)};

static char **play(char **words);

static void *play_thread(void *words)
{
	play(words);
	return NULL;
}

static void block_repeat(long count, char **words)
{
	while (count--)
		play(words);
}

static void block_threads(long count, char **words)
{
	pthread_t threads[count];

	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, play_thread, words);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void block_fork(long count, char **words)
{
	int status;

	while (count--) {
		if (fork() == 0) {
			play(words);
			exit(0);
		}
		if (wait(&status) < 0 || status != 0)
			errx(1, "a child failed");
	}
}

static void play_at_exit(int status, void *words)
{
	(void)status;
	play(words);
}

static void block_at_exit(long count, char **words)
{
	while (count--)
		on_exit(play_at_exit, words);
}

/* Each takes a count, and words up to its `end`. */
static const struct block {
	const char *name;
	void (*play)(long count, char **words);
} blocks[] = {{"repeat", block_repeat},
	      {"threads", block_threads},
	      {"fork", block_fork},
	      {"at_exit", block_at_exit}};

static const struct block *block_named(const char *name)
{
	for (size_t i = 0; i < LENGTH(blocks); i++)
		if (strcmp(blocks[i].name, name) == 0)
			return &blocks[i];
	return NULL;
}

static char **play_block(char **words)
{
	int depth = 1;

	block_named(words[0])->play(atol(words[1]), words + 2);
	while (depth && *++words)
		depth += block_named(*words) ? 1 : -(strcmp(*words, "end") == 0);
	return *words ? words + 1 : words;
}

static char **play_action(char **words)
{
	for (const struct action *action = actions; action < actions + LENGTH(actions); action++) {
		if (strcmp(action->name, words[0]) != 0)
			continue;

		int status = action->play(action->count > 0 ? atol(words[1]) : 0,
					  action->count > 1 ? atol(words[2]) : 0);

		if (status != 0)
			errx(1, "%s gave %d", action->name, status);
		return words + 1 + action->count;
	}
	errx(2, "no such word: %s", words[0]);
}

/* `exec` starts the player again on the words that follow. */
static char **play(char **words)
{
	while (*words && strcmp(*words, "end") != 0) {
		if (strcmp(*words, "exec") == 0 && execv("/proc/self/exe", words) != 0)
			err(1, "exec");
		words = block_named(*words) ? play_block(words) : play_action(words);
	}
	return words;
}

int main(int argc, char **argv)
{
	static const struct {
		int magic, version;
		const void *image, *unused;
	} wrapper = {WRAPPER_MAGIC, 1, kernels_ptx, NULL};

	(void)argc;
	REGISTER(Function)
	(REGISTER(FatBinary)(&wrapper), work_stub, "work", "work", -1, NULL, NULL, NULL, NULL,
	 NULL);
	play(argv + 1);
	return 0;
}
