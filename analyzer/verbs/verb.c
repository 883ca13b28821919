#include "verbs/verb.h"

#include <string.h>

#include "render/words.h"

/* A bare number below this was meant in some larger unit. */
#define BANDWIDTH_MIN 1e6

static bool parse_format(const char *text, enum format *format, GError **error)
{
	static const char *const names[] = {"text", "json", "csv", "markdown"};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		if (g_ascii_strcasecmp(text, names[i]) == 0) {
			*format = i;
			return true;
		}
	}
	return fail(error, "--format %s: use text, json, csv or markdown", text);
}

static bool parse_skip(const char *text, uint64_t *skip, GError **error)
{
	return g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, skip, NULL) ||
	       fail(error, "--skip %s: give a number of steps", text);
}

static bool parse_bandwidth(const char *text, double *bytes_per_s, GError **error)
{
	static const char prefixes[] = "KMGT";
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	g_auto(GStrv) parts = g_regex_split_simple(
		"^\\s*([0-9.]+(?:[eE][+]?[0-9]+)?)\\s*(?:(?i:([KMGT])(i?))?B(?:/s|ps)?)?\\s*$",
		valid, 0, 0);
	char *end = "-";

	if (g_strv_length(parts) > 2)
		*bytes_per_s = g_ascii_strtod(parts[1], &end);
	if (g_strv_length(parts) > 4)
		*bytes_per_s *= pow(*parts[3] ? 1024 : 1000,
				    strchr(prefixes, g_ascii_toupper(*parts[2])) - prefixes + 1);
	return (!*end && isfinite(*bytes_per_s) && *bytes_per_s >= BANDWIDTH_MIN) ||
	       fail(error, "--peak-bandwidth %s: give bytes a second, as in 3.35TB/s or 936GB/s",
		    text);
}

static const char *or_variable(const char *option, const char *variable)
{
	const char *text = option ? option : g_getenv(variable);

	return text && (option || *text) ? text : NULL;
}

bool options_parse(struct options *options, const struct syntax *syntax, int argc, char **argv,
		   GError **error)
{
	static char *format, *skip, *peak, *names;
	static const GOptionEntry output_entries[] = {
		{"format", 'f', 0, G_OPTION_ARG_FILENAME, &format, "text, json, csv or markdown",
		 "FORMAT"},
		{0},
	};
	static const GOptionEntry analysis_entries[] = {
		{"skip", 0, 0, G_OPTION_ARG_FILENAME, &skip, "Treat the first N steps as warm-up",
		 "N"},
		{"peak-bandwidth", 0, 0, G_OPTION_ARG_FILENAME, &peak,
		 "One device's memory bandwidth, as in 3.35TB/s", "RATE"},
		{"kernel-names", 0, 0, G_OPTION_ARG_FILENAME, &names,
		 "Extend what is known of kernel names", "FILE"},
		{0},
	};
	g_autoptr(GOptionContext) context = g_option_context_new(syntax->arguments);
	const char *text;

	g_option_context_set_summary(context, syntax->summary);
	g_option_context_set_strict_posix(context, syntax->takes_command);
	if (syntax->entries)
		g_option_context_add_main_entries(context, syntax->entries, NULL);
	g_option_context_add_main_entries(context, output_entries, NULL);
	if (syntax->analyses)
		g_option_context_add_main_entries(context, analysis_entries, NULL);
	if (!g_option_context_parse(context, &argc, &argv, error))
		return false;
	argv[argc] = NULL;
	*options = (struct options){
		.arguments = argv + 1 + (argc > 1 && strcmp(argv[1], "--") == 0),
		.run.kernel_names = or_variable(names, "GPUTAP_KERNEL_NAMES"),
	};
	if (!*options->arguments)
		return fail(error, "usage: %s %s", g_get_prgname(), syntax->arguments);
	text = or_variable(format, "GPUTAP_FORMAT");
	if (text && !parse_format(text, &options->format, error))
		return false;
	text = or_variable(skip, "GPUTAP_SKIP");
	if (text && !parse_skip(text, &options->run.skip, error))
		return false;
	text = or_variable(peak, "GPUTAP_PEAK_BANDWIDTH");
	return !text || parse_bandwidth(text, &options->run.peak_bandwidth, error);
}

struct run *options_analyse(const struct options *options, GError **error)
{
	struct inputs inputs;
	struct run *run = NULL;

	if (inputs_select(&inputs, options->arguments, NULL, INT64_MIN, error))
		run = run_analyse(&inputs, &options->run, error);
	inputs_clear(&inputs);
	return run;
}

void message_print(const char *text)
{
	g_autofree char *printable = words_printable(text);

	fprintf(stderr, "gputap: %s\n", printable);
}

void messages_print(const GPtrArray *texts)
{
	for (size_t i = 0; i < texts->len; i++)
		message_print(texts->pdata[i]);
}

void run_print_notes(const struct run *run)
{
	fflush(stdout);
	if (run->simulated)
		message_print("these figures are simulated");
	messages_print(run->notes);
}
