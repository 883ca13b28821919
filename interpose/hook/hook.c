#include "hook/hook.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Generated code is in no object, and is bound a page at a time. */
#define PAGE_BYTES 4096

/* Forwarding a call to the wrong copy of a library would lose the caller its registered kernels and
 * its last error. Another preload still comes first. */
static void *function_for_caller(const struct hook *hook, void *next, const struct object *caller)
{
	const char *landmark = hook->api->landmark;
	struct object first;
	struct object provider;

	if (!object_at(next, &first) || !object_function(&first, landmark) ||
	    !object_provider(caller, landmark, &provider))
		return next;

	void *function = object_function(&provider, hook->name.text);

	return function ? function : next;
}

static struct binding binding_make(const struct hook *hook, void *next, const void *caller)
{
	struct object object;

	if (!hook->api->landmark)
		return (struct binding){0, UINTPTR_MAX, next, NULL};
	if (!object_at(caller, &object))
		return (struct binding){(uintptr_t)caller & -PAGE_BYTES, PAGE_BYTES, next, NULL};
	return (struct binding){object.start, object.bytes,
				function_for_caller(hook, next, &object), NULL};
}

/* False if the function's address must not be kept. */
static bool hook_adopt(const struct hook *hook, const void *function)
{
	if (!object_keep(function))
		return false;
	if (!hook->api->landmark)
		hook->api->vendor->load(function);
	return true;
}

static void hook_remember(struct hook *hook, struct binding made)
{
	struct binding *binding = malloc(sizeof(*binding));

	if (!binding)
		return;
	*binding = made;
	binding->next = shared_load(hook->bindings);
	while (!shared_replace(hook->bindings, &binding->next, binding))
		;
}

void *hook_bind(struct hook *hook, const void *caller)
{
	int kept_errno = errno;
	void *next = objects_function_next(hook->name.text);

	if (!next)
		return NULL;

	struct binding binding = binding_make(hook, next, caller);

	if (hook_adopt(hook, binding.function))
		hook_remember(hook, binding);
	errno = kept_errno;
	return binding.function;
}

void hooks_unbind_unloaded(void)
{
	struct object object;

	HOOKS_FOR_EACH(at)
	for (struct binding *binding = shared_load((*at)->bindings); binding;
	     binding = binding->next)
		if ((*at)->api->landmark && shared_load(binding->caller_bytes) > PAGE_BYTES &&
		    !object_at((const void *)binding->caller_start, &object))
			shared_store(binding->caller_bytes, 0);
}

struct hook *hook_named(const char *symbol)
{
	HOOKS_FOR_EACH(at)
	if (strcmp((*at)->name.text, symbol) == 0)
		return *at;
	return NULL;
}

static bool hook_outranks(const struct hook *hook, const struct hook *other)
{
	if (hook->per_thread != other->per_thread)
		return hook->per_thread;
	return hook->version > other->version;
}

struct hook *hook_for_query(const struct api *api, const char *query, int version, bool per_thread)
{
	struct hook *best = NULL;

	HOOKS_FOR_EACH(at)
	{
		struct hook *hook = *at;

		if (hook->api == api && hook->version <= version &&
		    (per_thread || !hook->per_thread) && strcmp(hook->query, query) == 0 &&
		    (!best || hook_outranks(hook, best)))
			best = hook;
	}
	return best;
}

/* The recorder has the functions of one driver, so it cannot follow calls to another. An object
 * that does not export the function is no driver, but another tool that wraps lookups. */
static bool hook_can_follow(const struct hook *hook, const void *function)
{
	const void *first = shared_load(hook->looked_up[0]);
	struct object object;

	return hook->api->landmark || !first || first == function ||
	       (object_at(first, &object) &&
		(object_holds(&object, function) || !object_function(&object, hook->name.text)));
}

static void *hook_stand_in(struct hook *hook, void *function)
{
	if (address_is_own(function))
		return function;

	bool follows = hook_can_follow(hook, function) && hook_adopt(hook, function);

	for (int i = 0; follows && i < STAND_INS; i++) {
		void *earlier = NULL;

		if (shared_replace(hook->looked_up[i], &earlier, function) || earlier == function)
			return hook->stand_in[i];
	}
	/* The driver still sees what a further runtime does. */
	if (!hook->api->landmark)
		session_note_unhooked(hook->name.text);
	return function;
}

void *hook_wrap(struct hook *hook, void *function)
{
	int kept_errno = errno;

	function = hook_stand_in(hook, function);
	errno = kept_errno;
	return function;
}

void *library_function(const void *neighbour, const char *name)
{
	struct object object;
	void *function = object_at(neighbour, &object) ? object_function(&object, name) : NULL;

	if (!function)
		function = objects_function_next(name);
	return function && object_keep(function) ? function : NULL;
}
