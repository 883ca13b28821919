/* Turns one process's records into ops, in submission order, with bounded look-back. */
#pragma once

#include "gputap/record.h"
#include "map/word-map.h"
#include "timeline/catalog.h"
#include "timeline/memory.h"
#include "timeline/order.h"
#include "timeline/ranges.h"
#include "timeline/timing.h"

/* What the records show that the ops do not. */
struct tally {
	uint64_t records;
	uint64_t calls, launch_calls, graph_launches;
	uint64_t failed_calls, captured_calls, blind_calls;
	uint64_t unknown_graph_launches; /* whose nodes are not all known */
	uint64_t unseen_pauses; /* in which graphs may have run that a trace has no times for */
	uint64_t marks, lost_marks, late_marks;
	uint64_t lost_records, unhooked_entries;
	int64_t clock_error_ns;
};

#define REPEATS 4096

/* A launch as it was last read, for the records that are like its own. */
struct repeat {
	uint64_t layout;
	struct stream *stream;
	struct op op;
};

struct timeline {
	struct catalog catalog;
	struct memory *memory;
	struct ranges *ranges;
	struct tally tally;

	struct order *order;
	struct timing timing;
	struct word_map graphs; /* id -> struct graph */
	uint64_t graph_versions;
	size_t latest_nodes; /* of the latest graph: the next is likely to have as many */
	struct courier *courier;
	uint64_t most_nodes, defined_bytes; /* for the limits */
	struct op blank;		/* all zeros: a copy of it is quicker than clearing an op */
	uint64_t layout;		/* of the latest launch; see memory_refer() */
	struct repeat repeats[REPEATS]; /* by likeness */
	uint64_t likenesses[REPEATS];	/* theirs: apart, since a miss should touch little */
};

struct timeline *timeline_new(const struct roles *roles, struct recipient recipient);
void timeline_free(struct timeline *timeline);

void timeline_add(struct timeline *timeline, const struct record *record);
/* Records are missing after the last one added. */
void timeline_add_gap(struct timeline *timeline);
void timeline_finish(struct timeline *timeline);

void tally_add(struct tally *sum, const struct tally *tally);
