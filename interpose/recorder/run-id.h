#pragma once

#include <stddef.h>

/* The id that this process shares with the others of its run. Changes errno. */
void run_id_find(char *id, size_t size);
