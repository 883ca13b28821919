/* The settings and tensors of a model, in whichever format they came. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Several times those of the largest published models. */
#define MODEL_MOST_TENSORS 2000000
#define MODEL_MOST_LAYERS 4096
#define MODEL_MOST_SETTINGS 100000
#define MODEL_MOST_VALUES 2000000

struct tensor {
	char *name;
	uint64_t bytes;
};

struct contents {
	GHashTable *settings; /* key -> GPtrArray of texts; a single value is a list of one */
	size_t value_count;
	GArray *tensors;
	GHashTable *names;
	bool is_gguf;
	char *scope; /* of the settings: tried before each key, ahead of the bare key */
};

void contents_init(struct contents *contents);
void contents_clear(struct contents *contents);

/* These take the texts over. A list keeps its first MODEL_MOST_LAYERS items. */
bool contents_add_setting(struct contents *contents, const char *key, char *value, GError **error);
bool contents_add_tensor(struct contents *contents, struct tensor tensor, GError **error);

/* `keys` are alternatives, divided by spaces; the first that is there holds. */
size_t setting_count(const struct contents *contents, const char *keys);
/* NULL if it is absent. A single value holds for every index. */
const char *setting_text(const struct contents *contents, const char *keys, size_t index);
/* `absent` also stands for what is no count. */
double setting_at(const struct contents *contents, const char *keys, size_t index, double absent);

static inline double setting(const struct contents *contents, const char *keys, double absent)
{
	return setting_at(contents, keys, 0, absent);
}

static inline const struct tensor *contents_tensor(const struct contents *contents, size_t index)
{
	return &g_array_index(contents->tensors, struct tensor, index);
}

/* Whether a word is in a list that is divided by spaces. */
bool word_is_among(const char *word, const char *list);
