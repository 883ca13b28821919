#include "render/words.h"

#include <stdbool.h>
#include <string.h>

#include "text/digits.h"

static char *put_scaled(char *at, double value, const char *unit, int least_power)
{
	static const char *const prefixes[] = {" n", " u", " m", " ", " k", " M", " G", " T", " P"};
	int power = 0, most_power = least_power ? 0 : 5;

	for (; value && fabs(value) < 0.9995 && power > least_power; power--)
		value *= 1000;
	for (; fabs(value) >= 999.5 && power < most_power; power++)
		value /= 1000;

	bool whole = !value || power == least_power;
	int decimals = whole || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;

	return stpcpy(stpcpy(digits_fixed(at, value, decimals), prefixes[power + 3]), unit);
}

static char *put_quantity(char *at, double value, enum unit unit)
{
	if (!isfinite(value))
		return stpcpy(at, "-");
	switch (unit) {
	case UNIT_SECONDS:
		return put_scaled(at, value, "s", -3);
	case UNIT_JOULES:
		return put_scaled(at, value, "J", -3);
	case UNIT_WATTS:
		return put_scaled(at, value, "W", -3);
	case UNIT_HERTZ:
		return put_scaled(at, value, "Hz", 0);
	case UNIT_CELSIUS:
		return stpcpy(digits_fixed(at, value, 0), " C");
	case UNIT_BYTES:
		return put_scaled(at, value, "B", 0);
	case UNIT_BYTES_PER_S:
		return put_scaled(at, value, "B/s", 0);
	case UNIT_RATIO:
		return stpcpy(digits_fixed(at, value * 100, 1), "%");
	case UNIT_TOKENS_PER_S:
		return digits_fixed(at, value, value < 10 ? 2 : value < 1000);
	default:
		return digits_fixed(at, value, 0);
	}
}

GString *words_append_quantity(GString *text, double value, enum unit unit)
{
	char room[DIGITS_BYTES + sizeof(" GB/s")];

	return g_string_append_len(text, room, put_quantity(room, value, unit) - room);
}

void words_append_if_known(GString *text, const char *before, double value, enum unit unit,
			   const char *after)
{
	if (!isnan(value))
		g_string_append(words_append_quantity(g_string_append(text, before), value, unit),
				after);
}

char *words_quantity(double value, enum unit unit)
{
	return g_string_free(words_append_quantity(g_string_new(NULL), value, unit), FALSE);
}

char *words_range(const struct figure *figure, enum unit unit)
{
	g_autofree char *low = words_quantity(figure->low, unit);
	g_autofree char *high = words_quantity(figure->high, unit);

	if (isnan(figure->low))
		return isnan(figure->high) ? NULL : g_strconcat("at most ", high, NULL);
	return isnan(figure->high) ? g_strconcat("at least ", low, NULL)
				   : g_strconcat(low, " to ", high, NULL);
}

static bool is_line_break(gunichar character)
{
	return g_unichar_break_type(character) == G_UNICODE_BREAK_MANDATORY;
}

GString *words_append_printable(GString *result, const char *text)
{
	const char *plain_end = text;

	while (*plain_end >= ' ' && *plain_end <= '~')
		plain_end++;
	g_string_append_len(result, text, plain_end - text);
	if (!*plain_end)
		return result;

	g_autofree char *valid = g_utf8_make_valid(plain_end, -1);

	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (g_unichar_isprint(character) && !is_line_break(character))
			g_string_append_unichar(result, character);
		else
			g_string_append_printf(result, "\\u{%x}", character);
	}
	return result;
}

char *words_printable(const char *text)
{
	return g_string_free(words_append_printable(g_string_new(NULL), text), FALSE);
}

char *words_cut(const char *text, size_t characters)
{
	char *valid = g_utf8_make_valid(text, -1);

	if ((size_t)g_utf8_strlen(valid, -1) > characters)
		memcpy(g_utf8_offset_to_pointer(valid, characters - 3), "...", sizeof("..."));
	return valid;
}
