#include "requests/requests.h"

#include "analysis/metric.h"

struct requests {
	GArray *list;
	uint64_t dropped;
	uint64_t prompts, sequences; /* in all */
	bool blurred;		     /* there may have been more or fewer sequences */
};

static void *requests_new(G_GNUC_UNUSED struct engine *engine)
{
	struct requests *requests = g_new0(struct requests, 1);

	requests->list = g_array_new(FALSE, TRUE, sizeof(struct request));
	return requests;
}

static void requests_free(void *state)
{
	g_array_unref(((struct requests *)state)->list);
	g_free(state);
}

static struct request *latest(const struct requests *requests)
{
	GArray *list = requests->list;

	return list->len ? &g_array_index(list, struct request, list->len - 1) : NULL;
}

static struct request *request_begin(struct requests *requests, const struct window *window)
{
	if (requests->list->len == REQUEST_LIMIT) {
		g_array_remove_range(requests->list, 0, REQUEST_LIMIT / 2);
		requests->dropped += REQUEST_LIMIT / 2;
	}
	g_array_set_size(requests->list, requests->list->len + 1);
	*latest(requests) = (struct request){
		.start_ns = window->start_ns,
		.headless = !window->opens_prompt,
	};
	return latest(requests);
}

/* The request before the latest one turns out to be still running. */
static struct request *request_join(struct requests *requests)
{
	struct request *late = latest(requests), *early = late - 1;

	early->end_ns = late->end_ns;
	early->decode_ns += late->decode_ns;
	early->prompt_tokens += late->prompt_tokens;
	early->decode_tokens += late->decode_tokens;
	early->decode_steps += late->decode_steps;
	early->mixed_tokens += late->mixed_tokens;
	early->prompts += late->prompts;
	early->sequences += late->sequences;
	early->live = MAX(early->live, 1) + late->live;
	early->most_batch = MAX(early->most_batch, late->most_batch);
	early->uncounted |= late->uncounted;
	early->speculative |= late->speculative;
	early->overlapped = true;
	g_array_set_size(requests->list, requests->list->len - 1);
	return early;
}

static void add_decode(struct requests *requests, const struct window *window)
{
	struct request *request = latest(requests);
	uint32_t batch = window_batch(window);

	/* Sequences beyond those that its prompts began are taken for earlier requests'. */
	if (!request->decode_steps && !request->overlapped && !request->headless)
		while (batch > MAX(request->live, 1) && requests->list->len > 1)
			request = request_join(requests);
	else
		request->overlapped |= request->decode_steps && batch > request->live;
	request->live = batch;
	request->most_batch = MAX(request->most_batch, batch);
	request->decode_steps++;
	request->decode_tokens += window->tokens;
	request->decode_ns += window->end_ns - window->start_ns;
	request->speculative |= window->speculative;
}

static void requests_add(void *state, struct step *step)
{
	struct requests *requests = state;
	const struct window *window = step->window;
	struct request *request = latest(requests);

	if (!window_is_step(window) || window->warmup ||
	    (!request && window->phase == PHASE_UNKNOWN))
		return;
	if (!request || (window->opens_prompt && window->phase == PHASE_PREFILL))
		request = request_begin(requests, window);
	request->prompts += window->opens_prompt;
	requests->prompts += window->opens_prompt;
	request->uncounted |=
		!window->tokens || window->phase == PHASE_UNKNOWN || window->opening_doubted;
	if (window->phase == PHASE_PREFILL) {
		request->prompt_tokens += window->tokens;
		request->sequences += window->outputs;
		request->live += window->outputs;
		request->ttft_ns = request->ttft_ns ? request->ttft_ns : step->ttft_ns;
		requests->sequences += window->outputs;
	} else if (window->phase == PHASE_MIXED) {
		request->live = window_batch(window);
		request->mixed_tokens += window->tokens;
		request->overlapped = true;
	} else if (window->phase == PHASE_DECODE) {
		add_decode(requests, window);
	}
	request = latest(requests);
	request->end_ns = window->end_ns;
	requests->blurred |= request->overlapped || request->uncounted || request->headless;
}

const GArray *requests_of(const struct engine *engine, uint64_t *dropped)
{
	const struct requests *requests = engine->state[ANALYSIS_REQUESTS];

	*dropped = requests->dropped;
	return requests->list;
}

static void add_metrics(GArray *metrics, G_GNUC_UNUSED const struct run *run,
			const GPtrArray *engines)
{
	struct figure count = figure_of(0, BASIS_INFERRED);
	double least = 0;

	for (size_t i = 0; i < engines->len; i++) {
		const struct engine *engine = engines->pdata[i];
		const struct requests *requests = engine->state[ANALYSIS_REQUESTS];

		least += requests->prompts ? requests->prompts : requests->list->len;
		count.value += MAX(requests->sequences, requests->prompts);
		if (requests->blurred || engine->totals[PHASE_UNKNOWN].steps)
			count = figure_unknown("requests overlap, or not all their steps are known",
					       BASIS_INFERRED);
	}
	if (count.reason)
		count.low = least;
	metrics_add(metrics, "requests", "count", UNIT_COUNT, count);
}

const struct analysis requests_analysis = {
	.engine_new = requests_new,
	.engine_add = requests_add,
	.engine_free = requests_free,
	.add_metrics = add_metrics,
};
