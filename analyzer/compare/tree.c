#include "compare/tree.h"

#include <math.h>

#include "error.h"

#define NODE_LIMIT 1000000
#define DEPTH_LIMIT 32

struct builder {
	struct tree *root, *open[DEPTH_LIMIT];
	size_t depth, nodes;
	char *key;
	const char *const *foreign;
};

void tree_free(void *data)
{
	struct tree *node = data;

	if (!node)
		return;
	if (node->children)
		g_ptr_array_unref(node->children);
	g_free(node->key);
	g_free(node->text);
	g_free(node);
}

static bool add_value(struct builder *builder, enum json_token token, char *text)
{
	struct tree *node = g_new(struct tree, 1);
	double number = token == JSON_NUMBER ? g_ascii_strtod(text, NULL) : NAN;

	*node = (struct tree){
		.key = g_steal_pointer(&builder->key),
		.text = token == JSON_TEXT ? g_utf8_make_valid(text, -1) : NULL,
		.number = isfinite(number) ? number : NAN,
	};
	if (builder->depth)
		g_ptr_array_add(builder->open[builder->depth - 1]->children, node);
	else
		builder->root = node;
	if (token == JSON_OPEN_OBJECT || token == JSON_OPEN_ARRAY) {
		node->children = g_ptr_array_new_with_free_func(tree_free);
		builder->open[builder->depth++] = node;
	}
	return ++builder->nodes < NODE_LIMIT && builder->depth < DEPTH_LIMIT;
}

static bool take_token(void *data, enum json_token token, const char *start, size_t length)
{
	struct builder *builder = data;
	g_autofree char *text = g_strndup(start, length);

	if (!builder->depth && (builder->root || token != JSON_OPEN_OBJECT))
		return false;
	if (token != JSON_KEY && token != JSON_CLOSE)
		return add_value(builder, token, text);
	g_clear_pointer(&builder->key, g_free);
	if (token == JSON_CLOSE) {
		builder->depth--;
		return true;
	}
	builder->key = g_utf8_make_valid(text, -1);
	return builder->depth > 1 || !g_strv_contains(builder->foreign, text);
}

struct tree *tree_read(const char *path, const char *const *foreign, enum json_outcome *outcome,
		       GError **error)
{
	struct builder builder = {.foreign = foreign};

	*outcome = json_parse_file(path, take_token, &builder, error);
	g_free(builder.key);
	if (builder.nodes == NODE_LIMIT || builder.depth == DEPTH_LIMIT) {
		g_clear_error(error);
		(void)fail(error, "%s: past the limit of a million values, 32 levels deep", path);
	}
	return builder.root;
}

size_t tree_count(const struct tree *node)
{
	return node && node->children ? node->children->len : 0;
}

const struct tree *tree_get(const struct tree *node, const char *key)
{
	for (size_t i = 0; i < tree_count(node); i++)
		if (g_strcmp0(tree_at(node, i)->key, key) == 0)
			return tree_at(node, i);
	return NULL;
}

const char *tree_text(const struct tree *node, const char *key)
{
	return (node = tree_get(node, key)) ? node->text : NULL;
}

double tree_number(const struct tree *node, const char *key)
{
	return (node = tree_get(node, key)) ? node->number : NAN;
}
