#include "timeline/ranges.h"

#include "map/word-map.h"

/* A program that leaks ranges loses its oldest ones. */
#define OPEN_LIMIT 1024

struct open_range {
	int64_t id; /* 0 if it nests */
	struct label label;
	struct range says;
};

struct place {
	GArray *open; /* struct open_range, innermost last */
	uint32_t range, site;
	uint16_t layer; /* the latest one begun */
};

struct ranges {
	const struct roles *roles;
	GHashTable *labels; /* id of a name -> struct label, if it has one */
	GPtrArray *places;
	struct word_map by_thread; /* -> struct place */
};

static void place_free(void *data)
{
	struct place *place = data;

	g_array_unref(place->open);
	g_free(place);
}

struct ranges *ranges_new(const struct roles *roles)
{
	struct ranges *ranges = g_new0(struct ranges, 1);

	ranges->roles = roles;
	ranges->labels = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	ranges->places = g_ptr_array_new_with_free_func(place_free);
	word_map_init(&ranges->by_thread);
	return ranges;
}

void ranges_free(struct ranges *ranges)
{
	g_hash_table_unref(ranges->labels);
	g_ptr_array_unref(ranges->places);
	word_map_clear(&ranges->by_thread);
	g_free(ranges);
}

static struct place *place_find(const struct ranges *ranges, uint32_t thread)
{
	return word_map_get_pointer(&ranges->by_thread, thread);
}

static struct place *place_for(struct ranges *ranges, uint32_t thread)
{
	struct place *place = place_find(ranges, thread);

	if (!place) {
		place = g_new0(struct place, 1);
		place->open = g_array_new(FALSE, FALSE, sizeof(struct open_range));
		g_ptr_array_add(ranges->places, place);
		word_map_set_pointer(&ranges->by_thread, thread, place);
	}
	return place;
}

static struct range place_says(const struct place *place)
{
	const GArray *open = place->open;

	return open->len ? g_array_index(open, struct open_range, open->len - 1).says
			 : (struct range){0};
}

static void place_update(struct place *place)
{
	struct range says = place_says(place);

	place->range = (uint32_t)says.layer << 8 | says.module;
}

static void name_range(struct ranges *ranges, const struct record *record)
{
	struct label label = roles_label(ranges->roles, record->text);
	void *id = GSIZE_TO_POINTER(record->field[NAME_ID]);

	if (label.kind)
		g_hash_table_insert(ranges->labels, id, g_memdup2(&label, sizeof(label)));
	else
		g_hash_table_remove(ranges->labels, id);
}

static struct range says_within(struct place *place, enum label_kind kind)
{
	struct range says = place_says(place);

	if (kind == LABEL_LAYER && !says.layer)
		says.layer = place->layer = place->layer % UINT16_MAX + 1;
	else if (kind == LABEL_SAMPLE || (kind > LABEL_LAYER && !says.module))
		says.module = kind;
	return says;
}

static struct label begin_range(struct ranges *ranges, const struct record *record)
{
	struct place *place = place_for(ranges, record->thread);
	const struct label *label =
		g_hash_table_lookup(ranges->labels, GSIZE_TO_POINTER(record->field[RANGE_NAME]));
	struct open_range range = {.id = record->serial};

	if (label)
		range.label = *label;
	/* Such a range may outlive any number of others, so it is kept only if it says something.
	 */
	if (range.id && !label)
		return range.label;
	range.says = says_within(place, range.label.kind);
	if (place->open->len == OPEN_LIMIT)
		g_array_remove_range(place->open, 0, OPEN_LIMIT / 2);
	g_array_append_val(place->open, range);
	place_update(place);
	return range.label;
}

static bool place_end(struct place *place, int64_t id, struct label *label)
{
	for (size_t i = place ? place->open->len : 0; i-- > 0;) {
		if (g_array_index(place->open, struct open_range, i).id != id)
			continue;
		*label = g_array_index(place->open, struct open_range, i).label;
		g_array_remove_index(place->open, i);
		place_update(place);
		return true;
	}
	return false;
}

/* A range with an id may end on another thread. */
static struct label end_range(struct ranges *ranges, const struct record *record)
{
	struct label label = {0};

	if (place_end(place_find(ranges, record->thread), record->serial, &label) ||
	    !record->serial)
		return label;
	for (size_t i = 0; i < ranges->places->len; i++)
		if (place_end(ranges->places->pdata[i], record->serial, &label))
			break;
	return label;
}

struct label ranges_add(struct ranges *ranges, const struct record *record)
{
	if (record->type == RECORD_RANGE_BEGIN)
		return begin_range(ranges, record);
	if (record->type == RECORD_RANGE_END)
		return end_range(ranges, record);
	if (record->type == RECORD_RANGE_NAME)
		name_range(ranges, record);
	else
		place_for(ranges, record->thread)->site = record->field[SITE_STACK];
	return (struct label){0};
}

void ranges_place(struct ranges *ranges, struct op *op)
{
	struct place *place = place_find(ranges, op->thread);

	op->range = place ? place->range : 0;
	op->site = place ? place->site : 0;
	if (place)
		place->site = 0;
}
