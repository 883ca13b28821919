/* The thread that reads marks. It calls the library only while it is not paused and no capture is
 * open: a query from another thread would break a capture, and must not race a context's end. */
#pragma once

#include "recorder/context.h"

struct collector {
	int open_captures;
	bool finished; /* the process is exiting, and marks would not be read */
};

extern struct collector collector __attribute__((visibility("hidden")));

/* False, and says so, if there is no thread for it. */
bool collector_start(void);

/* Has the last marks read at exit. Call once the library is in use, so that this comes before the
 * exit handlers with which it shuts down. */
void collector_watch_exit(void);

/* Returns once the collector is outside the library, where it stays until it is resumed. */
void collector_pause(void);
void collector_resume(void);

/* For a caller that may hold something which the collector, or whoever has paused it, is waiting
 * for. Gives up after a second. */
bool collector_try_pause(void);

/* A child should not inherit a lock of the library's from the collector. */
void collector_fork_begin(void);
void collector_fork_end(void);

/* Reads what it can of a context's marks on the calling thread. Call while paused. */
void collector_drain(struct thread *thread, struct context *context);

/* A mark on a legacy stream would break a capture that another thread has just begun, so a capture
 * waits for it. False if one is open. Each call is paired with collector_mark_end(). */
bool collector_mark_begin(bool on_legacy);
void collector_mark_end(bool on_legacy);

void collector_capture_opening(void);
void collector_capture_closed(void);

/* Counts what is still unread as lost. Makes no call to the library. */
void collector_close(void);

/* For the child of a fork. */
void collector_forget(void);
