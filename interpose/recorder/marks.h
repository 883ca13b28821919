/* Where marks go: at the edges between different kinds of work on a stream, and around samples. */
#pragma once

#include "recorder/budget.h"
#include "recorder/stream.h"

/* What a call puts on its stream, as far as marks care. */
enum work {
	WORK_KERNEL, /* graphs, memsets and small copies within a device too */
	WORK_SMALL_UPLOAD,
	WORK_RESULT, /* a read-back that may be no more than a step's result */
	WORK_SMALL_RESULT,
	WORK_LARGE_READ_BACK,
	WORK_LARGE_COPY,
	WORK_WAIT,
};

enum work work_of_copy(enum direction direction, uint64_t bytes);

/* False while a capture is open, and when marks are off. */
bool marks_are_possible(void);

/* Call before the work is submitted. A sample has been paid for. */
void marks_before_work(struct thread *thread, struct stream *stream, enum work work, bool sampled);

/* Call after it was accepted. `finished` says that the call waited for it. */
void marks_after_work(struct thread *thread, struct stream *stream, enum work work, bool sampled,
		      bool finished);

void marks_before_event(struct thread *thread, struct stream *stream);
void marks_before_sync(struct thread *thread, struct stream *stream);
void marks_before_context_sync(struct thread *thread, struct context *context);

/* Call after a poll found the stream busy. A mark before a poll could change its answer. */
void marks_after_busy_poll(struct thread *thread, struct stream *stream);
