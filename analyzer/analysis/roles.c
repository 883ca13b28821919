#include "analysis/roles.h"

#include <string.h>

#include "error.h"
#include "kernel-names.h"

static const char *const role_names[ROLE_COUNT] = {"experts", "collective"};

struct roles {
	GPtrArray *patterns[ROLE_COUNT];
};

static void add_group(GPtrArray *patterns, GKeyFile *file, const char *group)
{
	g_auto(GStrv) keys = g_key_file_get_keys(file, group, NULL, NULL);

	for (char **key = keys; *key; key++) {
		g_autofree char *value = g_key_file_get_value(file, group, *key, NULL);
		char *comment = strstr(value, " #");

		if (comment)
			*comment = '\0';

		g_auto(GStrv) list = g_strsplit(g_strdelimit(value, "\"'", ' '), ";", -1);

		for (char **pattern = list; *pattern; pattern++)
			if (*g_strstrip(*pattern))
				g_ptr_array_add(patterns, g_pattern_spec_new(*pattern));
	}
}

static bool add_text(struct roles *roles, const char *text, GError **error)
{
	g_autoptr(GKeyFile) file = g_key_file_new();

	if (!g_key_file_load_from_data(file, text, -1, G_KEY_FILE_NONE, error))
		return false;

	g_auto(GStrv) groups = g_key_file_get_groups(file, NULL);

	for (char **group = groups; *group; group++) {
		int role = 0;

		while (role < ROLE_COUNT && g_ascii_strcasecmp(*group, role_names[role]) != 0)
			role++;
		if (role == ROLE_COUNT)
			return fail(error, "[%s] is no role; use [experts] or [collective]",
				    *group);
		add_group(roles->patterns[role], file, *group);
	}
	return true;
}

static bool add_file(struct roles *roles, const char *path, GError **error)
{
	g_autofree char *text = NULL;
	size_t length;

	if (!g_file_get_contents(path, &text, &length, error))
		return false;
	if (!g_utf8_validate(text, length, NULL))
		return fail(error, "%s: not UTF-8 text; save it as UTF-8", path);
	g_strdelimit(text, "\r", '\n');
	if (add_text(roles, text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0), error))
		return true;
	g_prefix_error(error, "%s: ", path);
	return false;
}

struct roles *roles_new(const char *path, GError **error)
{
	struct roles *roles = g_new(struct roles, 1);

	for (int role = 0; role < ROLE_COUNT; role++)
		roles->patterns[role] =
			g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
	if (add_text(roles, BUILT_IN_KERNEL_NAMES, error) &&
	    (!path || add_file(roles, path, error)))
		return roles;
	roles_free(roles);
	return NULL;
}

void roles_free(struct roles *roles)
{
	for (int role = 0; role < ROLE_COUNT; role++)
		g_ptr_array_unref(roles->patterns[role]);
	g_free(roles);
}

unsigned roles_of(const struct roles *roles, const char *kernel_name)
{
	g_autofree char *name = g_utf8_make_valid(kernel_name, -1);
	unsigned found = 0;

	for (int role = 0; role < ROLE_COUNT; role++)
		for (size_t i = 0; i < roles->patterns[role]->len; i++)
			if (g_pattern_spec_match_string(roles->patterns[role]->pdata[i], name))
				found |= 1u << role;
	return found;
}
