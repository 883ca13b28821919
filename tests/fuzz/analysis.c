/* An input is one whole log or two. They are changed a record at a time and packed again, so every
 * change gets past the checksums, and `gputap` itself can open a finding. */
#include <string.h>

#include "fuzz.h"
#include "log/chunk.h"
#include "log/encoder.h"

#define MOST_RECORDS 4000
#define MOST_POINTERS 32

struct entry {
	struct record record;
	uint64_t field[RECORD_FIELDS];
	uint64_t pointers[MOST_POINTERS];
	char text[256];
};

static void entries_add(GArray *entries, const struct record *record)
{
	struct entry entry = {.record = *record};

	entry.record.likeness = 0;
	entry.record.field_count = RECORD_FIELDS;
	entry.record.pointer_count = MIN(record->pointer_count, MOST_POINTERS);
	memcpy(entry.field, record->field, sizeof(entry.field));
	memcpy(entry.pointers, record->pointers, entry.record.pointer_count * sizeof(uint64_t));
	g_strlcpy(entry.text, record->text, sizeof(entry.text));
	g_array_append_val(entries, entry);
}

static struct entry *entry_at(const GArray *entries, size_t index)
{
	return &g_array_index(entries, struct entry, index);
}

static void entries_pack(const GArray *entries, const struct log_header *header, GString *file)
{
	struct encoder *encoder = encoder_new(0);
	struct buffer out = {0};

	chunk_pack_opening(&out, &(struct log_opening){.header = *header});
	for (size_t i = 0; i < MIN(entries->len, MOST_RECORDS); i++) {
		struct entry *entry = entry_at(entries, i);

		entry->record.field = entry->field;
		entry->record.pointers = entry->pointers;
		entry->record.text = entry->text;
		encoder_add(encoder, &entry->record);
	}
	encoder_pack(encoder, 0, &out);
	g_string_append_len(g_string_truncate(file, 0), (char *)out.data, out.size);
	buffer_release(&out);
	encoder_free(encoder);
}

enum word {
	WORD_BEGIN,
	WORD_END,
	WORD_SERIAL,
	WORD_VALUE,
	WORD_POINTER,
	WORD_FIELD,
	WORD_COUNT = WORD_FIELD + LAUNCH_NODE + 1,
};

static uint64_t *entry_word(struct entry *entry, int word)
{
	struct record *record = &entry->record;
	void *words[] = {&record->begin_ns, &record->end_ns, &record->serial, &record->value,
			 entry->pointers};

	return word < WORD_FIELD ? words[word] : &entry->field[word - WORD_FIELD];
}

/* What a change is made to: records from `first` up to `end` that are like the first. */
struct selection {
	size_t first, end;
	uint32_t type; /* 0 for any */
};

static void change_word(GArray *entries, struct selection chosen, GRand *random)
{
	int word = g_rand_int_range(random, 0, WORD_COUNT), way = g_rand_int_range(random, 0, 6);
	uint64_t extreme = extreme_word(random);
	uint64_t other =
		*entry_word(entry_at(entries, g_rand_int_range(random, 0, entries->len)), word);
	uint64_t flag = UINT64_C(1) << g_rand_int_range(random, 0, 17);

	for (size_t i = chosen.first; i < chosen.end; i++) {
		struct entry *entry = entry_at(entries, i);
		uint64_t *value = entry_word(entry, way == 0 ? WORD_FIELD + CALL_FLAGS : word);
		uint64_t results[] = {*value ^ flag,	extreme,    extreme,
				      *value + extreme, *value + i, other};

		if (!chosen.type || entry->record.type == chosen.type)
			*value = results[way];
	}
}

static void shift_times(GArray *entries, struct selection chosen, GRand *random)
{
	uint64_t shift = extreme_word(random);

	for (size_t i = chosen.first; i < chosen.end; i++)
		for (int word = WORD_BEGIN; word <= WORD_END; word++)
			*entry_word(entry_at(entries, i), word) += shift;
}

static void change_kind(GArray *entries, struct selection chosen, GRand *random)
{
	uint32_t type = g_rand_int_range(random, 1, 86), thread = extreme_word(random);
	int way = g_rand_int_range(random, 0, 3);

	for (size_t i = chosen.first; i < chosen.end; i++) {
		struct record *record = &entry_at(entries, i)->record;

		if (chosen.type && record->type != chosen.type)
			continue;
		record->type = way == 0 ? type : record->type;
		record->thread = way == 1 ? thread : record->thread;
		record->pointer_count = way == 2 ? thread % MOST_POINTERS : record->pointer_count;
	}
}

static void change_text(GArray *entries, struct selection chosen, GRand *random)
{
	size_t i = chosen.first;

	while (i && !*entry_at(entries, i)->text)
		i--;

	struct entry *entry = entry_at(entries, i);
	g_autoptr(GString) text = g_string_new(entry->text);

	mutate_text(text, random);
	g_strlcpy(entry->text, text->str, sizeof(entry->text));
}

static void move_records(GArray *entries, struct selection chosen, GRand *random)
{
	size_t count = chosen.end - chosen.first;
	g_autofree struct entry *copy =
		g_memdup2(entry_at(entries, chosen.first), count * sizeof(*copy));
	int way = g_rand_int_range(random, 0, 4);

	if (way < 2 && count < entries->len)
		g_array_remove_range(entries, chosen.first, count);
	if (way > 0)
		g_array_insert_vals(entries,
				    way == 3
					    ? chosen.end
					    : (size_t)g_rand_int_range(random, 0, entries->len + 1),
				    copy, count);
}

/* Each type is as likely as any other, however rare its records are. */
static size_t random_record(const GArray *entries, GRand *random)
{
	size_t start = g_rand_int_range(random, 0, entries->len);

	for (int tries = ONE_IN(random, 2) ? 20 : 0; tries > 0; tries--) {
		uint32_t type = g_rand_int_range(random, 1, 86);

		for (size_t i = 0; i < entries->len; i++)
			if (entry_at(entries, (start + i) % entries->len)->record.type == type)
				return (start + i) % entries->len;
	}
	return start;
}

static void entries_change(GArray *entries, GRand *random)
{
	static void (*const ways[])(GArray *, struct selection, GRand *) = {
		change_word, change_word, change_word,	change_word, shift_times,
		change_kind, change_text, move_records, move_records};
	static const size_t lengths[] = {1, 1, 1, 4, 30, 200, MOST_RECORDS};
	size_t first = random_record(entries, random), length = PICK(random, lengths);
	struct selection chosen = {first, MIN(first + length, entries->len),
				   ONE_IN(random, 4) ? 0 : entry_at(entries, first)->record.type};

	PICK(random, ways)(entries, chosen, random);
}

void mutate_records(GString *file, GRand *random)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	struct log_reader *reader = log_reader_open(file_save("mutated", file), NULL, 0);

	for (const struct record *record; reader && (record = log_reader_next(reader));)
		entries_add(entries, record);
	if (entries->len) {
		for (int count = g_rand_int_range(random, 1, 6); count > 0; count--)
			entries_change(entries, random);
		entries_pack(entries, log_reader_header(reader), file);
	}
	log_reader_close(reader);
}

void test_analysis(const GPtrArray *files)
{
	run_check(files, file_save("first", file_at(files, 0)),
		  files->len > 1 ? file_save("second", file_at(files, 1)) : NULL);
}
