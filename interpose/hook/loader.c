/* The overrides of dlsym() and dlclose(). */
#include <dlfcn.h>
#include <errno.h>

#include "hook/define.h"
#include "ranges/nvtx.h"

/* Sanitizers call dlsym() before they are ready to run instrumented code. */
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void *dlsym_function(void *handle, const char *name);

/* Called by dlsym-stub.S, which jumps to the result. */
dlsym_function *dlsym_choose(void *handle, const char *name);

/* The second lookup finds another preload's override, which the first passes over. */
static UNINSTRUMENTED dlsym_function *dlsym_next(void)
{
	static dlsym_function *next;
	dlsym_function *found = shared_load(next);

	if (likely(found))
		return found;
	found = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC);
	found = (dlsym_function *)found(RTLD_NEXT, "dlsym");
	shared_store(next, found);
	return found;
}

/* A lookup in the global scope, as it would go without gputap's exports. It sets dlerror(). */
static void *dlsym_past_own(void *handle, const char *name)
{
	/* Kept from being a tail call, for which RTLD_NEXT would start at the program. */
	void *volatile found = dlsym_next()(RTLD_NEXT, name);

	(void)handle;
	return found;
}

static void *dlsym_wrapping(void *handle, const char *name)
{
	void *function = dlsym_next()(handle, name);

	/* The program's own handle does not reach a library that was opened with RTLD_LOCAL. */
	if (function && address_is_own(function))
		return dlsym_past_own(handle, name) ? function : NULL;
	return function ? hook_wrap(hook_named(name), function) : NULL;
}

static void *dlsym_of_tool(void *handle, const char *name)
{
	void *function = dlsym_next()(handle, name);

	return function && !address_is_own(function) ? nvtx_wrap_tool(function) : function;
}

static UNINSTRUMENTED bool starts_with(const char *name, const char *prefix)
{
	while (*prefix && *name == *prefix) {
		name++;
		prefix++;
	}
	return !*prefix;
}

UNINSTRUMENTED dlsym_function *dlsym_choose(void *handle, const char *name)
{
	bool may_be_hooked = name && (starts_with(name, "cu") || starts_with(name, "hip") ||
				      starts_with(name, "roctx") || starts_with(name, "__cuda") ||
				      starts_with(name, "_Z24hip") || starts_with(name, "rocblas"));

	if (name && starts_with(name, INJECTION_SYMBOL) && !name[sizeof(INJECTION_SYMBOL) - 1] &&
	    handle != RTLD_DEFAULT && handle != RTLD_NEXT)
		return dlsym_of_tool;
	if (likely(!may_be_hooked || !hook_named(name)))
		return dlsym_next();
	if (handle != RTLD_DEFAULT && handle != RTLD_NEXT)
		return dlsym_wrapping;
	/* These depend on who calls, and they find gputap's exports as the linker would. */
	return objects_export(name) ? dlsym_next() : dlsym_past_own;
}

/* The wrappers and the collector hold addresses in the GPU's libraries, so those stay loaded. */
EXPORT int dlclose(void *handle)
{
	int kept_errno = errno;
	int (*next)(void *) = (int (*)(void *))objects_function_next("dlclose");

	objects_unload_begin();
	kernels_doubt();
	errno = kept_errno;

	int status = next(handle);

	objects_unload_end();
	hooks_unbind_unloaded();
	kernels_doubt();
	return status;
}
