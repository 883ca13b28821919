/* Turns the paths that a user gave into the files of one run. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct inputs {
	GPtrArray *paths; /* oldest first */
	char *run;
	GPtrArray *notes; /* on what was left out */
};

/* Takes the newest run; or, if `run` is not NULL, that run's logs from `since_ns` (real time) on.
 * `inputs` is to be cleared even after a failure. */
bool inputs_select(struct inputs *inputs, char *const *paths, const char *run, int64_t since_ns,
		   GError **error);
void inputs_clear(struct inputs *inputs);
