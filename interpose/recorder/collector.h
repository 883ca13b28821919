/* The thread that reads marks. It calls the library only while it is not paused and no capture is
 * open: a query from another thread would break a capture, and must not race a context's end. */
#pragma once

#include "recorder/context.h"

struct collector {
	int open_captures;
	bool finished; /* the process is exiting, and marks would not be read */
};

extern struct collector collector __attribute__((visibility("hidden")));

/* Starts the thread if marks are wanted and it is not running. */
void collector_start(void);

/* Has the last marks read at exit. Call once the library is in use, so that this comes before the
 * exit handlers with which it shuts down. */
void collector_watch_exit(void);

/* Returns once the collector is outside the library, where it stays until it is resumed. */
void collector_pause(void);
void collector_resume(void);

/* Reads what it can of a context's marks on the calling thread. Call while paused. */
void collector_drain(struct thread *thread, struct context *context);

void collector_capture_opening(void);
void collector_capture_closed(void);

/* Counts what is still unread as lost. Makes no call to the library. */
void collector_close(void);

/* For the child of a fork. */
void collector_forget(void);
