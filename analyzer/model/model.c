/* Finds a model's files from the path that the user gave. */
#include "model/model.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <math.h>
#include <string.h>

#include "error.h"
#include "model/formats.h"
#include "read/text-file.h"

#define INDEX_NAME "model.safetensors.index.json"
#define PART_PATTERN "^(.*)-(\\d{5})-of-(\\d{5,6})(\\.gguf|\\.safetensors)$"

static bool starts_with(const uint8_t *data, uint64_t bytes, const char *text)
{
	return bytes >= strlen(text) && memcmp(data, text, strlen(text)) == 0;
}

/* Tells the format by the content. */
static bool weights_read(struct contents *contents, const uint8_t *data, uint64_t bytes,
			 GError **error)
{
	if (starts_with(data, bytes, "version https://git-lfs"))
		return fail(error, "is a Git LFS pointer; fetch the file with git lfs pull");
	if (starts_with(data, bytes, "PK\3\4"))
		return fail(error, "is a PyTorch checkpoint or a zip file; convert it to "
				   "safetensors, or give --weight-bytes");
	contents->is_gguf = starts_with(data, bytes, "GGUF");
	return (contents->is_gguf ? gguf_read : safetensors_read)(contents, data, bytes, error);
}

static bool file_read(struct contents *contents, const char *path, format_reader *reader,
		      GError **error)
{
	GStatBuf status;

	if (g_stat(path, &status) != 0)
		return fail(error, "%s: %s", path, g_strerror(errno));
	if (!S_ISREG(status.st_mode))
		return fail(error, "%s: is no regular file", path);
	if (!status.st_size)
		return fail(error, "%s: is empty", path);

	g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);

	if (!file)
		return false;
	if (reader(contents, (const uint8_t *)g_mapped_file_get_contents(file),
		   g_mapped_file_get_length(file), error))
		return true;
	g_prefix_error(error, "%s: ", path);
	return false;
}

/* NULL unless the name is that of a part: then its stem, number, count and ending, from 1. */
static GStrv part_split(const char *path)
{
	GStrv pieces = g_regex_split_simple(PART_PATTERN, path, G_REGEX_RAW | G_REGEX_DOTALL, 0);

	if (g_strv_length(pieces) < 5)
		g_clear_pointer(&pieces, g_strfreev);
	return pieces;
}

static bool parts_read(struct contents *contents, const char *path, GError **error)
{
	g_auto(GStrv) pieces = part_split(path);
	unsigned count = pieces ? g_ascii_strtoull(pieces[3], NULL, 10) : 0;

	if (!count)
		return file_read(contents, path, weights_read, error);
	for (unsigned i = 1; i <= count; i++) {
		g_autofree char *part =
			g_strdup_printf("%s-%05u-of-%s%s", pieces[1], i, pieces[3], pieces[4]);

		if (!file_read(contents, part, weights_read, error))
			return false;
	}
	return true;
}

static bool shards_read(struct contents *contents, const char *index_path, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(index_path);
	struct contents index;

	contents_init(&index);

	bool read = file_read(&index, index_path, index_read, error);
	g_autoptr(GList) names =
		g_list_sort(g_hash_table_get_keys(index.settings), (GCompareFunc)strcmp);

	for (const GList *name = names; name && read; name = name->next) {
		g_autofree char *path = g_build_filename(folder, name->data, NULL);

		read = file_read(contents, path, weights_read, error);
	}
	contents_clear(&index);
	return read;
}

static char *existing_file(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);

	return g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK)
		       ? g_steal_pointer(&path)
		       : NULL;
}

/* The files of a folder that are a model each, or stand for all its parts. */
static GHashTable *folder_models(const char *folder, GError **error)
{
	g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
	const char *name;

	if (!listing)
		return NULL;

	GHashTable *models = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

	while ((name = g_dir_read_name(listing))) {
		g_auto(GStrv) pieces = part_split(name);

		if (g_regex_match_simple("^(?!\\.|.*mmproj).*\\.(gguf|safetensors)$", name,
					 G_REGEX_RAW, 0))
			g_hash_table_insert(models, g_strdup(pieces ? pieces[1] : name),
					    g_build_filename(folder, name, NULL));
	}
	return models;
}

/* A repository in Hugging Face's cache has its files in the snapshot that refs/main names. */
static char *folder_snapshot(const char *folder)
{
	g_autofree char *reference = g_build_filename(folder, "refs", "main", NULL);
	g_autofree char *commit = g_file_test(reference, G_FILE_TEST_IS_REGULAR)
					  ? text_file_read(reference, NULL)
					  : NULL;

	if (!commit)
		return g_strdup(folder);
	return g_build_filename(folder, "snapshots", g_strstrip(commit), NULL);
}

static char *folder_choose(const char *given, GError **error)
{
	g_autofree char *folder = folder_snapshot(given);
	char *path = existing_file(folder, "model.safetensors");

	if (path || (path = existing_file(folder, INDEX_NAME)))
		return path;

	g_autoptr(GHashTable) models = folder_models(folder, error);
	g_autoptr(GList) paths = models ? g_hash_table_get_values(models) : NULL;

	if (paths && !paths->next)
		return g_strdup(paths->data);
	if (paths)
		(void)fail(error, "%s: holds %u models; name the file of one", folder,
			   g_list_length(paths));
	else if (models)
		(void)fail(error,
			   "%s: holds no GGUF or safetensors file; for weights in another "
			   "format, give --weight-bytes",
			   folder);
	return NULL;
}

static bool contents_read(struct contents *contents, const char *path, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *config = existing_file(folder, "config.json");

	if (!(g_str_has_suffix(path, ".index.json") ? shards_read : parts_read)(contents, path,
										error))
		return false;
	if (!contents->is_gguf)
		return !config || file_read(contents, config, config_read, error);

	double tensors = setting(contents, "split.tensors.count", contents->tensors->len);

	return tensors == contents->tensors->len ||
	       fail(error,
		    "%s: is a split model of %.0f tensors, and %u were found; its parts "
		    "must be named NAME-00001-of-0000N.gguf",
		    path, tensors, contents->tensors->len);
}

bool model_read(struct model *model, const char *path, GError **error)
{
	g_autofree char *name = g_path_get_basename(path);
	g_autofree char *place =
		g_str_equal(name, "config.json") ? g_path_get_dirname(path) : g_strdup(path);
	g_autofree char *file = g_file_test(place, G_FILE_TEST_IS_DIR) ? folder_choose(place, error)
								       : g_strdup(place);
	struct contents contents;

	if (!file)
		return false;
	contents_init(&contents);

	bool read = contents_read(&contents, file, error);

	if (read && !(read = model_describe(model, &contents, error)))
		g_prefix_error(error, "%s: ", file);
	contents_clear(&contents);
	return read;
}
