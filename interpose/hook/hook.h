/* An entry point that gputap stands in front of.
 *
 * Its exported wrapper leads to the next object that exports the name. A stand-in is handed out in
 * place of a function that the program looked up, and leads to that very function; were they one, a
 * later preload that looks the real function up would be sent back to itself. */
#pragma once

#include "hook/object.h"
#include "recorder/call.h"

/* dlsym() and a library's own lookup may give different addresses for one entry point. */
#define STAND_INS 2

/* A library's worth of hooks. */
struct api {
	const struct vendor_api *vendor;
	int absent_status; /* what an export returns when no library is behind it */
	/* Set if a process may hold several copies of the library, each with callers of its own: a
	 * function that all of them export and that gputap does not. */
	const char *landmark;
};

/* Where the calls from one stretch of code go. */
struct binding {
	uintptr_t caller_start;
	uintptr_t caller_bytes; /* 0 once it is out of date */
	void *function;
	struct binding *next;
};

struct hook {
	struct binding *bindings;
	void *looked_up[STAND_INS];
	struct call_name name; /* the exported symbol */
	const struct api *api;
	void *stand_in[STAND_INS]; /* each leads to its `looked_up` */
	/* How cuGetProcAddress or hipGetProcAddress is asked for it */
	const char *query;
	int version;
	bool per_thread;
};

extern struct hook *const __start_gputap_hooks[] __attribute__((visibility("hidden")));
extern struct hook *const __stop_gputap_hooks[] __attribute__((visibility("hidden")));

#define HOOKS_FOR_EACH(at)                                                                         \
	for (struct hook *const *at = __start_gputap_hooks; at < __stop_gputap_hooks; at++)

/* NULL if no library exports it. Keeps errno. */
void *hook_bind(struct hook *hook, const void *caller);

static inline void *hook_next(struct hook *hook, const void *caller)
{
	for (const struct binding *binding = shared_load(hook->bindings); binding;
	     binding = binding->next)
		if (likely((uintptr_t)caller - binding->caller_start <
			   shared_load(binding->caller_bytes)))
			return binding->function;
	return hook_bind(hook, caller);
}

/* After dlclose(), other code may be loaded where a caller was. */
void hooks_unbind_unloaded(void);

/* NULL if the symbol is not hooked. */
struct hook *hook_named(const char *symbol);

/* The newest form at or below `version`, per-thread if that is asked for and there is one. */
struct hook *hook_for_query(const struct api *api, const char *query, int version, bool per_thread);

/* What to give a program that has looked `function` up. Keeps errno. */
void *hook_wrap(struct hook *hook, void *function);

/* One of the library's functions, for gputap's own use: from the object that holds `neighbour` if
 * it is there. Never one of gputap's wrappers, nor in an object that is being unloaded. */
void *library_function(const void *neighbour, const char *name);
