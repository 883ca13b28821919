/* Where an export goes. It is written under another name, and takes its own once it is whole. */
#pragma once

#include <stdio.h>

#include "read/inputs.h"

typedef struct output export_output;

/* Fails if `path` is one of the inputs, or a log that something else would replace. "-" is standard
 * output. */
struct output *output_new(const char *path, const struct inputs *inputs, bool writes_log,
			  GError **error);
/* Removes what was not committed. */
void output_free(struct output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(export_output, output_free)

/* Call one of these three, once. They give NULL on failure. */

/* Gzipped if the name ends in .gz. The output closes it. */
FILE *output_stream(struct output *output, GError **error);
/* The path of an empty file. */
const char *output_file(struct output *output, GError **error);
/* The path of an empty directory. */
const char *output_directory(struct output *output, GError **error);

bool output_commit(struct output *output, GError **error);
/* Sets the error for a write that failed. Returns false. */
bool output_fail(const struct output *output, const char *cause, GError **error);
