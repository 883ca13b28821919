/* The libFuzzer targets that tools/fuzz runs. An input is one file, or several with FUZZ_DIVIDER
 * between them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "verbs/verb.h"

#define FUZZ_DIVIDER "\f--\f"

/* `files` holds a GString for each, and at least one. It aborts on a finding. */
typedef void fuzz_test(const GPtrArray *files);
/* Changes one file of an input. */
typedef void fuzz_mutator(GString *file, GRand *random);

fuzz_test test_log, test_analysis, test_trace, test_model, test_settings;
fuzz_mutator mutate_bytes, mutate_words, mutate_text, mutate_cells, mutate_log, mutate_records;

#define PICK(random, array) (array)[g_rand_int_range(random, 0, G_N_ELEMENTS(array))]
#define ONE_IN(random, count) (g_rand_int_range(random, 0, count) == 0)

uint64_t extreme_word(GRand *random);
const char *extreme_text(GRand *random);

/* An empty one past the last. */
const GString *file_at(const GPtrArray *files, size_t index);
/* Into the working directory, which is scratch. Returns the name. */
char *file_save(char *name, const GString *file);

/* Runs a command line, which ends with NULL. It must succeed or say why not, and print whole JSON
 * or no escape character. */
void verb_check(verb_main *verb, char *name, ...) G_GNUC_NULL_TERMINATED;
/* Gives one or two paths to one of the command lines that read a run, which the files choose. */
void run_check(const GPtrArray *files, char *path, char *other);
