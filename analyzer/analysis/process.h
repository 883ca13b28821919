/* Analyses one process's records, as they come. */
#pragma once

#include "analysis/engine.h"
#include "analysis/traced-busy.h"

struct copies {
	uint64_t count, bytes;
	bool rounded, unsized; /* some are, by a trace */
};

struct process {
	char *label; /* for people: the program and its pid, or a file name */
	char *host;
	uint32_t pid;
	int64_t rank;	     /* as its launcher numbered it; -1 if none did */
	uint32_t rank_count; /* 0 if not known */
	int64_t realtime_offset_ns;

	struct tally tally;
	GPtrArray *devices;			/* all that it defined */
	GPtrArray *engines;			/* one for each lane */
	struct copies copies[OP_PEER_COPY + 1]; /* by op kind, memsets too */
	int64_t slack_ns; /* of the time that counts as busy, how much may have been pauses */
	struct traced_busy busy;
	bool worked;
	_Atomic bool has_more_lanes; /* than LANE_LIMIT; the timeline's thread reads it */
	bool is_under_way; /* in a watch: finish without the passes that are still held back */
	int64_t first_ns, last_ns; /* of its work on any device */
	struct split split;	   /* of that span */
	void *state[ANALYSIS_COUNT];

	/* Until process_finish() */
	struct engine_setup setup;
	struct word_map lanes; /* lane -> engine */
	struct engine *last_engine;
	int64_t amid_until_ns; /* after the latest gap */
	struct ledger *ledger; /* NULL while its only lane's serves */
	int64_t taken_ns;
	int64_t hook_cost_ns; /* what the shim adds to a call, as last measured */
	unsigned overdue;
};

/* The setup's process and timeline are filled in. */
struct process *process_new(const struct engine_setup *setup);
void process_free(void *data);

static inline struct timeline *process_timeline(struct process *process)
{
	return process->setup.timeline;
}

void process_finish(struct process *process);
