#pragma once

#include "gputap/record.h"

/* With its fields, pointers and text, in one block for g_free(). */
struct record *record_copy(const struct record *record);
