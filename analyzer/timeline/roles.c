#include "timeline/roles.h"

#include <string.h>

#include "error.h"
#include "kernel-names.h"
#include "read/text-file.h"

#define RANGE_PREFIX "range "

static const char *const role_names[ROLE_COUNT + 1] = {
	"experts", "collective", "spin",   "embedding",	 "norm", "attention",
	"mlp",	   "sampling",	 "matmul", "dequantise", "cast", "repack",
};

/* From LABEL_STEP on. */
static const char *const label_names[LABEL_COUNT] = {
	"step", "prefill", "decode",	"mixed",     "verify", "draft", "sample",
	"emit", "layer",   "embedding", "attention", "mlp",    "norm",	"head",
};

struct pattern {
	GPatternSpec *spec;
	char *core; /* its longest stretch without wildcards, which is far quicker to look for */
};

struct range_rule {
	GRegex *regex;
	enum label_kind kind;
};

struct roles {
	GPtrArray *patterns[ROLE_COUNT];
	GArray *range_rules; /* of two that match, the later one holds */
	/* Most names match none of the built-in rules, which come first, and one search shows it.
	 */
	size_t built_in_count;
	GRegex *any_built_in;
};

const char *role_name(enum role role)
{
	return role_names[role];
}

static struct pattern *pattern_new(const char *text)
{
	struct pattern *pattern = g_new(struct pattern, 1);
	const char *core = text;

	for (const char *at = text; *at; at++)
		if (strcspn(at, "*?") > strcspn(core, "*?"))
			core = at;
	*pattern = (struct pattern){g_pattern_spec_new(text), g_strndup(core, strcspn(core, "*?"))};
	return pattern;
}

static void pattern_free(void *data)
{
	struct pattern *pattern = data;

	g_pattern_spec_free(pattern->spec);
	g_free(pattern->core);
	g_free(pattern);
}

static bool pattern_matches(const struct pattern *pattern, const char *name)
{
	return strstr(name, pattern->core) && g_pattern_spec_match_string(pattern->spec, name);
}

static void add_patterns(GPtrArray *patterns, char *value)
{
	g_auto(GStrv) list = g_strsplit(g_strdelimit(value, "\"'", ' '), ";", -1);

	for (char **pattern = list; *pattern; pattern++)
		if (*g_strstrip(*pattern))
			g_ptr_array_add(patterns, pattern_new(*pattern));
}

static bool add_range_rule(struct roles *roles, enum label_kind kind, char *value, GError **error)
{
	size_t length = strlen(g_strstrip(value));

	if (length > 1 && strchr("\"'", *value) && value[length - 1] == *value) {
		value[length - 1] = '\0';
		value++;
	}
	if (!*value)
		return true;

	struct range_rule rule = {g_regex_new(value, G_REGEX_CASELESS, 0, error), kind};

	if (rule.regex)
		g_array_append_val(roles->range_rules, rule);
	return rule.regex;
}

static int name_index(const char *const *names, const char *name)
{
	for (int i = 0; names[i]; i++)
		if (g_ascii_strcasecmp(name, names[i]) == 0)
			return i;
	return -1;
}

static bool add_group(struct roles *roles, GKeyFile *file, const char *group, GError **error)
{
	bool is_range = g_ascii_strncasecmp(group, RANGE_PREFIX, strlen(RANGE_PREFIX)) == 0;
	const char *const *names = is_range ? label_names : role_names;
	int index = name_index(names, group + (is_range ? strlen(RANGE_PREFIX) : 0));
	g_auto(GStrv) keys = g_key_file_get_keys(file, group, NULL, NULL);

	if (index < 0) {
		g_autofree char *known = g_strjoinv(", ", (char **)names);

		return fail(error, "[%s] is no role; use %sone of: %s", group,
			    is_range ? RANGE_PREFIX "and " : "", known);
	}
	for (char **key = keys; *key; key++) {
		g_autofree char *value = g_key_file_get_value(file, group, *key, NULL);
		char *comment = strstr(value, " #");

		if (comment)
			*comment = '\0';
		if (!is_range)
			add_patterns(roles->patterns[index], value);
		else if (!add_range_rule(roles, LABEL_STEP + index, value, error))
			return false;
	}
	return true;
}

static bool add_text(struct roles *roles, const char *text, GError **error)
{
	g_autoptr(GKeyFile) file = g_key_file_new();

	if (!g_key_file_load_from_data(file, text, -1, G_KEY_FILE_NONE, error))
		return false;

	g_auto(GStrv) groups = g_key_file_get_groups(file, NULL);

	for (char **group = groups; *group; group++)
		if (!add_group(roles, file, *group, error))
			return false;
	return true;
}

static bool add_file(struct roles *roles, const char *path, GError **error)
{
	g_autofree char *text = text_file_read(path, error);

	if (!text)
		return false;
	if (add_text(roles, g_strdelimit(text, "\r", '\n'), error))
		return true;
	g_prefix_error(error, "%s: ", path);
	return false;
}

static bool add_built_in(struct roles *roles, GError **error)
{
	g_autoptr(GString) any = g_string_new(NULL);

	if (!add_text(roles, BUILT_IN_KERNEL_NAMES, error))
		return false;
	roles->built_in_count = roles->range_rules->len;
	for (size_t i = 0; i < roles->built_in_count; i++)
		g_string_append_printf(
			any, "%s%s", i ? "|" : "",
			g_regex_get_pattern(
				g_array_index(roles->range_rules, struct range_rule, i).regex));
	roles->any_built_in = g_regex_new(
		any->str, G_REGEX_CASELESS | G_REGEX_DUPNAMES | G_REGEX_OPTIMIZE, 0, error);
	return roles->any_built_in;
}

struct roles *roles_new(const char *path, GError **error)
{
	struct roles *roles = g_new0(struct roles, 1);

	for (int role = 0; role < ROLE_COUNT; role++)
		roles->patterns[role] = g_ptr_array_new_with_free_func(pattern_free);
	roles->range_rules = g_array_new(FALSE, FALSE, sizeof(struct range_rule));
	if (add_built_in(roles, error) && (!path || add_file(roles, path, error)))
		return roles;
	roles_free(roles);
	return NULL;
}

void roles_free(struct roles *roles)
{
	for (int role = 0; role < ROLE_COUNT; role++)
		g_ptr_array_unref(roles->patterns[role]);
	for (size_t i = 0; i < roles->range_rules->len; i++)
		g_regex_unref(g_array_index(roles->range_rules, struct range_rule, i).regex);
	g_array_unref(roles->range_rules);
	g_clear_pointer(&roles->any_built_in, g_regex_unref);
	g_free(roles);
}

unsigned roles_of(const struct roles *roles, const char *kernel_name)
{
	g_autofree char *name = g_utf8_make_valid(kernel_name, -1);
	unsigned found = 0;

	for (int role = 0; role < ROLE_COUNT; role++)
		for (size_t i = 0; i < roles->patterns[role]->len; i++)
			if (pattern_matches(roles->patterns[role]->pdata[i], name))
				found |= 1u << role;
	return found;
}

static uint32_t captured_count(const GMatchInfo *match, const char *name)
{
	g_autofree char *digits = match ? g_match_info_fetch_named(match, name) : NULL;
	uint64_t count;

	return digits && g_ascii_string_to_unsigned(digits, 10, 0, LABEL_UNSAID, &count, NULL)
		       ? count
		       : LABEL_UNSAID;
}

static struct label label_of(enum label_kind kind, const GMatchInfo *match)
{
	return (struct label){
		.kind = kind,
		.prompts = captured_count(match, "prompts"),
		.prompt_tokens = captured_count(match, "prompt_tokens"),
		.generating = captured_count(match, "generating"),
		.generating_tokens = captured_count(match, "generating_tokens"),
	};
}

struct label roles_label(const struct roles *roles, const char *range_name)
{
	g_autofree char *name = g_utf8_make_valid(range_name, -1);

	for (size_t i = roles->range_rules->len; i-- > 0;) {
		struct range_rule rule = g_array_index(roles->range_rules, struct range_rule, i);
		g_autoptr(GMatchInfo) match = NULL;

		if (i + 1 == roles->built_in_count &&
		    !g_regex_match(roles->any_built_in, name, 0, NULL))
			break;
		if (g_regex_match(rule.regex, name, 0, &match))
			return label_of(rule.kind, match);
	}
	return label_of(LABEL_NONE, NULL);
}
