#include "steps/warmup.h"

/* Engines warm up with a handful of tokens, and never cut prompts so small. */
#define WARMUP_MAX_TOKENS 16
#define LADDER_RUNG 8
#define LADDER_MIN_RUNGS 4
#define START_UP_STEPS 8
#define START_UP_PAUSE_NS 2000000000

/* Only on positive evidence: the first pass is tiny and its state is wiped, or it is of the largest
 * such size and never read. */
static bool is_trial_pass(const struct history *history, const struct neighbours *near)
{
	uint32_t tokens = count_at(near, 0)->tokens;

	if (history->steps || !history->loaded || !tokens || tokens > WARMUP_MAX_TOKENS)
		return false;
	if (pass_at(near, 0)->reset_after)
		return near->count < 3 ||
		       !(pass_at(near, 1)->reset_after && pass_at(near, 2)->reset_after);
	if (pass_at(near, 0)->has_output || count_at(near, 0)->sampled ||
	    tokens < WARMUP_MAX_TOKENS || near->count < 2)
		return false;
	/* The first chunk of a prompt would have a twin, or be followed by the whole remainder. */
	for (size_t i = 1; i < near->count; i++)
		if (count_at(near, i)->tokens > tokens)
			return true;
	for (size_t i = 1; i < near->count; i++)
		if (!pass_at(near, i)->has_output)
			return false;
	return true;
}

/* The first of the steps that try a model on batch after batch, each a little smaller, as engines
 * do before they capture graphs; or near->count. */
static size_t find_ladder(const struct neighbours *near)
{
	for (size_t i = 0, rungs = 0; i + 1 < near->count; i++) {
		const struct count *count = count_at(near, i), *next = count_at(near, i + 1);
		bool rung = next->tokens && count->outputs < count->tokens &&
			    count->tokens % LADDER_RUNG == 0 &&
			    (count->tokens == next->tokens + LADDER_RUNG ||
			     count->tokens == next->tokens + 2 * LADDER_RUNG);

		rungs = rung ? rungs + 1 : 0;
		if (rungs == LADDER_MIN_RUNGS)
			return i + 1 - rungs;
	}
	return near->count;
}

static bool is_followed_by_pause(const struct neighbours *near, size_t index)
{
	const struct pass *pass = pass_at(near, index);

	return index + 1 < near->count &&
	       pass_op(pass_at(near, index + 1), pass_at(near, index + 1)->begin)->call_begin_ns -
			       pass_op(pass, pass->result)->end_ns >
		       START_UP_PAUSE_NS;
}

/* Start-up takes in what comes before a ladder, the ladder down to its foot, and the few trials
 * from there to a long pause. */
static bool is_starting_up(struct history *history, const struct neighbours *near)
{
	uint32_t tokens = count_at(near, 0)->tokens;
	size_t ahead = 0;

	if (history->start_up == START_UP_NONE && history->steps < START_UP_STEPS &&
	    !history->any_decode && find_ladder(near) < MIN(near->count, START_UP_STEPS))
		history->start_up = START_UP_BEFORE;
	if (history->start_up == START_UP_NONE || history->start_up == START_UP_OVER)
		return false;
	if (find_ladder(near) == 0)
		history->start_up = START_UP_LADDER;
	else if (history->start_up == START_UP_LADDER &&
		 (history->rung == 1 || tokens > history->rung))
		history->start_up = START_UP_AFTER;
	history->rung = tokens ? tokens : history->rung;
	if (history->start_up != START_UP_AFTER)
		return true;
	while (ahead < MIN(near->count, START_UP_STEPS) && !is_followed_by_pause(near, ahead))
		ahead++;

	bool trial = ahead < MIN(near->count, START_UP_STEPS);

	if (!trial || !ahead)
		history->start_up = START_UP_OVER;
	return trial;
}

bool warmup_judge(struct history *history, const struct neighbours *near)
{
	return is_starting_up(history, near) || is_trial_pass(history, near);
}
