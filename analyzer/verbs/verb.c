#include "verbs/verb.h"

#include <string.h>

#include "render/words.h"

/* A bare number below this was meant in some larger unit. */
#define BYTES_MIN 1e6

static const struct {
	enum format last;
	const char *list;
} formats[] = {
	[PRINTS_TABLE] = {FORMAT_MARKDOWN, "text, json, csv or markdown"},
	[PRINTS_REPORT] = {FORMAT_PROMETHEUS, "text, json, csv, markdown, html or prometheus"},
	[PRINTS_RECORDS] = {FORMAT_JSON, "text or json"},
};

static bool parse_format(const char *text, enum printout prints, struct options *options,
			 GError **error)
{
	static const char *const names[] = {"text",	"json", "csv",
					    "markdown", "html", "prometheus"};

	if (!text)
		return true;
	for (size_t i = 0; i <= formats[prints].last; i++) {
		if (g_ascii_strcasecmp(text, names[i]) == 0) {
			options->format = i;
			options->run.charts = i == FORMAT_HTML;
			options->run.histograms = i == FORMAT_PROMETHEUS;
			return true;
		}
	}
	return fail(error, "--format %s: use %s", text, formats[prints].list);
}

static bool parse_count(const char *option, const char *text, const char *what, uint64_t *count,
			GError **error)
{
	return !text || g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, count, NULL) ||
	       fail(error, "--%s %s: give a number of %s", option, text, what);
}

/* Bytes, followed by whatever the pattern `suffix` matches. NAN if it is no such text. */
static double parse_bytes(const char *text, const char *suffix)
{
	static const char prefixes[] = "KMGT";
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	g_autofree char *pattern = g_strdup_printf(
		"^\\s*([0-9.]+(?:[eE][+]?[0-9]+)?)\\s*(?:(?i:([KMGT])(i?))?B%s)?\\s*$", suffix);
	g_auto(GStrv) parts = g_regex_split_simple(pattern, valid, 0, 0);
	char *end = "-";
	double bytes = g_strv_length(parts) > 2 ? g_ascii_strtod(parts[1], &end) : NAN;

	if (g_strv_length(parts) > 4)
		bytes *= pow(*parts[3] ? 1024 : 1000,
			     strchr(prefixes, g_ascii_toupper(*parts[2])) - prefixes + 1);
	return !*end && isfinite(bytes) && bytes >= BYTES_MIN ? bytes : NAN;
}

static bool parse_bandwidth(const char *text, double *bytes_per_s, GError **error)
{
	return !text || !isnan(*bytes_per_s = parse_bytes(text, "(?:/s|ps)?")) ||
	       fail(error, "--peak-bandwidth %s: give bytes a second, as in 3.35TB/s or 936GB/s",
		    text);
}

static bool parse_weight_bytes(const char *text, double *bytes, GError **error)
{
	return !text || !isnan(*bytes = parse_bytes(text, "")) ||
	       fail(error, "--weight-bytes %s: give bytes, as in 16GiB or 4.7GB", text);
}

static bool parse_cache_type(const char *text, double *element_bytes, GError **error)
{
	return !text || !isnan(*element_bytes = model_element_bytes(text)) ||
	       fail(error, "--kv-type %s: give a type such as f16, bf16, f32, fp8 or q8_0", text);
}

static bool parse_model(const char *path, struct model *model, GError **error)
{
	if (!path || model_read(model, path, error))
		return true;
	g_prefix_error(error, "--model ");
	return false;
}

static const char *or_variable(const char *option, const char *variable)
{
	const char *text = option ? option : g_getenv(variable);

	return text && (option || *text) ? text : NULL;
}

bool options_parse(struct options *options, const struct syntax *syntax, int argc, char **argv,
		   GError **error)
{
	static char *format, *skip, *peak, *names, *model, *weights, *tokens, *cache, *accepted;
	const GOptionEntry output_entries[] = {
		{"format", 'f', 0, G_OPTION_ARG_FILENAME, &format, formats[syntax->prints].list,
		 "FORMAT"},
		{0},
	};
	static const GOptionEntry analysis_entries[] = {
		{"skip", 0, 0, G_OPTION_ARG_FILENAME, &skip, "Treat the first N steps as warm-up",
		 "N"},
		{"peak-bandwidth", 0, 0, G_OPTION_ARG_FILENAME, &peak,
		 "One device's memory bandwidth, as in 3.35TB/s", "RATE"},
		{"model", 0, 0, G_OPTION_ARG_FILENAME, &model,
		 "The model: a GGUF or safetensors file, or its folder", "PATH"},
		{"weight-bytes", 0, 0, G_OPTION_ARG_FILENAME, &weights,
		 "The weights that a decode step reads, as in 16GiB", "SIZE"},
		{"context", 0, 0, G_OPTION_ARG_FILENAME, &tokens,
		 "The mean length of a sequence in decode", "N"},
		{"kv-type", 0, 0, G_OPTION_ARG_FILENAME, &cache,
		 "The KV cache's elements, as in f16, fp8 or q8_0", "TYPE"},
		{"accepted-tokens", 0, 0, G_OPTION_ARG_FILENAME, &accepted,
		 "The tokens that speculative passes produced in all", "N"},
		{"kernel-names", 0, 0, G_OPTION_ARG_FILENAME, &names,
		 "Extend what is known of kernel names", "FILE"},
		{0},
	};
	g_autoptr(GOptionContext) context = g_option_context_new(syntax->arguments);
	struct run_options *run = &options->run;

	g_option_context_set_summary(context, syntax->summary);
	g_option_context_set_strict_posix(context, syntax->takes_command);
	if (syntax->entries)
		g_option_context_add_main_entries(context, syntax->entries, NULL);
	if (!syntax->own_format)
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
	if (!*options->arguments && !syntax->optional)
		return fail(error, "usage: %s %s", g_get_prgname(), syntax->arguments);
	if (!syntax->own_format &&
	    !parse_format(or_variable(format, "GPUTAP_FORMAT"), syntax->prints, options, error))
		return false;
	if (!syntax->analyses)
		return true;
	run->without_baseline = options->format != FORMAT_JSON;
	return parse_count("skip", or_variable(skip, "GPUTAP_SKIP"), "steps", &run->skip, error) &&
	       parse_count("accepted-tokens", or_variable(accepted, "GPUTAP_ACCEPTED_TOKENS"),
			   "tokens", &run->accepted_tokens, error) &&
	       parse_bandwidth(or_variable(peak, "GPUTAP_PEAK_BANDWIDTH"), &run->peak_bandwidth,
			       error) &&
	       parse_weight_bytes(or_variable(weights, "GPUTAP_WEIGHT_BYTES"), &run->weight_bytes,
				  error) &&
	       parse_count("context", or_variable(tokens, "GPUTAP_CONTEXT"), "tokens",
			   &run->context_tokens, error) &&
	       parse_cache_type(or_variable(cache, "GPUTAP_KV_TYPE"), &run->cache_element_bytes,
				error) &&
	       parse_model(or_variable(model, "GPUTAP_MODEL"), &run->model, error);
}

bool options_check_names(const struct options *options, GError **error)
{
	struct roles *roles = roles_new(options->run.kernel_names, error);

	if (!roles)
		return false;
	roles_free(roles);
	return true;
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

void run_print_sheet(const struct run *run, const struct sheet *sheet, const char *name,
		     enum format format)
{
	struct report report;
	struct rows rows;

	report_init(&report, run);
	rows_fill(&rows, sheet, &report,
		  sheet->per_section ? report_section(&report, report.main) : NULL, SIZE_MAX);
	rows_put(&rows,
		 table_new_document(format, stdout, name, sheet->columns, sheet->column_count));
	rows_clear(&rows);
	report_clear(&report);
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
