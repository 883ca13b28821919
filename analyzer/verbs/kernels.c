#include "render/kernel-rows.h"
#include "verbs/verb.h"

int verb_kernels(int argc, char **argv, GError **error)
{
	static const struct syntax syntax = {
		.arguments = "PATH...",
		.summary = "List each kernel's calls and time by phase, costliest first.",
		.analyses = true,
	};
	struct options options;
	struct run *run;

	if (!options_parse(&options, &syntax, argc, argv, error) ||
	    !(run = options_analyse(&options, error)))
		return EXIT_USAGE;

	g_autoptr(GArray) rows = kernel_table_rows(&run->kernels);
	struct table *table = table_new_document(options.format, stdout, "kernels", kernel_columns,
						 kernel_column_count);

	kernel_rows_add(table, rows, SIZE_MAX);
	table_end(table);
	run_print_notes(run);
	run_free(run);
	return EXIT_SUCCESS;
}
