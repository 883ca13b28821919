/* Runs the verbs inside the fuzzer. They keep their options from one call to the next, so each of a
 * verb's command lines gives the same ones. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

#define MOST_ARGUMENTS 20

static bool take_token(G_GNUC_UNUSED void *data, G_GNUC_UNUSED enum json_token token,
		       G_GNUC_UNUSED const char *text, G_GNUC_UNUSED size_t length)
{
	return true;
}

static void output_check(const char *text, size_t size)
{
	size_t stop;

	if (text[0] == '{')
		g_assert_true(json_parse_text(text, size, take_token, NULL, &stop));
	if (g_strcmp0(g_getenv("GPUTAP_FORMAT"), "text") == 0)
		g_assert_null(memchr(text, '\033', size));
}

void verb_check(verb_main *verb, char *name, ...)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *text = NULL;
	char *argv[MOST_ARGUMENTS] = {name};
	int argc = 1;
	size_t size;
	va_list list;

	va_start(list, name);
	while ((argv[argc] = va_arg(list, char *)))
		argc++;
	va_end(list);
	g_assert_nonnull(freopen("stdout", "w", stdout));

	int status = verb(argc, argv, &error);

	g_assert_cmpint(status == EXIT_USAGE, ==, error != NULL);
	fflush(stdout);
	g_assert_true(g_file_get_contents("stdout", &text, &size, NULL));
	if (!error)
		output_check(text, size);
}

static const struct {
	verb_main *verb;
	char *option, *values[8];
} commands[] = {
	{verb_report, NULL, {"text", "json", "html", "prometheus", "markdown", "json", "csv"}},
	{verb_report, NULL, {"text", "json", "html"}},
	{verb_steps, "--by", {"step", "step", "request", "batch", "time", "rank"}},
	{verb_kernels, "--by", {"kernel", "module", "layer", "conversion"}},
	{verb_waits, "--by", {"copy", "stall", "stream", "part", "device"}},
	{verb_export, "-f", {"perfetto", "perfetto", "sqlite", "gputap"}},
	{verb_dump, NULL, {"text", "json"}},
};

void run_check(const GPtrArray *files, char *path, char *other)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(g_string_hash(file_at(files, 0)));
	__typeof__(*commands) *command = &PICK(random, commands);
	char *value = command->values[g_rand_int_range(random, 0,
						       g_strv_length((char **)command->values))];

	g_setenv("GPUTAP_FORMAT",
		 !command->option    ? value
		 : ONE_IN(random, 2) ? "text"
				     : "json",
		 TRUE);
	if (command->verb == verb_export)
		verb_check(verb_export, "verb", "-f", value, "-o", "-", path, other, NULL);
	else if (command->option)
		verb_check(command->verb, "verb", command->option, value, path, other, NULL);
	else
		verb_check(command->verb, "verb", path, other, NULL);
}
