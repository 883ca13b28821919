/* The names of kernels. */
#include <stdbool.h>
#include <string.h>

#include "symbols/demangle.h"

#include "render/words.h"

#define TEMPLATE_LIMIT 28

char *words_demangled(const char *kernel_name)
{
	return demangle(kernel_name) ?: g_strdup(kernel_name);
}

/* The bracket that closes the one at `open`, or the end of the text. In parentheses, an angle
 * bracket may be a comparison. */
static const char *closing(const char *open)
{
	int round = 0, others = 0;

	for (; *open; open++) {
		round += (*open == '(') - (*open == ')');
		if (!round)
			others += !!strchr("<{", *open) - !!strchr(">}", *open);
		if (!round && !others)
			break;
	}
	return open;
}

/* Drops casts such as "(ggml_type)2", and spaces. */
static void append_template(GString *name, const char *open, const char *close)
{
	size_t start = name->len;

	for (const char *at = open; at < close; at++) {
		if (*at == '(')
			at = closing(at);
		else if (*at != ' ' || (g_ascii_isalpha(at[-1]) && g_ascii_isalpha(at[1])))
			g_string_append_c(name, *at);
	}
	if (name->len - start > TEMPLATE_LIMIT)
		g_string_append(g_string_truncate(name, start), "<...");
	g_string_append_c(name, '>');
}

/* The demangler refuses names over 1024 characters, as CUTLASS's are. They open with their
 * namespaces and their own name, each after its length. */
static char *leading_name(const char *mangled)
{
	const char *at = mangled + 2 + (mangled[2] == 'N'), *name = NULL;
	size_t length = 0;

	while (g_ascii_isdigit(*at)) {
		length = strtoul(at, (char **)&name, 10);
		length = strnlen(name, length);
		at = name + length;
	}
	return name ? g_strdup_printf("%.*s%s", (int)length, name, *at == 'I' ? "<...>" : "")
		    : g_strdup(mangled);
}

/* Outside brackets it has only what types and names are made of, and it ends in parameters. */
static bool is_signature(const char *text)
{
	if (!(g_ascii_isalpha(*text) || *text == '_' || *text == '(' ||
	      g_str_has_prefix(text, "<unnamed>::")) ||
	    !g_str_has_suffix(text, ")"))
		return false;
	for (const char *at = text; *at; at += !!*at) {
		if (strchr("<({", *at))
			at = closing(at);
		else if (!g_ascii_isalnum(*at) && !strchr("_:$ *&", *at))
			return false;
	}
	return true;
}

char *words_short_name(const char *kernel_name)
{
	g_autofree char *whole = words_demangled(kernel_name);

	if (g_str_has_prefix(whole, "_Z"))
		return leading_name(whole);

	GString *name = g_string_new(NULL);

	/* What is no C++ function is left as it is. */
	for (const char *at = is_signature(whole) ? whole : ""; *at; at++) {
		if (*at == '<' || *at == '(' || *at == '{') {
			const char *close = closing(at);

			if (*at == '<')
				append_template(name, at, close);
			if (!*close)
				break;
			at = close;
		} else if (*at == ' ' || *at == ':') {
			g_string_truncate(name, 0);
		} else {
			g_string_append_c(name, *at);
		}
	}
	if (!name->len)
		g_string_append(name, whole);
	return g_string_free(name, FALSE);
}

const char *words_recall(struct words_memo *memo, const char *kernel_name)
{
	if (!memo->made)
		memo->made = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

	char *words = g_hash_table_lookup(memo->made, kernel_name);

	if (!words) {
		words = memo->make(kernel_name);
		g_hash_table_insert(memo->made, g_strdup(kernel_name), words);
	}
	return words;
}
