#include <glib/gstdio.h>

#include "doctor/probe.h"
#include "doctor/vendors.h"
#include "gputap/settings.h"
#include "render/words.h"
#include "verbs/shim.h"
#include "verbs/verb.h"

#define EXIT_UNWELL 1

static void check_gpus(GArray *checkup, const char *scratch, bool has_shim)
{
	static const char *const tried[] = {"sensors", "cupti"};
	g_autofree const char **kinds = check_vendors(checkup, scratch);
	g_autoptr(GError) error = NULL;

	if (has_shim && !shim_preload(&error))
		checkup_add(checkup, "shim", HEALTH_PROBLEM, "install gputap in another folder",
			    "%s", error->message);
	for (const char **kind = kinds; *kind && has_shim && !error; kind++)
		check_recording(checkup, *kind, scratch);
	for (size_t i = 0; i < G_N_ELEMENTS(tried) && !*kinds; i++)
		checkup_add(checkup, tried[i], HEALTH_NOTE,
			    "run gputap doctor again once a GPU works",
			    "not checked, as that takes a trial recording");
}

static void examine(GArray *checkup, const char *scratch, const char *program)
{
	const char *out = g_getenv("GPUTAP_OUT");
	g_autoptr(GError) error = NULL;
	g_autofree char *shim = shim_find(&error);

	if (shim)
		checkup_add(checkup, "shim", HEALTH_OK, NULL, "%s", shim);
	else
		checkup_add(checkup, "shim", HEALTH_PROBLEM,
			    "install gputap whole: its bin and lib folders go together", "%s",
			    error->message);
	check_output(checkup, out && *out ? out : SETTING_DEFAULT_OUT);
	check_device_files(checkup, "/");
	check_preloads(checkup, shim);
	if (program)
		check_program(checkup, program);
	check_gpus(checkup, scratch, shim);
}

static void print_for_terminal(const GArray *checkup)
{
	for (size_t i = 0; i < checkup->len; i++) {
		const struct check *check = &g_array_index(checkup, struct check, i);
		g_autofree char *finding = words_printable(check->finding);

		printf("%-7s  %-11s  %s\n", health_name(check->health), check->topic, finding);
		if (check->remedy)
			printf("%22sremedy: %s\n", "", check->remedy);
	}
}

static void print_table(const GArray *checkup, enum format format)
{
	static const struct column columns[] = {
		{"status", "STATUS", CELL_TEXT, 0},
		{"check", "CHECK", CELL_TEXT, 0},
		{"finding", "FINDING", CELL_TEXT, 0},
		{"remedy", "REMEDY", CELL_TEXT, 0},
	};
	struct table *table =
		table_new_document(format, stdout, "checks", columns, G_N_ELEMENTS(columns));

	for (size_t i = 0; i < checkup->len; i++) {
		const struct check *check = &g_array_index(checkup, struct check, i);

		table_add(table, (union cell[]){{.text = health_name(check->health)},
						{.text = check->topic},
						{.text = check->finding},
						{.text = check->remedy}});
	}
	table_end(table);
}

int verb_doctor(int argc, char **argv, GError **error)
{
	static char *probe;
	static const GOptionEntry entries[] = {
		{PROBE_OPTION, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &probe, NULL, NULL},
		{0},
	};
	static const struct syntax syntax = {
		.arguments = "[ENGINE]",
		.summary = "Check that an engine can be recorded here, and say how to mend what "
			   "cannot.\nExits 1 if there is a problem.",
		.takes_command = true,
		.optional = true,
		.entries = entries,
	};
	g_autoptr(GArray) checkup = checkup_new();
	g_autofree char *scratch = NULL;
	struct options options;

	if (!options_parse(&options, &syntax, argc, argv, error))
		return EXIT_USAGE;
	if (probe)
		return probe_main(probe, options.arguments[0], error) ? EXIT_SUCCESS : EXIT_USAGE;
	if (!(scratch = g_dir_make_tmp("gputap-doctor-XXXXXX", error)))
		return EXIT_USAGE;
	examine(checkup, scratch, options.arguments[0]);
	g_rmdir(scratch);
	if (options.format == FORMAT_TEXT)
		print_for_terminal(checkup);
	else
		print_table(checkup, options.format);
	return checkup_worst(checkup) == HEALTH_PROBLEM ? EXIT_UNWELL : EXIT_SUCCESS;
}
