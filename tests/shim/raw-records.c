/* raw-records LOG: the header, then each record's numbers and text, a line each. It lets the shim
 * be tested with nothing of the analyzer in between. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include "log/reader.h"

static void print_words(const uint64_t *words, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		printf("%" PRIu64 " ", words[i]);
	putchar('\t');
}

int main(int argc, char **argv)
{
	char error[256] = "no log named";
	struct log_reader *reader =
		argc == 2 ? log_reader_open(argv[1], error, sizeof(error)) : NULL;

	if (!reader)
		errx(2, "%s", error);
	printf("%u %s\n", log_reader_header(reader)->pid, log_reader_header(reader)->run);
	for (const struct record *r; (r = log_reader_next(reader));) {
		printf("%u %u %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\t", r->type,
		       r->thread, r->begin_ns, r->end_ns, r->serial, r->value);
		print_words(r->field, RECORD_FIELDS);
		print_words(r->pointers, r->pointer_count);
		puts(r->text);
	}
	log_reader_close(reader);
	return 0;
}
