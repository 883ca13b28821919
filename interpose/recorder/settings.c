#include "recorder/settings.h"

#include <stdlib.h>

#include "gputap/settings.h"
#include "recorder/session.h"

#define DEFAULT_MARK_BUDGET (0.002 * SETTING_WHOLE_SHARE)

static void setting_refuse(const char *name, const char *text, const char *wanted)
{
	session_complain_of(name, "%s=%s is not %s; using the default", name, text, wanted);
}

static int64_t setting_quantity(const char *name, bool (*parse)(const char *, int64_t *),
				const char *hint, int64_t fallback)
{
	const char *text = getenv(name);
	int64_t value;

	if (!text || !*text)
		return fallback;
	if (parse(text, &value))
		return value;
	setting_refuse(name, text, hint);
	return fallback;
}

int setting_choice(const char *name, const char *choices)
{
	const char *text = getenv(name);
	int index = text && *text ? setting_parse_choice(text, choices) : 0;

	if (index >= 0)
		return index;
	setting_refuse(name, text, choices);
	return 0;
}

struct settings settings_read(void)
{
	/* Only checked: the log's clock reads it itself. */
	setting_choice("GPUTAP_CLOCK", "default or monotonic");
	return (struct settings){
		.delay_ns =
			setting_quantity("GPUTAP_DELAY", setting_parse_time, SETTING_TIME_HINT, 0),
		.duration_ns = setting_quantity("GPUTAP_DURATION", setting_parse_time,
						SETTING_TIME_HINT, 0),
		.most_bytes = setting_quantity("GPUTAP_MAX_SIZE", setting_parse_size,
					       SETTING_SIZE_HINT, 0),
		.sites = setting_choice("GPUTAP_SITES", SETTING_SITES),
		.mark_budget = setting_quantity("GPUTAP_MARK_BUDGET", setting_parse_share,
						SETTING_SHARE_HINT, DEFAULT_MARK_BUDGET) /
			       SETTING_WHOLE_SHARE,
		.mark_all = setting_choice("GPUTAP_DETAIL", SETTING_DETAIL),
	};
}
