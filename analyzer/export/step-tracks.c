#include "export/step-tracks.h"

#include "render/held-launch.h"
#include "render/step-rows.h"
#include "render/words.h"

/* Ample for one of our own words, with a number or a suffix. */
#define LABEL_BYTES 64

enum counter {
	COUNTER_STEP_TIME,
	COUNTER_TOKEN_RATE,
	COUNTER_BATCH,
	COUNTER_BANDWIDTH,
	COUNTER_PART, /* plus an enum part */
	COUNTER_COUNT = COUNTER_PART + PART_COUNT,
};

struct step_tracks {
	struct events *events;
	struct stream_tracks *streams;
	struct track phases, steps, waits;

	/* The phase under way */
	enum phase phase;
	int64_t from_ns, to_ns;
	uint64_t windows;
	bool sharp_start, sharp_end;

	/* The second set is for steps with an edge that was not measured. */
	struct count {
		char *name;
		double value; /* as last drawn */
	} counts[2][COUNTER_COUNT];
};

static char *counter_name(enum counter counter, bool estimated, const char *suffix)
{
	static const char *const names[COUNTER_PART] = {"step time (ms)", "tokens/s", "batch size",
							"weight bandwidth (GB/s)"};

	return g_strconcat(
		"\"", counter < COUNTER_PART ? names[counter] : part_name(counter - COUNTER_PART),
		counter < COUNTER_PART ? "" : " (% of step)", estimated ? ", estimated" : "",
		suffix, "\"", NULL);
}

struct step_tracks *step_tracks_new(struct events *events, struct stream_tracks *streams,
				    size_t index)
{
	struct step_tracks *tracks = g_new0(struct step_tracks, 1);
	g_autofree char *suffix = index ? g_strdup_printf(", engine %zu", index + 1) : g_strdup("");

	tracks->events = events;
	tracks->streams = streams;
	for (int estimated = 0; estimated < 2; estimated++)
		for (int counter = 0; counter < COUNTER_COUNT; counter++)
			tracks->counts[estimated][counter] =
				(struct count){counter_name(counter, estimated, suffix), NAN};
	track_init(&tracks->phases, g_strconcat("phases", suffix, NULL), 3 * index);
	track_init(&tracks->steps, g_strconcat("steps", suffix, NULL), 3 * index + 1);
	track_init(&tracks->waits, g_strconcat("copy wait", suffix, NULL), 3 * index + 2);
	return tracks;
}

static void begin_span(struct step_tracks *tracks, struct track *track, const char *category,
		       const char *text, bool measured, struct export_span span)
{
	char name[2 * LABEL_BYTES], full_category[LABEL_BYTES];

	stpcpy(stpcpy(stpcpy(name, "\""), text), measured ? "\"" : " (estimated)\"");
	stpcpy(stpcpy(full_category, category), measured ? "" : "_estimated");
	event_begin_slice(tracks->events, full_category, name,
			  track_take_row(track, tracks->events, span.from_ns, span.to_ns),
			  span.from_ns, span.to_ns);
}

static void draw_phase(struct step_tracks *tracks)
{
	if (!tracks->windows)
		return;
	begin_span(tracks, &tracks->phases, "phase", phase_name(tracks->phase),
		   tracks->sharp_start && tracks->sharp_end,
		   (struct export_span){tracks->from_ns, tracks->to_ns});
	if (tracks->phase <= PHASE_WARMUP)
		event_put_integer(tracks->events, "steps", tracks->windows);
	event_end(tracks->events);
	tracks->windows = 0;
}

static void follow_phase(struct step_tracks *tracks, const struct window *window)
{
	if (window_account(window) != tracks->phase)
		draw_phase(tracks);
	if (!tracks->windows++) {
		tracks->phase = window_account(window);
		tracks->from_ns = window->start_ns;
		tracks->sharp_start = window->start_sharp;
	}
	tracks->to_ns = window->end_ns;
	tracks->sharp_end = window->end_sharp;
}

static void put_cell(struct events *events, const struct column *column, union cell cell)
{
	if (column->type == CELL_TEXT)
		event_put_text(events, column->key, cell.text);
	else if (column->type == CELL_NUMBER)
		event_put_number(events, column->key, cell.number);
	else
		event_put_integer(events, column->key,
				  column->type == CELL_FLAG ? cell.flag : cell.integer);
}

static void draw_step(struct step_tracks *tracks, const struct step *step)
{
	const struct window *window = step->window;
	g_autofree union cell *cells = step_cells(step);
	char name[LABEL_BYTES + DIGITS_BYTES];

	*digits_integer(stpcpy(stpcpy(name, phase_name(window_account(window))), " "),
			step->index) = '\0';
	begin_span(tracks, &tracks->steps, "step", name, window_is_sharp(window),
		   (struct export_span){window->start_ns, window->end_ns});
	for (size_t i = 0; i < step_column_count; i++)
		if (step_columns[i].key)
			put_cell(tracks->events, &step_columns[i], cells[i]);
	event_end(tracks->events);
}

/* The format has no gaps in a counter, so a value that is not known gets no point. */
static void draw_counters(struct step_tracks *tracks, const struct step *step)
{
	const struct window *window = step->window;
	struct count *counts = tracks->counts[!window_is_sharp(window)];
	double ns = step->split->wall_ns > 0 ? (double)step->split->wall_ns : NAN;
	double values[COUNTER_COUNT] = {
		[COUNTER_STEP_TIME] = ns / 1e6,
		/* How many of a speculative step's tokens were accepted is not known. */
		[COUNTER_TOKEN_RATE] =
			window->tokens && !window->speculative ? window->tokens * 1e9 / ns : NAN,
		[COUNTER_BATCH] = window_batch(window) ? (double)window_batch(window) : NAN,
		[COUNTER_BANDWIDTH] = step->weight_bytes ? step->weight_bytes / ns : NAN,
	};

	for (int part = 0; part < PART_COUNT; part++)
		values[COUNTER_PART + part] = 100.0 * step->split->part_ns[part] / ns;
	for (int i = 0; i < COUNTER_COUNT; i++) {
		if (isnan(values[i]) || values[i] == counts[i].value)
			continue;
		events_add_count(tracks->events, counts[i].name, window->start_ns, values[i]);
		counts[i].value = values[i];
	}
}

static void draw_stall(struct step_tracks *tracks, const struct stall *stall)
{
	static struct words_memo names = {words_short_name, NULL};
	const struct op *copy = &stall->copy;
	const char *held = copy->copy.held ? words_recall(&names, copy->copy.held->name) : NULL;

	begin_span(tracks, &tracks->waits, "copy_wait", work_kind_name(copy),
		   work_is_measured(copy), (struct export_span){stall->from_ns, stall->to_ns});
	event_put_integer(tracks->events, "exposed_ns", stall->exposed_ns);
	event_put_text(tracks->events, "cause", detail_name(stall->cause));
	event_put_text(tracks->events, "held_up", held);
	event_end(tracks->events);
}

static void draw_stalls(struct step_tracks *tracks, const struct step *step)
{
	for (size_t i = 0, first = 0; i < step->statement->stall_count; i++) {
		const struct stall *stall = &step->statement->stalls[i];

		if (!stall->exposed_ns)
			continue;
		draw_stall(tracks, stall);

		const struct op *held = held_launch(step->window, &first, &stall->copy);

		if (held)
			stream_tracks_link(tracks->streams, &stall->copy, held);
	}
}

void step_tracks_add(struct step_tracks *tracks, const struct step *step)
{
	if (step->window->end_ns <= step->window->start_ns && !window_is_step(step->window))
		return;
	follow_phase(tracks, step->window);
	if (window_is_step(step->window)) {
		draw_step(tracks, step);
		draw_counters(tracks, step);
	}
	draw_stalls(tracks, step);
}

void step_tracks_finish(void *data)
{
	struct step_tracks *tracks = data;

	draw_phase(tracks);
	for (int estimated = 0; estimated < 2; estimated++)
		for (int counter = 0; counter < COUNTER_COUNT; counter++)
			g_free(tracks->counts[estimated][counter].name);
	track_clear(&tracks->phases);
	track_clear(&tracks->steps);
	track_clear(&tracks->waits);
	g_free(tracks);
}
