/* Copies a record with its fields, pointers and text into one block. */
#pragma once

#include <stddef.h>

#include "gputap/record.h"

/* The block's size, a multiple of 8. */
size_t record_copy_bytes(const struct record *record);
struct record *record_copy_into(void *block, const struct record *record);
/* For g_free(). */
struct record *record_copy(const struct record *record);
