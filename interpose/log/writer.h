/* Writes a log from records, in the order given and exact to the nanosecond, with no ring. */
#pragma once

#include "log/reader.h"

struct log_writer;

/* Creates or replaces the file. The header's version is ignored. NULL on failure, with a one-line
 * cause, without the path, in `error`. */
struct log_writer *log_writer_open(const char *path, const struct log_header *header, char *error,
				   size_t error_size);

/* Text, and arrays of no words, may be NULL. A failure shows at the close. */
void log_writer_add(struct log_writer *writer, const struct record *record);

/* Ends the current chunk early. */
void log_writer_flush(struct log_writer *writer);

/* Frees the writer. False if anything could not be written. Adds no RECORD_END: a log that is to
 * read as closed needs one from the caller. */
bool log_writer_close(struct log_writer *writer, char *error, size_t error_size);
