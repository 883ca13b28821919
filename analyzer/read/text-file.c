#include "read/text-file.h"

#include "error.h"
#include "read/input-file.h"

#define TEXT_LIMIT_BYTES (1 << 20)

static bool text_fill(GString *text, const char *path, GError **error)
{
	g_autoptr(input_file) file = input_file_open(path, error);
	ssize_t length = file ? input_file_read(file, text->str, TEXT_LIMIT_BYTES + 1, error) : -1;

	if (length < 0)
		return false;
	if (length > TEXT_LIMIT_BYTES)
		return fail(error, "%s: such a file is 1 MiB of text at most", path);
	if (!g_utf8_validate(text->str, length, NULL))
		return fail(error, "%s: not UTF-8 text; save it as UTF-8", path);
	/* Text that was pasted from a page has no-break spaces, which look like any other. */
	g_string_replace(g_string_set_size(text, length), "\u00a0", " ", 0);
	return true;
}

char *text_file_read(const char *path, GError **error)
{
	GString *text = g_string_sized_new(TEXT_LIMIT_BYTES + 1);

	return g_string_free(text, !text_fill(text, path, error));
}
