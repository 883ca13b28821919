/* Goes around a write on one of the host's threads. The write may raise SIGPIPE or SIGXFSZ, either
 * of which would end the host, and it is a point at which the thread could be cancelled. */
#pragma once

#include <signal.h>

struct write_guard {
	sigset_t saved_mask;
	sigset_t own; /* those that were not pending before */
	int cancel_state;
};

void write_guard_begin(struct write_guard *guard);

/* Discards the signals that the write raised. Changes errno. */
void write_guard_end(const struct write_guard *guard);
