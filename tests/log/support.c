#include "support.h"

#include <glib/gstdio.h>

static void scratch_make(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	scratch->directory = g_dir_make_tmp("gputap-log-XXXXXX", NULL);
	g_assert_nonnull(scratch->directory);
	scratch->path = g_build_filename(scratch->directory, "test" LOG_SUFFIX, NULL);
}

static void scratch_remove(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	g_autoptr(GDir) directory = g_dir_open(scratch->directory, 0, NULL);

	for (const char *name; directory && (name = g_dir_read_name(directory));) {
		g_autofree char *path = g_build_filename(scratch->directory, name, NULL);

		g_remove(path);
	}
	g_rmdir(scratch->directory);
	g_free(scratch->directory);
	g_free(scratch->path);
}

void scratch_add_test(const char *name, scratch_test_func *test, const void *data)
{
	g_test_add(name, struct scratch, data, scratch_make, test, scratch_remove);
}

unsigned scratch_count_files(const struct scratch *scratch)
{
	g_autoptr(GDir) directory = g_dir_open(scratch->directory, 0, NULL);
	unsigned count = 0;

	while (g_dir_read_name(directory))
		count++;
	return count;
}

void scratch_write(const struct scratch *scratch, const void *bytes, size_t size)
{
	/* Replacing a file's content would make ext4 wait for the disk. */
	g_remove(scratch->path);
	g_assert_true(g_file_set_contents_full(scratch->path, bytes, size, G_FILE_SET_CONTENTS_NONE,
					       0644, NULL));
}

GByteArray *scratch_read(const struct scratch *scratch)
{
	char *bytes = NULL;
	size_t size = 0;

	g_assert_true(g_file_get_contents(scratch->path, &bytes, &size, NULL));
	return g_byte_array_new_take((uint8_t *)bytes, size);
}

struct log_reader *reader_must_open(const char *path)
{
	char error[256];
	struct log_reader *reader = log_reader_open(path, error, sizeof(error));

	if (!reader)
		g_error("%s: %s", path, error);
	return reader;
}

void reader_assert_undamaged(const struct log_reader *reader)
{
	const struct log_damage *damage = log_reader_damage(reader);

	g_assert_cmpuint(damage->chunks, ==, 0);
	g_assert_cmpuint(damage->records, ==, 0);
	g_assert_cmpuint(damage->bytes, ==, 0);
	g_assert_false(damage->cut_short);
}
