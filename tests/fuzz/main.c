/* What libFuzzer calls. FUZZ_TARGET names the target, and FUZZ_SECONDS its CPU time. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

static const struct target {
	const char *name;
	fuzz_test *test;
	fuzz_mutator *mutate;
} targets[] =
	{
		{"log", test_log, mutate_log},
		{"analysis", test_analysis, mutate_records},
		{"json", test_trace, mutate_text},
		{"csv", test_trace, mutate_text},
		{"sqlite", test_trace, mutate_cells},
		{"model", test_model, mutate_words},
		{"settings", test_settings, mutate_text},
},
  *target;

static double most_seconds = G_MAXDOUBLE;

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *argc, G_GNUC_UNUSED char ***argv)
{
	for (size_t i = 0; i < G_N_ELEMENTS(targets); i++)
		if (g_strcmp0(targets[i].name, g_getenv("FUZZ_TARGET")) == 0)
			target = &targets[i];
	if (!target)
		g_error("FUZZ_TARGET names no target");
	if (g_getenv("FUZZ_SECONDS"))
		most_seconds = g_ascii_strtod(g_getenv("FUZZ_SECONDS"), NULL);
	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	return 0;
}

static void file_free(void *file)
{
	g_string_free(file, TRUE);
}

static GPtrArray *files_split(const uint8_t *data, size_t size)
{
	GPtrArray *files = g_ptr_array_new_with_free_func(file_free);
	const char *at = (const char *)data, *end = at + size, *stop;

	for (; (stop = memmem(at, end - at, FUZZ_DIVIDER, strlen(FUZZ_DIVIDER)));
	     at = stop + strlen(FUZZ_DIVIDER))
		g_ptr_array_add(files, g_string_new_len(at, stop - at));
	g_ptr_array_add(files, g_string_new_len(at, end - at));
	return files;
}

const GString *file_at(const GPtrArray *files, size_t index)
{
	static const GString empty = {.str = ""};

	return index < files->len ? files->pdata[index] : &empty;
}

char *file_save(char *name, const GString *file)
{
	/* Before 2.78, GLib leaves the end of a longer file in place. */
	remove(name);
	g_assert_true(g_file_set_contents_full(name, file->str, file->len, G_FILE_SET_CONTENTS_NONE,
					       0600, NULL));
	return name;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autoptr(GPtrArray) files = files_split(data, size);
	g_autoptr(GString) joined = g_string_new(NULL);
	GString *one = files->pdata[g_rand_int_range(random, 0, files->len)];
	GString *other = files->pdata[g_rand_int_range(random, 0, files->len)];

	/* A longer file has more in it to go wrong. */
	target->mutate(one->len > other->len ? one : other, random);
	for (size_t i = 0; i < files->len; i++)
		g_string_append_len(g_string_append(joined, i ? FUZZ_DIVIDER : ""),
				    file_at(files, i)->str, file_at(files, i)->len);
	if (!joined->len || joined->len > most)
		return size;
	memcpy(data, joined->str, joined->len);
	return joined->len;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GPtrArray) files = files_split(data, size);

	target->test(files);
	/* libFuzzer's own limit is in wall time. On this signal it prints its totals and ends. */
	if ((double)clock() / CLOCKS_PER_SEC > most_seconds)
		raise(SIGUSR1);
	return 0;
}
