#include "bandwidth/bandwidth.h"

#include "bandwidth/experts.h"
#include "timeline/graph.h"

#define AGREEMENT 0.02

static void *bandwidth_new(struct engine *engine)
{
	struct bandwidth *bandwidth = g_new0(struct bandwidth, 1);
	const struct run_options *options = engine->setup.options;

	bandwidth->options = options;
	bandwidth->engine = engine;
	bandwidth->cache = options->model.cache;
	if (!options->model.dense_bytes)
		bandwidth->cache.unknown = "the model's shape is not known; give --model";
	if (options->cache_element_bytes)
		bandwidth->cache.element_bytes = options->cache_element_bytes;
	bandwidth->decode.least_bytes = bandwidth->decode.coverage = NAN;
	sequences_init(&bandwidth->sequences);
	return bandwidth;
}

static void bandwidth_free(void *state)
{
	sequences_clear(&((struct bandwidth *)state)->sequences);
	g_free(state);
}

bool model_fits(struct figure declared, struct figure traced)
{
	return declared.low <= traced.high * (1 + AGREEMENT) &&
	       declared.high >= traced.low * (1 - AGREEMENT);
}

static struct figure declared_bytes(const struct run_options *options, const struct window *step)
{
	const struct model *model = &options->model;
	struct figure bytes = amount_of(model->dense_bytes, BASIS_DECLARED);

	if (!model->dense_bytes)
		return amount_unknown("no --model was given");
	if (model->expert_bytes)
		amount_add(&bytes, figure_scaled(experts_share(model->experts, model->experts_used,
							       step->tokens),
						 model->expert_bytes));
	if (step->speculative)
		return amount_between(bytes.low, INFINITY,
				      "a speculative step reads a draft model too");
	return bytes;
}

static void note_device(struct engine *engine, const struct op *op)
{
	struct device *device = op_context(op, &engine->setup.timeline->catalog)->device;

	if (!g_ptr_array_find(engine->devices, device, NULL))
		g_ptr_array_add(engine->devices, device);
}

static void add_copy(struct link_traffic *link, const struct op *op)
{
	if (op->kind != OP_UPLOAD && op->kind != OP_READ_BACK)
		return;
	*(op->kind == OP_UPLOAD ? &link->upload_bytes : &link->read_back_bytes) += op->copy.bytes;
	link->inexact |= op->flags & OP_INEXACT;
}

/* Where no weights show, the devices are those that the kernels ran on. */
static void add_ops(struct bandwidth *bandwidth, const struct step *step, struct link_traffic *link)
{
	const struct window *window = step->window;
	bool has_weights = step->weighing->pointed_bytes;
	uint32_t stream = UINT32_MAX;

	for (const struct op *op = window->ops; op < window->ops + window->op_count; op++) {
		size_t count;

		if (!has_weights && op->stream != stream && op_launches(op)) {
			stream = op->stream;
			note_device(bandwidth->engine, op);
		}
		if (op->kind == OP_KERNEL)
			continue;
		if (op->kind != OP_GRAPH)
			add_copy(link, op);
		else if (op->graph &&
			 (op->graph->uploads || op->graph->read_backs || op->graph->large_copies))
			for (const struct op *node = op_parts(op, &count); count--; node++)
				add_copy(link, node);
	}
}

static struct figure cache_of_step(const struct bandwidth *bandwidth, const struct window *step,
				   struct figure context)
{
	if (bandwidth->cache.unknown)
		return amount_unknown(bandwidth->cache.unknown);
	if (!bandwidth->options->context_tokens)
		return sequences_cache_bytes(&bandwidth->sequences, &bandwidth->cache);
	if (!window_batch(step))
		return amount_unknown("nothing shows the sequences of some steps");
	return figure_scaled(cache_bytes(&bandwidth->cache, context), window_batch(step));
}

static void add_decode(struct bandwidth *bandwidth, const struct step *step, struct figure declared,
		       struct figure context)
{
	struct traffic *traffic = &bandwidth->decode;
	const struct weighing *weighing = step->weighing;

	traffic->steps++;
	amount_add(&traffic->traced, weighing->bytes);
	amount_add(&traffic->declared, declared);
	if (!isnan(context.value)) {
		traffic->counted_steps++;
		amount_add(&traffic->context, context);
		amount_add(&traffic->cache, cache_of_step(bandwidth, step->window, context));
	}
	traffic->least_bytes = fmin(traffic->least_bytes, weighing->bytes.value);
	traffic->most_bytes = fmax(traffic->most_bytes, weighing->bytes.value);
	if (weighing->pointed_bytes)
		traffic->coverage = fmin(traffic->coverage, weighing->coverage);
}

/* Whether the model is spread over ranks shows only later, so its files size no step that may be a
 * rank's. */
static double bytes_of_step(const struct bandwidth *bandwidth, const struct step *step,
			    struct figure declared)
{
	struct figure traced = step->weighing->bytes;

	if (bandwidth->options->weight_bytes && step->window->phase == PHASE_DECODE &&
	    !bandwidth->has_collectives)
		return bandwidth->options->weight_bytes;
	return isnan(traced.value) && !bandwidth->has_collectives && model_fits(declared, traced)
		       ? declared.value
		       : traced.value;
}

static void bandwidth_add(void *state, struct step *step)
{
	struct bandwidth *bandwidth = state;
	const struct window *window = step->window;
	enum phase phase = window_account(window);

	sequences_add(&bandwidth->sequences, window);
	if (!window_is_step(window))
		return;

	uint64_t given = window->phase == PHASE_DECODE ? bandwidth->options->context_tokens : 0;
	struct figure declared = declared_bytes(bandwidth->options, window);
	struct figure context = given ? amount_of(given, BASIS_DECLARED)
				      : sequences_context(&bandwidth->sequences, window);

	bandwidth->has_collectives |= step->kernels.with_role[ROLE_COLLECTIVE] > 0;
	bandwidth->pointed_bytes = fmax(bandwidth->pointed_bytes, step->weighing->pointed_bytes);
	add_ops(bandwidth, step,
		phase < PHASE_UNKNOWN ? &bandwidth->links[phase] : &(struct link_traffic){0});
	if (phase == PHASE_DECODE)
		add_decode(bandwidth, step, declared, context);
	step->weight_bytes = fmax(bytes_of_step(bandwidth, step, declared), 0);
	step->context_tokens = fmax(context.value, 0);
}

const struct analysis bandwidth_analysis = {
	.engine_new = bandwidth_new,
	.engine_add = bandwidth_add,
	.engine_free = bandwidth_free,
	.add_metrics = bandwidth_add_metrics,
};
