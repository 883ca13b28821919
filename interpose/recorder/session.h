/* The process's log and settings: opened by the first hooked call, closed at exit, and begun
 * afresh in the child of a fork. */
#pragma once

#include <stdbool.h>

#include "log/ring.h"
#include "recorder/gauge.h"
#include "recorder/settings.h"

struct session {
	struct ring *ring;
	uint32_t generation; /* rises at a fork; tells whether something is defined in this log */
	double ticks_per_ns;
	bool marking;
	bool taking_sites;
	bool stopped; /* its duration is over, so calls are only passed through */
	bool closed;  /* the process is about to end, so each call writes its own records out */
	struct gauge hook_cost;
	struct settings settings;
};

extern struct session session __attribute__((visibility("hidden")));

/* False if nothing is being recorded. Changes errno. */
bool session_open(void);

/* Counts the unread marks as lost, ends the log and stops its writer. Keeps errno. */
void session_close(void);

/* Closes it for good, while the process goes on. */
void session_stop(void);

/* Once the session is closed, puts what has been committed in the log. False if it is stopped.
 * Keeps errno. */
bool session_write_out(void);

/* Says on stderr what went wrong, once for each topic, which is any constant address. Keeps errno.
 */
void session_complain_of(const void *topic, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
#define session_complain(format, ...) session_complain_of(format, format, ##__VA_ARGS__)

/* Reports an entry point whose calls will go unseen, once there is a log to report it in. */
void session_note_unhooked(const char *name);
