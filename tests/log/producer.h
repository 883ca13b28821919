/* Threads that record numbered entries, and the check that a log holds each of them once. */
#pragma once

#include "log/ring.h"
#include "support.h"

#define PRODUCER_MAX 4096

struct producer {
	struct ring_thread thread;
	uint32_t number;
	/* Atomic, so that a parent may read them from shared memory after a kill. */
	_Atomic uint64_t committed;
	_Atomic uint64_t dropped;
};

struct tally {
	uint64_t entries[PRODUCER_MAX];
	uint64_t total;
	uint64_t lost[LOSS_WRITE_FAILED + 1];
	bool in_value_order;
	struct log_damage damage;
};

/* Opens a ring in the scratch directory, and points the scratch path at its log. */
struct ring *ring_must_open(struct scratch *scratch);
void ring_must_close(struct ring *ring);

void producer_begin(struct producer *producer, struct ring *ring, uint32_t number);

/* False if the entry was dropped. */
bool producer_record(struct producer *producer, int64_t value);

/* Tries until there is room. */
void producer_insist(struct producer *producer, int64_t value);

/* Fails the test if the log is damaged, or an entry is changed, repeated, or out of its place in
 * its producer's order. The caller frees the result. */
struct tally *tally_read(const char *path);
