/* Analyses the processes of one run, and groups their engines. */
#pragma once

#include "analysis/process.h"
#include "read/inputs.h"
#include "read/source.h"

struct run {
	struct run_options options;
	char *id;
	GPtrArray *processes;
	/* GPtrArrays of engines that ran side by side, in order of time. Of ranks that share their
	 * steps, only one is there, and lists the others. */
	GPtrArray *groups;
	struct roles *roles;
	struct kernel_table kernels;

	uint64_t lost_records;
	bool lost_more; /* a file ends early, so the count above is only a floor */
	bool simulated;
	GPtrArray *notes; /* what a reader has to know to trust the figures */
};

/* Fails if a file cannot be read, or if none holds GPU work. */
struct run *run_analyse(const struct inputs *inputs, const struct run_options *options,
			GError **error);
/* With no process yet, for those who feed it themselves. Fails if an option names a bad file. */
struct run *run_new(const char *id, const struct run_options *options, GError **error);
void run_free(struct run *run);

bool run_has_work(const struct run *run);

/* Carries one process's records into a run. A run may have several feeds at once. */
struct feed {
	struct run *run;
	struct process *process;
	struct source *source;
	uint64_t damaged_chunks; /* so far */
};

/* Adds a process to the run. The source stays the caller's. */
void feed_start(struct feed *feed, struct run *run, struct source *source);
/* Takes the record that the source has just given. */
void feed_add(struct feed *feed, const struct record *record);
/* Finishes the process, and counts what it has lost. */
void feed_finish(struct feed *feed);

/* Fills `groups`, and each engine's `ranks`, from the steps so far. */
void run_group_engines(struct run *run);
