/* Reads a log, and what a killed or running process has left in its ring, one record at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "gputap/record.h"

#define LOG_SUFFIX ".gputap"

struct log_header {
	uint32_t version;
	uint32_t pid;
	int64_t realtime_ns;  /* when the log was opened */
	int64_t monotonic_ns; /* the same moment on the records' clock */
	char host[256];
	char run[256];	  /* logs with the same run id belong together */
	char program[64]; /* the executable's base name */
};

/* What the file lacks. Complete once log_reader_next() has returned NULL. */
struct log_damage {
	uint64_t chunks;  /* that failed their checksum or did not decode */
	uint64_t records; /* known to be missing, from those and from a cut end */
	uint64_t bytes;	  /* that could not be used */
	bool cut_short;	  /* the file ends inside a chunk */
	bool closed;	  /* the process ended its log in order */
	bool ring_read;	  /* it did not, and the rest is from its ring, folded in or not */
};

struct log_reader;

/* NULL on failure, with a one-line cause, without the path, in `error`. Changes no file. */
struct log_reader *log_reader_open(const char *path, char *error, size_t error_size);
void log_reader_close(struct log_reader *reader);

const struct log_header *log_reader_header(const struct log_reader *reader);
const struct log_damage *log_reader_damage(const struct log_reader *reader);

/* The next record, valid until the next call; NULL at the end. A thread's records keep their order,
 * and threads are merged by end_ns. */
const struct record *log_reader_next(struct log_reader *reader);

/* Moves what a dead process left in its ring into its log, ends that with END_FOLDED, and
 * removes the ring. True if that is done or there was nothing to do; a ring whose process is alive
 * is left alone. */
bool log_fold(const char *path, char *error, size_t error_size);
