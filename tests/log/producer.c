#include "producer.h"

#define ENTRY_POINTERS 5

struct ring *ring_must_open(struct scratch *scratch)
{
	struct ring_options options = {.directory = scratch->directory, .run = "the-run"};
	char error[512];
	struct ring *ring = ring_open(&options, error, sizeof(error));

	if (!ring)
		g_error("%s", error);
	g_free(scratch->path);
	scratch->path = g_strdup(ring_log_path(ring));
	return ring;
}

void ring_must_close(struct ring *ring)
{
	char error[512];

	if (!ring_close(ring, error, sizeof(error)))
		g_error("%s", error);
}

void producer_begin(struct producer *producer, struct ring *ring, uint32_t number)
{
	producer->number = number;
	ring_thread_begin(&producer->thread, ring);
}

bool producer_record(struct producer *producer, int64_t value)
{
	uint64_t serial = producer->committed;
	struct ring_entry *entry =
		ring_reserve(&producer->thread, RECORD_LAUNCH, 1, RING_MAX_POINTERS / 64, 0);

	if (!entry) {
		producer->dropped++;
		return false;
	}
	entry->begin_ticks = ticks_now();
	entry->serial = serial;
	entry->value = value;
	entry->word[0] = producer->number;
	entry->pointer_count = serial % ENTRY_POINTERS;
	for (uint32_t i = 0; i < entry->pointer_count; i++)
		entry->word[1 + i] = serial % 1000 + i;
	entry->end_ticks = ticks_now_in_order();
	ring_commit(&producer->thread, entry);
	atomic_store_explicit(&producer->committed, serial + 1, memory_order_release);
	return true;
}

void producer_insist(struct producer *producer, int64_t value)
{
	while (!producer_record(producer, value))
		g_usleep(1000);
}

static void tally_add_entry(struct tally *tally, const struct record *record)
{
	g_assert_cmpuint(record->type, ==, RECORD_LAUNCH);
	g_assert_cmpuint(record->field[0], <, PRODUCER_MAX);
	g_assert_cmpuint(record->field[RECORD_FIELDS - 1], ==, 0);

	uint64_t serial = tally->entries[record->field[0]]++;

	g_assert_cmpuint(record->serial, ==, serial);
	g_assert_cmpint(record->begin_ns, <=, record->end_ns);
	g_assert_cmpuint(record->pointer_count, ==, serial % ENTRY_POINTERS);
	for (uint32_t i = 0; i < record->pointer_count; i++)
		g_assert_cmpuint(record->pointers[i], ==, serial % 1000 + i);
	tally->in_value_order &= (uint64_t)record->value == tally->total++;
}

struct tally *tally_read(const char *path)
{
	struct log_reader *reader = reader_must_open(path);
	struct tally *tally = g_new0(struct tally, 1);
	bool ended = false;

	tally->in_value_order = true;
	for (const struct record *record; (record = log_reader_next(reader));) {
		g_assert_false(ended);
		ended = record->type == RECORD_END;
		if (record->type == RECORD_LOSS) {
			g_assert_cmpuint(record->field[LOSS_CAUSE], <=, LOSS_WRITE_FAILED);
			tally->lost[record->field[LOSS_CAUSE]] += record->value;
		} else if (!ended) {
			tally_add_entry(tally, record);
		}
	}
	reader_assert_undamaged(reader);
	tally->damage = *log_reader_damage(reader);
	log_reader_close(reader);
	return tally;
}
