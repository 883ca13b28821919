#include <stdlib.h>

#include "racing.h"

struct racing *const racing = &(struct racing){.kernel_name = "first", .parameter_count = 3};

void racing_enter(const char *call)
{
	if (racing->inside)
		racing->inside(call);
}

static void *handle_new(void)
{
	static uintptr_t last = 0x1000;

	return (void *)__atomic_add_fetch(&last, 0x100, __ATOMIC_RELAXED);
}

#define QUERY_FORM(status)                                                                         \
	static int query_##status(void *stream)                                                    \
	{                                                                                          \
		return status;                                                                     \
	}

QUERY_FORM(10)
QUERY_FORM(11)
QUERY_FORM(12)

static void *const query_forms[] = {query_10, query_11, query_12};

#define RACING_DEFINE(name, parameters, effect)                                                    \
	int name parameters                                                                        \
	{                                                                                          \
		int outcome = 0;                                                                   \
                                                                                                   \
		effect;                                                                            \
		racing_enter(#name);                                                               \
		return outcome;                                                                    \
	}

RACING_CALLS(RACING_DEFINE)

static void run_last(int status, void *unused)
{
	racing_enter("exit");
}

/* Registered before the loader's own, so it runs after every destructor. */
__attribute__((constructor)) static void watch_exit(void)
{
	if (getenv("RACING_AT_EXIT"))
		on_exit(run_last, NULL);
}
