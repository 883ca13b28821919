#include "model/contents.h"

#include <string.h>

#include "error.h"

#define COUNT_LIMIT 1e12

static void tensor_clear(void *tensor)
{
	g_free(((struct tensor *)tensor)->name);
}

void contents_init(struct contents *contents)
{
	*contents = (struct contents){
		.settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						  (GDestroyNotify)g_ptr_array_unref),
		.tensors = g_array_new(FALSE, FALSE, sizeof(struct tensor)),
		.names = g_hash_table_new(g_str_hash, g_str_equal),
	};
	g_array_set_clear_func(contents->tensors, tensor_clear);
}

void contents_clear(struct contents *contents)
{
	g_hash_table_unref(contents->settings);
	g_hash_table_unref(contents->names);
	g_array_unref(contents->tensors);
	g_free(contents->scope);
}

bool contents_add_setting(struct contents *contents, const char *key, char *value, GError **error)
{
	GPtrArray *list = g_hash_table_lookup(contents->settings, key);

	if (!list && g_hash_table_size(contents->settings) < MODEL_MOST_SETTINGS) {
		list = g_ptr_array_new_with_free_func(g_free);
		g_hash_table_insert(contents->settings, g_strdup(key), list);
	}
	if (list && list->len < MODEL_MOST_LAYERS)
		g_ptr_array_add(list, value);
	else
		g_free(value);
	return ++contents->value_count <= MODEL_MOST_VALUES ||
	       fail(error, "its settings have over %d values", MODEL_MOST_VALUES);
}

bool contents_add_tensor(struct contents *contents, struct tensor tensor, GError **error)
{
	g_array_append_val(contents->tensors, tensor);
	if (contents->tensors->len > MODEL_MOST_TENSORS)
		return fail(error, "has over %d tensors", MODEL_MOST_TENSORS);
	return g_hash_table_add(contents->names, tensor.name) ||
	       fail(error, "has the tensor %.100s twice", tensor.name);
}

static const GPtrArray *setting_list(const struct contents *contents, const char *keys)
{
	g_auto(GStrv) names = g_strsplit(keys, " ", 0);
	const char *const scopes[] = {contents->scope, ""};

	for (size_t i = !contents->scope; i < G_N_ELEMENTS(scopes); i++) {
		for (char **name = names; *name; name++) {
			g_autofree char *key = g_strconcat(scopes[i], *name, NULL);
			const GPtrArray *list = g_hash_table_lookup(contents->settings, key);

			if (list)
				return list;
		}
	}
	return NULL;
}

size_t setting_count(const struct contents *contents, const char *keys)
{
	const GPtrArray *list = setting_list(contents, keys);

	return list ? list->len : 0;
}

const char *setting_text(const struct contents *contents, const char *keys, size_t index)
{
	const GPtrArray *list = setting_list(contents, keys);

	if (list && list->len == 1)
		return list->pdata[0];
	return list && index < list->len ? list->pdata[index] : NULL;
}

double setting_at(const struct contents *contents, const char *keys, size_t index, double absent)
{
	const char *text = setting_text(contents, keys, index);
	char *end = NULL;
	double number = text ? g_ascii_strtod(text, &end) : 0;

	return text && end != text && !*end && number >= 0 && number <= COUNT_LIMIT ? number
										    : absent;
}

bool word_is_among(const char *word, const char *list)
{
	g_auto(GStrv) words = g_strsplit(list, " ", 0);

	return word && g_strv_contains((const char *const *)words, word);
}
