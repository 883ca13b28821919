/* An input is a GGUF file, a safetensors index, or a safetensors file and its config.json. */
#include <math.h>

#include "fuzz.h"
#include "model/formats.h"

/* From a copy of the exact size, so that a read past its end is seen. */
static bool read_copy(format_reader *read, struct contents *contents, const GString *file,
		      GError **error)
{
	g_autofree uint8_t *copy = g_memdup2(file->str, MAX(file->len, 1));

	return read(contents, copy, file->len, error);
}

static bool contents_fill(struct contents *contents, const GPtrArray *files, GError **error)
{
	const GString *first = file_at(files, 0);

	contents->is_gguf = first->str[0] == 'G';
	if (contents->is_gguf)
		return read_copy(gguf_read, contents, first, error);
	if (g_str_has_prefix(first->str, "{\""))
		return read_copy(index_read, contents, first, error);
	return read_copy(safetensors_read, contents, first, error) &&
	       (files->len == 1 || read_copy(config_read, contents, file_at(files, 1), error));
}

void test_model(const GPtrArray *files)
{
	g_autoptr(GError) error = NULL;
	struct contents contents;
	struct model model;

	contents_init(&contents);
	if (contents_fill(&contents, files, &error) && model_describe(&model, &contents, &error))
		g_assert_true(!error && model.dense_bytes > 0 &&
			      isfinite(model.dense_bytes + model.expert_bytes));
	else
		g_assert_nonnull(error);
	contents_clear(&contents);
}
