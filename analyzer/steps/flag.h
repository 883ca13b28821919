/* Follows a pass beyond its first read-back to the flag that says whether to stop. On the way there
 * transformers may check a sampler's odds, and hand the ids to a streamer. */
#pragma once

#include "steps/pass.h"

/* The op that reads the flag back, before `end`; else `output`. `last` is in the layers or head. */
size_t flag_find(const struct op *ops, size_t last, size_t output, size_t end);
