#pragma once

/* For g_free(). NULL if it is no mangled name, or one that grows past all that is real. */
char *demangle(const char *name);
