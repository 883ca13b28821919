/* A run whose workers come and go, and what is published of it, in bounded memory. */
#pragma once

#include "live/snapshot.h"

#define HISTORY_SAMPLES 61

/* Some of the counters at one time; NAN where there is no series. */
struct sample {
	int64_t time_us;
	double decode_tokens, prefill_tokens;
	double decode_seconds, timed_steps; /* of its histogram */
	double weight_bytes, joules;
};

struct live_run {
	struct run *run;
	GPtrArray *workers; /* those that have not ended */
	uint64_t exited, killed;
	int64_t ended_us; /* when the latest did */
	/* Ended processes that have left the run, and what they had added to its counters */
	uint64_t retired;
	struct series_set *retired_series;

	bool is_stale;
	int64_t idle_due_us;
	struct series_set *series;
	char *text;				/* the report; NULL or empty before any GPU work */
	struct sample history[HISTORY_SAMPLES]; /* newest first */
	size_t history_count;
};

struct live_run *live_run_new(const char *id, const struct run_options *options, GError **error);
void live_run_free(void *data);

/* NULL if the log cannot be read. The worker is the run's. */
struct worker *live_run_add(struct live_run *live, const char *identity, const char *path);
/* Reads the rest of its log, and frees it. What the log lacks is added to `notes`. */
void live_run_end(struct live_run *live, struct worker *worker, GPtrArray *notes);

/* Brings the series and the text up to date, and adds to the history. */
bool live_run_refresh(struct live_run *live, enum reach reach, enum format format, GError **error);

static inline bool live_run_has_work(const struct live_run *live)
{
	return live->text && *live->text;
}

size_t live_run_idle_workers(const struct live_run *live);
