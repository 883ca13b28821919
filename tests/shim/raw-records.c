/* raw-records LOG: the header, then each record's numbers and text, a line each. It lets the shim
 * be tested with nothing of the analyzer in between.
 * raw-records --count LOG: each type, how many records have it, and the sum of their values. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "log/reader.h"

static void print_words(const uint64_t *words, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		printf("%" PRIu64 " ", words[i]);
	putchar('\t');
}

static void print_records(struct log_reader *reader)
{
	printf("%u %s\n", log_reader_header(reader)->pid, log_reader_header(reader)->run);
	for (const struct record *r; (r = log_reader_next(reader));) {
		printf("%u %u %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\t", r->type,
		       r->thread, r->begin_ns, r->end_ns, r->serial, r->value);
		print_words(r->field, RECORD_FIELDS);
		print_words(r->pointers, r->pointer_count);
		puts(r->text);
	}
}

static void print_counts(struct log_reader *reader)
{
	uint64_t counts[RECORD_END + 1] = {0};
	uint64_t totals[RECORD_END + 1] = {0};

	for (const struct record *r; (r = log_reader_next(reader));) {
		if (r->type > RECORD_END)
			continue;
		counts[r->type]++;
		totals[r->type] += r->value;
	}
	for (int type = 0; type <= RECORD_END; type++)
		printf("%d %" PRIu64 " %" PRIu64 "\n", type, counts[type], totals[type]);
}

int main(int argc, char **argv)
{
	char error[256] = "usage: raw-records [--count] LOG";
	bool counting = argc == 3 && strcmp(argv[1], "--count") == 0;
	struct log_reader *reader =
		argc == 2 + counting ? log_reader_open(argv[argc - 1], error, sizeof(error)) : NULL;

	if (!reader)
		errx(2, "%s", error);
	(counting ? print_counts : print_records)(reader);
	log_reader_close(reader);
	return 0;
}
