/* Times every operation through CUPTI, for GPUTAP_DETAIL=all. Until it is on, and once it is off,
 * marks do. CUPTI serves one client, so gputap gives way to any other.
 *
 * The collector's thread starts it, since loading a library on one of the program's would clear
 * that thread's dlerror() and might wait for the loader. */
#pragma once

#include "recorder/thread.h"
#include "recorder/vendor.h"

#define TRACER_TAKEN "another tool uses CUPTI"

struct tracer_costs {
	uint64_t start_ns, read_ns, overhead_ns, dropped;
};

extern struct tracer_costs tracer_costs __attribute__((visibility("hidden")));

/* Call before each call of the program's. The first ones wait, for a time, until it has started. */
void tracer_prepare(struct thread *thread, const struct vendor_api *vendor);

/* CUPTI's number for the driver call that has just put work on a stream, or 0. */
uint32_t tracer_take_number(struct thread *thread, uint32_t heard);

/* For the collector: starts it if that is due, and has it hand over what is finished. */
void tracer_start_if_wanted(struct thread *thread);
void tracer_flush(void);

/* Takes in all that it has, and lets go of CUPTI for good. `why` is NULL at the end of a recording.
 * Keeps errno. */
void tracer_stop(const char *why);

/* Puts a RECORD_DETAIL. */
void tracer_report(struct thread *thread);

/* For the child of a fork. */
void tracer_forget(void);

/* A child that is forked in the middle of a dlopen() aborts at its own next one. */
void tracer_fork_begin(void);
void tracer_fork_end(void);
