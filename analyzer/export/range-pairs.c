#include "export/range-pairs.h"

#define LATEST_NS (INT64_MAX / 4)

/* An open range holds its name. */
struct range_pairs {
	struct names *names;
	struct export_span span;
	GHashTable *named;  /* the log's id -> struct export_name */
	GHashTable *nested; /* thread -> its open ranges that nest, in a GArray */
	GHashTable *loose;  /* serial -> an open range that does not */
};

struct range_pairs *range_pairs_new(struct names *names, struct export_span span)
{
	struct range_pairs *pairs = g_new(struct range_pairs, 1);

	*pairs = (struct range_pairs){
		.names = names,
		.span = span,
		.named = g_hash_table_new_full(NULL, NULL, NULL, name_release),
		.nested = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
		.loose = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	return pairs;
}

static void end_range(struct range_pairs *pairs, struct export_range range, int64_t end_ns)
{
	range.end_ns = CLAMP(end_ns, range.begin_ns, LATEST_NS);
	if (span_meets(pairs->span, range.begin_ns, range.end_ns))
		pairs->names->exporter->range(pairs->names->exporter, &range);
	name_release(range.name);
}

static GArray *nested_in(struct range_pairs *pairs, uint32_t thread)
{
	GArray *open = g_hash_table_lookup(pairs->nested, GUINT_TO_POINTER(thread));

	if (!open) {
		open = g_array_new(FALSE, FALSE, sizeof(struct export_range));
		g_hash_table_insert(pairs->nested, GUINT_TO_POINTER(thread), open);
	}
	return open;
}

static void end_innermost(struct range_pairs *pairs, GArray *open, int64_t end_ns)
{
	end_range(pairs, g_array_index(open, struct export_range, open->len - 1), end_ns);
	g_array_set_size(open, open->len - 1);
}

static void take_beginning(struct range_pairs *pairs, const struct record *record)
{
	struct export_name *name =
		g_hash_table_lookup(pairs->named, GSIZE_TO_POINTER(record->field[RANGE_NAME]));
	struct export_range range = {
		.name = name_hold(name ? name : names_find(pairs->names, "(unnamed range)")),
		.kind = record->field[RANGE_KIND],
		.thread = record->thread,
		.begin_ns = CLAMP(record->begin_ns, 0, LATEST_NS),
		.nests = !record->serial,
	};

	if (range.nests) {
		g_array_append_val(nested_in(pairs, record->thread), range);
		return;
	}

	struct export_range *twin =
		g_hash_table_lookup(pairs->loose, GSIZE_TO_POINTER(record->serial));

	if (twin)
		name_release(twin->name);
	g_hash_table_insert(pairs->loose, GSIZE_TO_POINTER(record->serial),
			    g_memdup2(&range, sizeof(range)));
}

static void take_end(struct range_pairs *pairs, const struct record *record)
{
	const struct export_range *range =
		g_hash_table_lookup(pairs->loose, GSIZE_TO_POINTER(record->serial));
	GArray *open = nested_in(pairs, record->thread);

	if (range) {
		end_range(pairs, *range, record->end_ns);
		g_hash_table_remove(pairs->loose, GSIZE_TO_POINTER(record->serial));
	} else if (!record->serial && open->len) {
		end_innermost(pairs, open, record->end_ns);
	}
}

void range_pairs_add(struct range_pairs *pairs, const struct record *record)
{
	if (record->type == RECORD_RANGE_NAME)
		g_hash_table_insert(pairs->named, GSIZE_TO_POINTER(record->field[NAME_ID]),
				    names_take(pairs->names, record->text));
	else if (record->type == RECORD_RANGE_BEGIN)
		take_beginning(pairs, record);
	else if (record->type == RECORD_RANGE_END)
		take_end(pairs, record);
}

void range_pairs_finish(struct range_pairs *pairs, int64_t end_ns)
{
	GHashTableIter each;
	void *open;

	for (g_hash_table_iter_init(&each, pairs->nested);
	     g_hash_table_iter_next(&each, NULL, &open);)
		while (((GArray *)open)->len)
			end_innermost(pairs, open, end_ns);
	for (g_hash_table_iter_init(&each, pairs->loose);
	     g_hash_table_iter_next(&each, NULL, &open);)
		end_range(pairs, *(struct export_range *)open, end_ns);
	g_hash_table_unref(pairs->named);
	g_hash_table_unref(pairs->nested);
	g_hash_table_unref(pairs->loose);
	g_free(pairs);
}
