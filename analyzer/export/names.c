#include "export/names.h"

#define REMEMBERED_NAMES 65536

static void name_clear(void *data)
{
	struct export_name *name = data;

	g_free(name->text);
	g_free(name->spelling);
}

struct export_name *name_hold(struct export_name *name)
{
	return g_rc_box_acquire(name);
}

void name_release(void *name)
{
	g_rc_box_release_full(name, name_clear);
}

void names_init(struct names *names, struct exporter *exporter)
{
	*names = (struct names){
		exporter, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, name_release), 0};
}

void names_clear(struct names *names)
{
	g_hash_table_unref(names->by_text);
}

static struct export_name *name_new(struct names *names, const char *text)
{
	struct export_name *name = g_rc_box_new(struct export_name);

	*name = (struct export_name){++names->count, g_strdup(text), NULL};
	names->exporter->name(names->exporter, name);
	return name;
}

struct export_name *names_find(struct names *names, const char *text)
{
	struct export_name *name = g_hash_table_lookup(names->by_text, text);

	if (!name) {
		name = name_new(names, text);
		g_hash_table_insert(names->by_text, name->text, name);
	}
	return name;
}

struct export_name *names_take(struct names *names, const char *text)
{
	if (names->count < REMEMBERED_NAMES || g_hash_table_contains(names->by_text, text))
		return name_hold(names_find(names, text));
	return name_new(names, text);
}
