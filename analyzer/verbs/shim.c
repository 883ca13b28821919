#include "verbs/shim.h"

#include <string.h>

#include "error.h"
#include "gputap/nvtx.h"

#define SHIM_NAME "libgputap.so"

char *shim_find(GError **error)
{
	static const char *const places[] = {"../interpose", SHIM_FROM_BINDIR, "../lib"};
	g_autofree char *self = g_file_read_link("/proc/self/exe", error);

	if (!self)
		return NULL;

	g_autofree char *directory = g_path_get_dirname(self);

	for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
		g_autofree char *path = g_build_filename(directory, places[i], SHIM_NAME, NULL);

		if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
			return g_canonicalize_filename(path, NULL);
	}
	g_set_error(error, GPUTAP_ERROR, 0, "%s is not beside %s; build or install both", SHIM_NAME,
		    self);
	return NULL;
}

static void variable_append(const char *name, const char *item)
{
	const char *old = g_getenv(name);
	g_autofree char *value = old && *old ? g_strjoin(":", old, item, NULL) : g_strdup(item);

	g_setenv(name, value, TRUE);
}

bool shim_preload(GError **error)
{
	g_autofree char *shim = shim_find(error);

	if (!shim)
		return false;
	if (strchr(shim, ':'))
		return fail(error, "%s: the loader takes no path with a colon; move gputap", shim);
	/* LD_PRELOAD splits at spaces too, and the search path does not. */
	if (strchr(shim, ' ')) {
		g_autofree char *directory = g_path_get_dirname(shim);

		variable_append("LD_LIBRARY_PATH", directory);
	}
	variable_append("LD_PRELOAD", strchr(shim, ' ') ? SHIM_NAME : shim);
	/* The shim sets it too, but only after the constructors of the engine's libraries. */
	if (g_strcmp0(g_getenv("GPUTAP_RANGES"), "off") != 0)
		g_setenv(INJECTION_VARIABLE, shim, FALSE);
	return true;
}
