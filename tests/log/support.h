/* What the log's tests share. */
#pragma once

#include <glib.h>

#include "log/reader.h"

/* A directory that is removed, with the files in it, when the test ends. */
struct scratch {
	char *directory;
	char *path; /* a name in it for a log */
};

typedef void scratch_test_func(struct scratch *scratch, const void *data);

void scratch_add_test(const char *name, scratch_test_func *test, const void *data);
unsigned scratch_count_files(const struct scratch *scratch);
void scratch_write(const struct scratch *scratch, const void *bytes, size_t size);
GByteArray *scratch_read(const struct scratch *scratch);

/* Fails the test if the log does not open. */
struct log_reader *reader_must_open(const char *path);

/* For a log that has been read to its end. */
void reader_assert_undamaged(const struct log_reader *reader);
