/* How gputap run puts the shim in front of a program. */
#pragma once

#include <glib.h>
#include <stdbool.h>

char *shim_find(GError **error);
/* For every program that this process starts from now on. */
bool shim_preload(GError **error);
