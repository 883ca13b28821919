#include "fixture.h"

#include <glib/gstdio.h>
#include <inttypes.h>
#include <stdbool.h>
#include <unistd.h>

#include "clock.h"

const char fixture_ptx[] = ".version 8.0\n"
			   "// sim: ns_param=0\n"
			   ".visible .entry wait(.param .u64 ns) { ret; }\n"
			   "// sim: ns_param=1\n"
			   ".visible .entry mixed(\n"
			   "\t.param .u32 word,\n"
			   "\t.param .u64 .ptr .align 1 ns,\n"
			   "\t.param .align 16 .b8 block[32]\n"
			   ") { ret; }\n"
			   "// .entry commented(.param .u64 x)\n"
			   ".visible .entry plain() { ret; }\n";

static char *directory;

static char *truth_path(const char *suffix)
{
	return g_strdup_printf("%s/%d.%s", directory, getpid(), suffix);
}

static char **truth_lines(const char *suffix)
{
	g_autofree char *path = truth_path(suffix), *text = NULL;

	g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
	text[MAX(strlen(text), 1) - 1] = '\0';
	return g_strsplit(text, "\n", 0);
}

struct row fixture_row(unsigned back)
{
	g_auto(GStrv) lines = truth_lines("tsv");
	struct row row = {0};

	g_assert_cmpuint(back + 1, <, g_strv_length(lines));
	g_assert_cmpint(sscanf(lines[g_strv_length(lines) - 1 - back],
			       "%15s %d %" SCNd64 " %" SCNd64 " %" SCNd64 " %" SCNd64 " %" SCNd64
			       " %" SCNd64 " %" SCNd64 " %63s",
			       row.kind, &row.device, &row.stream, &row.submit_ns, &row.ready_ns,
			       &row.start_ns, &row.end_ns, &row.bytes, &row.graph, row.name),
			>=, 9);
	return row;
}

unsigned fixture_misuse_count(void)
{
	g_auto(GStrv) lines = truth_lines("misuse");

	return g_strv_length(lines);
}

int fixture_hours_passed(void)
{
	static int64_t last_us;
	int64_t before_us = last_us;

	last_us = g_get_monotonic_time();
	return ((last_us - before_us) * 1000 + HOUR_NS / 2) / HOUR_NS;
}

int fixture_run(void)
{
	directory = g_test_build_filename(G_TEST_BUILT, "truth", NULL);

	g_autofree char *rows = truth_path("tsv"), *misuse = truth_path("misuse");
	g_remove(rows);
	g_remove(misuse);
	g_setenv("GPUTAP_SIM_TRUTH", directory, true);
	g_setenv("GPUTAP_SIM_DEVICES", "2", true);
	/* Moves nothing, but keeps the linker from dropping the library. */
	simclock_advance_to(0);
	return g_test_run();
}
