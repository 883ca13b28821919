/* every-hook ROUTE STATUS: calls each hooked function of an echo library once, checks that the call
 * arrived as it was made, and prints its symbol and kind. ROUTE is export, dlsym or lookup. */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "echo.h"
#include "gputap/abi.h"
#include "gputap/parameters.h"

#define OWN_ERRNO 777
#define FIRST_TWIN_VERSION 7000

static const char *route;
static void *library;
static uint64_t scratch[16][128];
static int position;

/* Pointers lead to zeroes, counts are 1, and the rest differ from each other. */
static void *argument_make(void *argument, size_t bytes, const char *type, const char *name)
{
	void *zeroes = memset(scratch[position++], 0, sizeof(scratch[0]));

	memset(argument, 0, bytes);
	if (strchr(type, '*'))
		memcpy(argument, &zeroes, sizeof(zeroes));
	else if (strcmp(name, "count") == 0)
		*(uint8_t *)argument = 1;
	else
		for (size_t at = 0; at < bytes; at += 4)
			((uint8_t *)argument)[at] = 3 + position + at;
	return argument;
}

static void *function_find(void *exported, const char *symbol, const char *query, int version,
			   bool per_thread)
{
	int (*look_up)(const char *, void **, int, uint64_t, int *);
	void *function = NULL;

	if (strcmp(route, "export") == 0)
		return exported;
	if (strcmp(route, "dlsym") == 0)
		return dlsym(library, symbol);
	look_up = dlsym(library, symbol[0] == 'c' ? "cuGetProcAddress_v2" : "hipGetProcAddress");
	if (per_thread && version < FIRST_TWIN_VERSION)
		version = FIRST_TWIN_VERSION;
	look_up(query, &function, version, per_thread ? LOOKUP_FLAG_PER_THREAD : 0, NULL);
	return function;
}

static void call_prepare(void)
{
	echo_state()->calls = 0;
	if (dlsym(library, "a symbol that is nowhere"))
		abort();
	errno = OWN_ERRNO;
}

static void call_check(const char *symbol, const char *kind, uint64_t digest, int status)
{
	const struct echo *echo = echo_state();
	int errno_left = errno;
	const char *error = dlerror();
	const char *fault = NULL;

	if (echo->calls != 1 || strcmp(echo->symbol, symbol) != 0)
		fault = "did not arrive once";
	else if (echo->digest != digest || status != echo->status)
		fault = "had its arguments or its status changed";
	else if (echo->errno_seen != OWN_ERRNO || errno_left != ECHO_ERRNO)
		fault = "had errno changed";
	else if (!error || !strstr(error, "a symbol that is nowhere"))
		fault = "lost the pending dlerror";
	if (fault) {
		fprintf(stderr, "%s %s\n", symbol, fault);
		exit(1);
	}
	printf("%s %s\n", symbol, kind);
}

#define MAKE_PAIR(type, name) argument_make(&made.name, sizeof(made.name), #type, #name)
#define MADE_PAIR(type, name) made.name
#define DIGEST_PAIR(type, name) (digest = echo_digest(digest, &made.name, sizeof(made.name)))
#define MEMBER_PAIR(type, name)                                                                    \
	after_##name;                                                                              \
	type name;                                                                                 \
	int before_##name

#define ROW(symbol, query, version, per_thread, kind, ...)                                         \
	int symbol(PARAMETERS(__VA_ARGS__));                                                       \
	static void try_##symbol(void)                                                             \
	{                                                                                          \
		__typeof__(symbol) *call =                                                         \
			function_find(symbol, #symbol, #query, version, per_thread);               \
		struct {                                                                           \
			int PAIRS_EACH(MEMBER_PAIR, none, __VA_ARGS__);                            \
		} made __attribute__((unused));                                                    \
		uint64_t digest = 0;                                                               \
                                                                                                   \
		position = 0;                                                                      \
		PAIRS_EACH(MAKE_PAIR, , __VA_ARGS__);                                              \
		PAIRS_EACH(DIGEST_PAIR, , __VA_ARGS__);                                            \
		call_prepare();                                                                    \
		call_check(#symbol, #kind, digest, call(PAIRS_EACH(MADE_PAIR, , __VA_ARGS__)));    \
	}                                                                                          \
	static void (*const trial_##symbol)(void) __attribute__((used, section("trials"))) =       \
		try_##symbol;
#include "rows.h"

extern void (*const __start_trials[])(void), (*const __stop_trials[])(void);

int main(int argc, char **argv)
{
	Dl_info echo_library;

	if (argc != 3 || !dladdr(dlsym(RTLD_NEXT, "echo_state"), &echo_library))
		return 2;
	route = argv[1];
	echo_state()->status = atoi(argv[2]);
	library = dlopen(echo_library.dli_fname, RTLD_NOW);
	for (void (*const *trial)(void) = __start_trials; trial < __stop_trials; trial++)
		(*trial)();
	return 0;
}
