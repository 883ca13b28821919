/* A lane's time is tiled by windows: its steps, and what lies between them. */
#pragma once

#include <stddef.h>

#include "timeline/op.h"

enum phase {
	PHASE_PREFILL,
	PHASE_DECODE,
	PHASE_MIXED,
	PHASE_UNKNOWN,
	/* Windows that count in no metric of a phase */
	PHASE_WARMUP, /* never a window's own phase; see window_account() */
	PHASE_LOAD,
	PHASE_BETWEEN, /* between requests, and work that is no forward pass */
	PHASE_COUNT,
};

/* Why a step's phase is unknown. */
enum doubt {
	DOUBT_NONE,
	DOUBT_LOSS,
	DOUBT_TOKENS,
	DOUBT_NO_MODEL,
	DOUBT_UNREAD,
	DOUBT_ALL_ROWS,
	DOUBT_OUTPUTS,
	DOUBT_LAYERS,
};

struct window {
	enum phase phase;
	enum doubt doubt;
	bool warmup;
	uint32_t tokens;    /* 0 if not known, which a step of any phase may be */
	uint32_t outputs;   /* rows that were sampled or read back; 0 if none or not known */
	uint32_t sequences; /* that have tokens in the pass; 0 if not known */
	bool opens_prompt, has_output;
	bool opening_doubted; /* the pass before it may have been an earlier chunk of its prompt */
	/* A decode step that verifies drafts, with the passes that drafted them. Its tokens are
	 * those that enter the pass; how many were accepted is not known. */
	bool speculative;
	bool declared; /* a label gave its phase */
	int64_t start_ns, end_ns;
	/* Whether an edge is known closely. If not, it is the latest that it can have been. */
	bool start_sharp, end_sharp;
	const struct op *ops; /* every op is in one window */
	size_t op_count;
	/* A step's forward pass, with its head, ends before this op. Sampling and the read-back
	 * follow. */
	size_t sampling;
};

/* The code that one short step passes through outgrows the processor's instruction caches. So each
 * stage takes up to this many passes or windows before the next stage has its turn. */
#define WINDOW_GROUP 64

/* The windows and their ops live until the sink returns. */
typedef void window_sink(void *data, const struct window *windows, size_t count);

static inline bool window_is_step(const struct window *window)
{
	return window->phase <= PHASE_UNKNOWN;
}

/* Both its edges were measured. */
static inline bool window_is_sharp(const struct window *window)
{
	return window->start_sharp && window->end_sharp;
}

/* The phase whose totals the window goes into. */
static inline enum phase window_account(const struct window *window)
{
	return window->warmup ? PHASE_WARMUP : window->phase;
}

static inline const char *phase_name(enum phase phase)
{
	static const char *const names[PHASE_COUNT] = {
		"prefill", "decode", "mixed", "unknown", "warmup", "load", "between",
	};

	return names[phase];
}

/* NULL for DOUBT_NONE. */
static inline const char *doubt_reason(enum doubt doubt)
{
	static const char *const reasons[] = {
		[DOUBT_LOSS] = "records were lost",
		[DOUBT_TOKENS] = "nothing shows its tokens",
		[DOUBT_NO_MODEL] = "nothing shows that it runs a language model",
		[DOUBT_UNREAD] = "its result was not read back",
		[DOUBT_ALL_ROWS] = "all its rows were read back, as in scoring or verifying",
		[DOUBT_OUTPUTS] = "nothing shows how many of its rows were sampled",
		[DOUBT_LAYERS] = "it has more or fewer layers than the passes around it",
	};

	return reasons[doubt];
}
