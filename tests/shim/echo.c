#include "echo.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "gputap/abi.h"
#include "gputap/parameters.h"

struct entry {
	const char *query;
	int version;
	bool per_thread;
	void *function;
};

static struct echo echo;

struct echo *echo_state(void)
{
	return &echo;
}

static int echo_note(const char *symbol, uint64_t digest)
{
	echo.symbol = symbol;
	echo.digest = digest;
	echo.calls++;
	echo.errno_seen = errno;
	errno = ECHO_ERRNO;
	return echo.status;
}

/* As in the real driver, what a lookup gives is not the exported function's address. */
#define ROW(symbol, query, version, per_thread, kind, ...)                                         \
	static int inner_##symbol(PARAMETERS(__VA_ARGS__))                                         \
	{                                                                                          \
		uint64_t digest = 0;                                                               \
                                                                                                   \
		PAIRS_EACH(ECHO_DIGEST_PAIR, , __VA_ARGS__);                                       \
		return echo_note(#symbol, digest);                                                 \
	}                                                                                          \
	int symbol(PARAMETERS(__VA_ARGS__));                                                       \
	int symbol(PARAMETERS(__VA_ARGS__))                                                        \
	{                                                                                          \
		return inner_##symbol(ARGUMENTS(__VA_ARGS__));                                     \
	}                                                                                          \
	static const struct entry entry_##symbol                                                   \
		__attribute__((used, aligned(8), section("entries"))) = {                          \
			#query, version, per_thread, (void *)inner_##symbol};
#include "rows.h"

#ifndef ROWS_RUNTIME
extern const struct entry __start_entries[], __stop_entries[];

static int look_up(const char *name, void **function, int version, uint64_t flags)
{
	const struct entry *best = NULL;

	for (const struct entry *entry = __start_entries; entry < __stop_entries; entry++)
		if (strcmp(entry->query, name) == 0 && entry->version <= version &&
		    entry->per_thread == (flags == LOOKUP_FLAG_PER_THREAD) &&
		    (!best || entry->version > best->version))
			best = entry;
	*function = best ? best->function : NULL;
	return 0;
}

#ifdef ROWS_HIP
#define LOOK_UP hipGetProcAddress
#else
#define LOOK_UP cuGetProcAddress_v2

int cuModuleGetFunction(const void **function, void *module, const char *name);
int cuModuleGetFunction(const void **function, void *module, const char *name)
{
	(void)name;
	*function = module;
	return 0;
}

/* A driver from the future, in which one launch has changed and another is new. */
static int future_launch(void)
{
	return echo_note("future", 0);
}
#endif

int LOOK_UP(const char *name, void **function, int version, uint64_t flags, int *found);
int LOOK_UP(const char *name, void **function, int version, uint64_t flags, int *found)
{
	(void)found;
#ifdef ROWS_DRIVER
	if (version > CUDA_NEWEST_VERSION &&
	    (strcmp(name, "cuLaunchKernel") == 0 || strcmp(name, "cuLaunchFuture") == 0)) {
		*function = (void *)future_launch;
		return 0;
	}
#endif
	return look_up(name, function, version, flags);
}
#endif
