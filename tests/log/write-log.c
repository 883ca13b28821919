/* write-log PATH [COUNT RECORD...]...: writes a log in which each group of records comes COUNT
 * times, a microsecond apart. A RECORD is "TYPE THREAD SERIAL VALUE FIELD... *POINTER... =TEXT". A
 * number that ends in i is multiplied by the round, from 1; a text has the round put after it. */
#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "log/writer.h"

enum { TYPE, THREAD, SERIAL, VALUE, FIELDS, MOST_WORDS = 64 };

static void add_record(struct log_writer *writer, char *form, uint64_t round)
{
	static int64_t time_ns;
	uint64_t word[MOST_WORDS] = {0};
	uint32_t count = 0, pointers = 0;

	for (; *form && *form != '=' && count < MOST_WORDS; form += strspn(form, "i ")) {
		pointers += *form == '*';
		word[count] = strtoull(form + (*form == '*'), &form, 0);
		word[count++] *= *form == 'i' ? round : 1;
	}

	g_autofree char *text =
		*form ? g_strdup_printf("%s%" G_GUINT64_FORMAT, form + 1, round) : NULL;

	time_ns += 1000;
	log_writer_add(writer, &(struct record){
				       .type = word[TYPE],
				       .thread = word[THREAD],
				       .begin_ns = time_ns,
				       .end_ns = time_ns + 500,
				       .serial = word[SERIAL],
				       .value = word[VALUE],
				       .field = word + FIELDS,
				       .field_count = MAX(count - pointers, FIELDS) - FIELDS,
				       .pointers = word + count - pointers,
				       .pointer_count = pointers,
				       .text = text ? text : "",
			       });
}

int main(int argc, char **argv)
{
	char error[256];
	struct log_writer *writer =
		log_writer_open(argv[1], &(struct log_header){.pid = 1}, error, sizeof(error));

	for (int group = 2, end; writer && group < argc; group = end) {
		for (end = group + 1; end < argc && strchr(argv[end], ' ');)
			end++;
		for (uint64_t round = 1; round <= strtoull(argv[group], NULL, 10); round++)
			for (int i = group + 1; i < end; i++)
				add_record(writer, argv[i], round);
	}
	if (!writer || !log_writer_close(writer, error, sizeof(error)))
		g_error("%s", error);
	return 0;
}
