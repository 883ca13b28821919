#include "symbols/demangle.h"

#include <glib.h>
#include <setjmp.h>

/* A name may repeat its own parts, so that 400 bytes stand for terabytes. */
#define PLAIN_LIMIT_BYTES (256 << 10)

/* __cxa_demangle() in pieces. It allocates nothing, so it may be left at any point. */
int __gcclibcxx_demangle_callback(const char *name, void (*take)(const char *, size_t, void *),
				  void *data);

struct demangling {
	GString *plain;
	jmp_buf way_out;
};

static void take_piece(const char *piece, size_t length, void *data)
{
	struct demangling *demangling = data;

	if (g_string_append_len(demangling->plain, piece, length)->len > PLAIN_LIMIT_BYTES)
		longjmp(demangling->way_out, 1);
}

static gboolean demangling_run(struct demangling *demangling, const char *name)
{
	if (setjmp(demangling->way_out))
		return FALSE;
	return __gcclibcxx_demangle_callback(name, take_piece, demangling) == 0;
}

char *demangle(const char *name)
{
	if (!g_str_has_prefix(name, "_Z"))
		return NULL;

	struct demangling demangling = {.plain = g_string_new(NULL)};

	return g_string_free(demangling.plain, !demangling_run(&demangling, name));
}
