#include "analysis/engine.h"

#include "analysis/process.h"

/* Returns the TTFT that the step completes, or 0. */
static int64_t follow_prompt(struct engine *engine, const struct window *step)
{
	int64_t ttft_ns = 0;

	engine->prompts += step->opens_prompt && !step->warmup;
	if (step->opens_prompt)
		engine->prompt_start_ns =
			step->start_sharp && !step->opening_doubted ? step->start_ns : NEVER;
	if (window_account(step) != PHASE_PREFILL)
		engine->prompt_start_ns = NEVER;
	if (!step->has_output)
		return 0;
	if (engine->prompt_start_ns != NEVER && step->end_sharp) {
		ttft_ns = step->end_ns - engine->prompt_start_ns;
		durations_add(&engine->ttft, ttft_ns);
	}
	engine->prompt_start_ns = NEVER;
	return ttft_ns;
}

static void count_step(struct engine *engine, struct step *step)
{
	const struct window *window = step->window;

	step->index = engine->steps++;
	if (!step->index)
		engine->first_ns = window->start_ns;
	engine->last_ns = window->end_ns;
	engine->speculative_steps += window->speculative && !window->warmup;
	step->ttft_ns = follow_prompt(engine, window);
}

static void begin_step(struct engine *engine, struct step *step, const struct window *window,
		       const struct statement *statement)
{
	const struct weighing *weighing = weigher_weigh(&engine->weigher, window);

	*step = (struct step){.engine = engine,
			      .window = window,
			      .split = &statement->split,
			      .statement = statement,
			      .weighing = weighing,
			      .kernels = profile_add(engine->profile, window, weighing)};
	if (window_is_step(window))
		count_step(engine, step);
}

static void take_windows(void *data, const struct window *windows, size_t count)
{
	struct engine *engine = data;
	const struct run_options *options = engine->setup.options;
	struct statement statements[WINDOW_GROUP];
	struct step steps[WINDOW_GROUP];

	weigher_forget(&engine->weigher);
	for (size_t i = 0; i < count; i++)
		begin_step(engine, &steps[i], &windows[i], &statements[i]);
	books_close(&engine->books, windows, count, engine->process->hook_cost_ns, statements);
	for (size_t i = 0; i < count; i++)
		totals_add(&engine->totals[window_account(&windows[i])], &windows[i],
			   &statements[i]);
	for (int id = 0; id < ANALYSIS_COUNT; id++) {
		void (*add)(void *, struct step *) = analyses[id]->engine_add;
		void *state = engine->state[id];

		for (size_t i = 0; add && state && i < count; i++)
			add(state, &steps[i]);
	}
	for (size_t i = 0; options->sink && i < count; i++)
		if (window_is_step(&windows[i]) || options->all_windows)
			options->sink(options->data, &steps[i]);
}

struct engine *engine_new(const struct engine_setup *setup, uint32_t lane)
{
	struct engine *engine = g_new0(struct engine, 1);

	engine->process = setup->process;
	engine->lane = lane;
	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		totals_init(&engine->totals[phase]);
		breakdown_init(&engine->breakdowns[phase]);
	}
	engine->setup = *setup;
	engine->finder = finder_new(setup->timeline, setup->options->skip, take_windows, engine);
	engine->profile = profile_new(setup->kernels, engine->breakdowns);
	books_init(&engine->books);
	engine->devices = g_ptr_array_new();
	weigher_init(&engine->weigher, setup->timeline->memory, engine->devices);
	engine->prompt_start_ns = NEVER;
	engine->ranks = g_ptr_array_new();
	g_ptr_array_add(engine->ranks, engine);
	for (int id = 0; id < ANALYSIS_COUNT; id++)
		if (analyses[id]->engine_new)
			engine->state[id] = analyses[id]->engine_new(engine);
	return engine;
}

void engine_add(struct engine *engine, const struct op *op)
{
	books_add(&engine->books, op);
	finder_add(engine->finder, op);
}

void engine_catch_up(struct engine *engine)
{
	finder_catch_up(engine->finder);
}

void engine_finish(struct engine *engine)
{
	if (!engine->process->is_under_way)
		finder_finish(engine->finder);
	g_clear_pointer(&engine->profile, profile_finish);
	for (int id = 0; id < ANALYSIS_COUNT; id++)
		if (analyses[id]->engine_finish)
			analyses[id]->engine_finish(engine->state[id]);
	g_clear_pointer(&engine->finder, finder_free);
	weigher_clear(&engine->weigher);
}

void engine_free(void *data)
{
	struct engine *engine = data;

	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		totals_clear(&engine->totals[phase]);
		breakdown_clear(&engine->breakdowns[phase]);
	}
	for (int id = 0; id < ANALYSIS_COUNT; id++)
		if (analyses[id]->engine_free)
			analyses[id]->engine_free(engine->state[id]);
	books_clear(&engine->books);
	g_ptr_array_unref(engine->ranks);
	durations_clear(&engine->ttft);
	g_ptr_array_unref(engine->devices);
	g_free(engine);
}
