/* Seeded records. The version 1 fixture holds some, so what a seed gives must never change. */
#pragma once

#include "log/reader.h"

struct sample_shape {
	uint32_t seed;
	uint32_t count;
	uint32_t period;	/* records in the loop that each thread runs */
	uint32_t threads;	/* that take turns at random */
	uint32_t wild_percent;	/* of records that are like no other, with numbers of any size */
	uint32_t chunk_records; /* 0 leaves it to the writer */
};

struct sample;

extern const struct log_header sample_header;

struct sample *sample_new(const struct sample_shape *shape);
void sample_free(struct sample *sample);

/* Valid until the next call. */
const struct record *sample_next(struct sample *sample);

void sample_write(const struct sample_shape *shape, const char *path);

/* Fails the test unless the log holds the sample's records, apart from `missing` of them in a row
 * from `first_missing` on. Leaves the reader at its end. */
void sample_assert_read(const struct sample_shape *shape, struct log_reader *reader,
			uint32_t first_missing, uint32_t missing);
