/* What holds of a batch's rows in any engine. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Many kernels have a grid of one or two. */
#define COMMON_GRID 2
/* Sizes of up to 8 times this are too small to be products of a model's dimensions. */
#define FEW_TOKENS 16
/* A kernel over a hidden state takes no more blocks a token. */
#define STATE_BLOCKS 64
/* A kernel over the vocabulary takes this many blocks a row at the least. */
#define VOCABULARY_BLOCKS 16
/* Smaller copies hold no hidden state. */
#define STATE_MIN_BYTES 2048
/* Rows of fewer bytes are no logits. */
#define LOGITS_MIN_BYTES 2048
/* An output's row of fewer bytes may be a hidden state. */
#define STATE_MAX_BYTES 65536
/* Engines pad no larger batches on the host. */
#define GRAPH_MAX_ROWS 256
/* An output's row of more bytes is no id, with or without a count beside it. */
#define ID_ROW_BYTES 16

/* Graphs are captured for batches of these sizes. */
static inline bool rows_are_bucket(uint64_t rows)
{
	return rows % 8 == 0 || rows == 12 || (rows & (rows - 1)) == 0;
}

static inline uint64_t rows_power_of_two(uint64_t rows)
{
	return rows > 1 ? 1ULL << g_bit_storage(rows - 1) : 1;
}

/* The most that a batch may be padded to. */
static inline uint64_t rows_padded(uint64_t rows)
{
	return MAX(rows_power_of_two(rows), 8);
}

static inline bool rows_pad_to(uint64_t rows, uint64_t padded)
{
	return rows < padded && padded <= rows_padded(rows) && rows_are_bucket(padded);
}
