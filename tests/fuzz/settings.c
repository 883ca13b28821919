/* An input is two saved reports, a budget file and the values of diff's options; or one file, which
 * is a names file if it starts with a bracket, and else the value of any other option. */
#include "gputap/settings.h"
#include "export/choice.h"
#include "fuzz.h"
#include "timeline/roles.h"

static void diff_check(const GPtrArray *files)
{
	static const char *const formats[] = {"text", "json", "markdown", "csv"};
	char *share = file_at(files, 3)->str;

	g_setenv("GPUTAP_FORMAT", formats[file_at(files, 1)->len % G_N_ELEMENTS(formats)], TRUE);
	verb_check(verb_diff, "verb", file_save("base", file_at(files, 0)),
		   file_save("head", file_at(files, 1)), "--budget",
		   file_save("budget", file_at(files, 2)), "--min-effect", share, "--noise-floor",
		   share, "--allow", file_at(files, 4)->str, "--ignore", file_at(files, 5)->str,
		   NULL);
}

static void names_check(const GString *file)
{
	g_autoptr(GError) error = NULL;
	struct roles *roles = roles_new(file_save("names", file), &error);

	g_assert_true(!roles != !error);
	if (!roles)
		return;
	roles_of(roles, file->str);
	roles_label(roles, file->str);
	roles_free(roles);
}

static void value_check(const char *text)
{
	static const char *const variables[] = {"GPUTAP_SKIP", "GPUTAP_PEAK_BANDWIDTH",
						"GPUTAP_WEIGHT_BYTES", "GPUTAP_KV_TYPE"};
	struct choice choice;
	int64_t value;

	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
		g_setenv(variables[i], text, TRUE);
		options_parse(&(struct options){0}, &(struct syntax){.optional = true}, 1,
			      (char *[]){"verb", NULL}, NULL);
		g_unsetenv(variables[i]);
	}
	g_assert_true(!choice_parse(&choice, text, NULL, NULL) ||
		      choice.first_step <= choice.last_step);
	g_assert_true(!choice_parse(&choice, NULL, text, NULL) || choice.from_ns < choice.to_ns);
	g_assert_true(!setting_parse_time(text, &value) || value >= 0);
	g_assert_true(!setting_parse_size(text, &value) || value >= 0);
	g_assert_cmpint(setting_parse_choice(text, SETTING_SENSORS), <, 3);
}

void test_settings(const GPtrArray *files)
{
	const GString *first = file_at(files, 0);

	if (files->len > 1)
		diff_check(files);
	else if (first->str[0] == '[')
		names_check(first);
	else
		value_check(first->str);
}
