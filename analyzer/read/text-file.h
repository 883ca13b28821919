/* Reads a small file that a person wrote. It may be a pipe. */
#pragma once

#include <glib.h>

/* UTF-8, without a byte-order mark or no-break spaces. NULL on failure. */
char *text_file_read(const char *path, GError **error);
