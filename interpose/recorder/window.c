#include "recorder/window.h"

/* For the last marks to be read. */
#define LINGER_NS 250000000

static enum { WINDOW_AHEAD, WINDOW_OPEN, WINDOW_PAST } state;
static int64_t since_ns;

static void window_enter(int next)
{
	bool open = next == WINDOW_OPEN;

	since_ns = clock_read_ns(CLOCK_MONOTONIC);
	shared_store(state, next);
	shared_store(session.taking_sites, open && session.settings.sites != SITES_OFF);
	shared_store(session.marking,
		     open && (session.settings.mark_all || session.settings.mark_budget > 0));
}

void window_start(void)
{
	window_enter(session.settings.delay_ns ? WINDOW_AHEAD : WINDOW_OPEN);
}

static bool gap_put(struct thread *thread, enum gap_cause cause)
{
	return thread_put(thread, (struct record){.type = RECORD_GAP, RECORD_FIELDS_ARE(cause)});
}

bool window_advance(struct thread *thread)
{
	const struct settings *settings = &session.settings;
	int64_t age_ns = clock_read_ns(CLOCK_MONOTONIC) - since_ns;

	if (state == WINDOW_AHEAD && age_ns >= settings->delay_ns && gap_put(thread, GAP_DELAY))
		window_enter(WINDOW_OPEN);
	else if (state == WINDOW_OPEN && settings->duration_ns && age_ns >= settings->duration_ns &&
		 gap_put(thread, GAP_DURATION))
		window_enter(WINDOW_PAST);
	else
		return state == WINDOW_PAST && age_ns >= LINGER_NS;
	return false;
}

bool window_is_open(void)
{
	return shared_load(state) == WINDOW_OPEN;
}

bool window_is_ahead(void)
{
	return shared_load(state) == WINDOW_AHEAD;
}
