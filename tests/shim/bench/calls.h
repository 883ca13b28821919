/* The kinds of hooked call. */
#pragma once

#include "step.h"

/* Makes a call, or a pair that belongs together, for each of a step's launches. */
typedef void calls_maker(void);

/* Prepares the kind of that name; NULL if there is none. */
calls_maker *calls_prepare(const char *name);
