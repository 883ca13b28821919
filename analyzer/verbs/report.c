#include "render/report.h"
#include "verbs/verb.h"

void run_report(const struct run *run, enum format format, FILE *out)
{
	struct report report;

	report_init(&report, run);
	report_render(&report, format, out);
	report_clear(&report);
	if (format == FORMAT_CSV || format == FORMAT_PROMETHEUS)
		run_print_notes(run);
}

int verb_report(int argc, char **argv, GError **error)
{
	static const struct syntax syntax = {
		.arguments = "PATH...",
		.summary = "Report on the newest run in the given logs, directories or traces.",
		.analyses = true,
		.prints = PRINTS_REPORT,
	};
	struct options options;
	struct run *run;

	if (!options_parse(&options, &syntax, argc, argv, error) ||
	    !(run = options_analyse(&options, error)))
		return EXIT_USAGE;
	run_report(run, options.format, stdout);
	run_free(run);
	return EXIT_SUCCESS;
}
