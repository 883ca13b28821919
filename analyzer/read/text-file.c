#include "read/text-file.h"

#include "error.h"
#include "read/input-file.h"

#define TEXT_LIMIT_BYTES (1 << 20)

char *text_file_read(const char *path, GError **error)
{
	g_autoptr(input_file) file = input_file_open(path, error);
	g_autofree char *text = g_malloc(TEXT_LIMIT_BYTES + 1);
	ssize_t length = file ? input_file_read(file, text, TEXT_LIMIT_BYTES + 1, error) : -1;

	if (length > TEXT_LIMIT_BYTES)
		(void)fail(error, "%s: such a file is 1 MiB of text at most", path);
	else if (length >= 0 && !g_utf8_validate(text, length, NULL))
		(void)fail(error, "%s: not UTF-8 text; save it as UTF-8", path);
	else if (length >= 0)
		return g_strndup(text, length);
	return NULL;
}
