/* Reads a context's marks onto one device clock, and ties that clock to the host's. Call only with
 * the collector paused, or as the collector, and with no capture open. */
#pragma once

#include "recorder/pool.h"
#include "recorder/thread.h"

struct timer {
	struct mark *unread; /* oldest first */

	/* Elapsed times are floats, so they are taken from a recent event whose time is known. */
	struct mark *base;
	int64_t base_ns;

	void *stream; /* private, for anchors */
	struct mark *late_anchor;
	uint64_t late_anchor_ticks;
	uint64_t anchor_ticks; /* the last anchor fired no earlier than this */
	int64_t anchor_ns;

	int64_t previous_serial; /* the mark that was read last */
	int64_t previous_ns;
	struct gauge twin_gap; /* bounds a mark's device cost even where the stream was idle */
	uint64_t calibrated_ticks;
	double calibration_period_ns;
	bool device_cost_reported;
};

/* Reads the marks that have finished, and takes an anchor if any were waiting. Stops early once
 * `*interrupt` is set. */
void timer_collect(struct thread *thread, struct context *context, const int *interrupt);

/* Counts the unread marks as lost and frees them all, without a call to the library. */
void timer_close(struct thread *thread, struct context *context);
