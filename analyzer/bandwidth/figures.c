/* Bytes add up over an engine's ranks, and rates over engines that ran side by side. */
#include "analysis/phase-sum.h"
#include "analysis/run.h"
#include "bandwidth/bandwidth.h"
#include "bandwidth/peak.h"

/* Steps whose weights differ by more than this share did not run one model in one way. */
#define WEIGHT_SPREAD_LIMIT 0.01
/* Of the steps, this share with a known context stands for all. */
#define COUNTED_SHARE 0.9

enum term {
	TERM_TRACED,
	TERM_DECLARED,
	TERM_WEIGHTS,
	TERM_CACHE,
	TERM_CONTEXT,
	TERM_ALL, /* the weights, and the cache where that is known */
	TERM_COUNT,
};

/* Amounts */
struct decode {
	struct figure per_step[TERM_COUNT], per_s[TERM_COUNT];
	double least_bytes, most_bytes, coverage;
};

static struct figure mean_of(struct figure sum, double count)
{
	return (struct figure){sum.value / count, sum.low / count, sum.high / count, sum.basis,
			       sum.reason};
}

static const struct traffic *rank_traffic(const struct engine *engine, size_t rank)
{
	return &bandwidth_of(engine->ranks->pdata[rank])->decode;
}

static struct figure traced_per_step(const struct engine *engine)
{
	struct figure sum = {0};

	for (size_t i = 0; i < engine->ranks->len; i++) {
		const struct traffic *traffic = rank_traffic(engine, i);

		amount_add(&sum, traffic->steps ? mean_of(traffic->traced, traffic->steps)
						: amount_unknown("a rank shows no decode step"));
	}
	return sum;
}

/* NULL if the recorded devices hold all the model that the files describe. */
static const char *model_misfit(const struct engine *engine, const struct figure *terms)
{
	const struct process *process = engine->process;
	bool lacks_ranks = bandwidth_of(engine)->has_collectives &&
			   engine->ranks->len < MAX(process->rank_count, 2) &&
			   engine->devices->len < 2;

	if (!model_fits(terms[TERM_DECLARED], terms[TERM_TRACED]))
		return "--model is not what the GPU read: it is another, or partly on the CPU";
	if (lacks_ranks && isinf(terms[TERM_TRACED].high) && terms[TERM_DECLARED].low)
		return "--model is shared with ranks that were not recorded; give --weight-bytes";
	return NULL;
}

static void choose_weights(const struct engine *engine, struct figure *terms)
{
	const struct run_options *options = bandwidth_of(engine)->options;
	const char *misfit = model_misfit(engine, terms);
	struct figure *weights = &terms[TERM_WEIGHTS];

	*weights = terms[TERM_TRACED];
	if (misfit)
		weights->reason = misfit;
	else if (options->model.dense_bytes &&
		 (isnan(weights->value) || !isnan(terms[TERM_DECLARED].value)))
		*weights = terms[TERM_DECLARED];
	if (misfit)
		terms[TERM_CACHE] = amount_unknown(misfit);
	if (options->weight_bytes)
		*weights = amount_of(options->weight_bytes, BASIS_DECLARED);
}

/* The reason of a figure that lacks the cache, on top of any that it has. */
static const char *weights_only(struct figure weights)
{
	if (!weights.reason)
		return "weights only: the KV cache is not in it";

	g_autofree char *both = g_strconcat("weights only; ", weights.reason, NULL);

	return weights.low ? g_intern_string(both) : weights.reason;
}

/* What rests on a count that may have missed restarts keeps its value only in a narrow range. */
static void heed_doubt(const struct bandwidth *bandwidth, struct figure *terms)
{
	if (bandwidth->options->context_tokens ||
	    !(sequences_doubt(&bandwidth->sequences) >
	      (ESTIMATE_RATIO - 1) * bandwidth->decode.context.value))
		return;
	for (int term = TERM_CACHE; term <= TERM_ALL; term++) {
		if (isnan(terms[term].value) ||
		    (term == TERM_ALL && isinf(terms[TERM_CACHE].high)) ||
		    terms[term].high <= terms[term].low * ESTIMATE_RATIO)
			continue;
		terms[term].value = NAN;
		terms[term].reason = "a sequence may have begun anew unseen, as between "
				     "repetitions of a benchmark; give --context";
	}
}

static void terms_of_engine(const struct engine *engine, struct figure *terms)
{
	const struct traffic *traffic = &bandwidth_of(engine)->decode;

	terms[TERM_TRACED] = traced_per_step(engine);
	terms[TERM_DECLARED] = mean_of(traffic->declared, traffic->steps);
	terms[TERM_CACHE] = mean_of(traffic->cache, traffic->counted_steps);
	terms[TERM_CONTEXT] = mean_of(traffic->context, traffic->counted_steps);
	if (traffic->counted_steps < traffic->steps * COUNTED_SHARE) {
		const char *unshaped = bandwidth_of(engine)->cache.unknown;

		terms[TERM_CONTEXT] = amount_unknown(UNCOUNTED);
		terms[TERM_CACHE] = amount_unknown(unshaped ? unshaped : UNCOUNTED);
	}
	choose_weights(engine, terms);
	terms[TERM_ALL] = terms[TERM_WEIGHTS];
	if (isfinite(terms[TERM_CACHE].high) && isfinite(terms[TERM_CACHE].low))
		amount_add(&terms[TERM_ALL], terms[TERM_CACHE]);
	else
		terms[TERM_ALL].reason = weights_only(terms[TERM_ALL]);
	heed_doubt(bandwidth_of(engine), terms);
}

static void add_spread(struct decode *decode, const struct engine *engine)
{
	double least = 0, most = 0;

	for (size_t i = 0; i < engine->ranks->len; i++) {
		least += rank_traffic(engine, i)->least_bytes;
		most += rank_traffic(engine, i)->most_bytes;
		decode->coverage = fmin(decode->coverage, rank_traffic(engine, i)->coverage);
	}
	decode->least_bytes = fmin(decode->least_bytes, least);
	decode->most_bytes = fmax(decode->most_bytes, most);
}

static struct figure steps_per_s(const struct totals *totals)
{
	return totals->timed.ns > 0
		       ? amount_of(totals->timed.steps * 1e9 / totals->timed.ns, BASIS_INFERRED)
		       : amount_unknown(NOT_TIMED);
}

static void decode_add(struct decode *decode, const struct engine *engine, uint64_t all_steps)
{
	const struct totals *totals = &engine->totals[PHASE_DECODE];
	struct figure terms[TERM_COUNT];

	if (!totals->steps)
		return;
	terms_of_engine(engine, terms);
	for (int term = 0; term < TERM_COUNT; term++) {
		amount_add(&decode->per_step[term],
			   figure_scaled(terms[term], (double)totals->steps / all_steps));
		amount_add(&decode->per_s[term], amount_times(terms[term], steps_per_s(totals)));
	}
	add_spread(decode, engine);
}

static struct decode decode_sum(const GPtrArray *engines, const struct phase_sum *sum)
{
	struct decode decode = {.least_bytes = NAN, .coverage = NAN};

	for (size_t i = 0; i < engines->len; i++)
		decode_add(&decode, engines->pdata[i], sum->totals.steps);
	for (int term = 0; term < TERM_COUNT && !sum->totals.steps; term++)
		decode.per_step[term] = decode.per_s[term] =
			amount_unknown(phase_sum_missing(sum, NULL));
	return decode;
}

static struct figure with_spread(struct figure weights, const struct decode *decode)
{
	if (!weights.reason && weights.basis != BASIS_DECLARED &&
	    decode->most_bytes > decode->least_bytes * (1 + WEIGHT_SPREAD_LIMIT)) {
		weights.low = decode->least_bytes;
		weights.high = decode->most_bytes;
		weights.reason =
			"a mean over steps that read different weights, as of several models";
	}
	return weights;
}

static struct figure utilization_of(struct figure bandwidth, struct figure peak)
{
	struct figure share = amount_times(bandwidth, amount_inverse(peak));

	if (isinf(peak.high) && bandwidth.low)
		share.reason = peak.reason;
	if (share.value > 1 || share.low > 1)
		share.reason = "over 100%: the weights fit the cache, not all are read, or the "
			       "peak is wrong";
	return share;
}

static struct figure decode_metric(const GArray *metrics, const char *name)
{
	return amount_of_figure(metrics_find(metrics, "decode", name)->figure);
}

/* The share of decode's time in which kernels ran. */
static struct figure busy_share(const GArray *metrics)
{
	struct figure compute = decode_metric(metrics, "ledger.compute");
	double time = decode_metric(metrics, "time").value;

	if (!(compute.high <= compute.low * ESTIMATE_RATIO) || !(compute.value > 0)) {
		compute.value = NAN;
		compute.reason = "too little is known of when the kernels ran";
	}
	compute.high = fmin(compute.high, time);
	return time > 0 ? mean_of(compute, time) : amount_unknown(NOT_TIMED);
}

static void add_amount(GArray *metrics, const char *name, enum unit unit, struct figure amount)
{
	metrics_add(metrics, "decode", name, unit, amount_figure(amount));
}

static void add_bytes(GArray *metrics, const struct decode *decode)
{
	const struct figure *per_step = decode->per_step;

	add_amount(metrics, "weight_bytes_per_step", UNIT_BYTES,
		   with_spread(per_step[TERM_WEIGHTS], decode));
	add_amount(metrics, "weight_coverage", UNIT_RATIO,
		   isnan(decode->coverage) ? amount_unknown(per_step[TERM_TRACED].reason)
					   : amount_of(decode->coverage, BASIS_INFERRED));
	add_amount(metrics, "traced_weight_bytes_per_step", UNIT_BYTES,
		   with_spread(per_step[TERM_TRACED], decode));
	add_amount(metrics, "model_weight_bytes_per_step", UNIT_BYTES, per_step[TERM_DECLARED]);
	add_amount(metrics, "context_tokens", UNIT_COUNT, per_step[TERM_CONTEXT]);
	add_amount(metrics, "kv_bytes_per_step", UNIT_BYTES, per_step[TERM_CACHE]);
	add_amount(metrics, "bytes_per_step", UNIT_BYTES, per_step[TERM_ALL]);
}

/* The tokens a second at which the steps would go if memory were all that held them up. */
static struct figure rate_limit(const struct decode *decode, const struct totals *totals,
				struct figure peak)
{
	struct figure tokens =
		totals->uncounted_steps || !totals->steps
			? amount_unknown("nothing shows the tokens of some steps")
			: amount_of((double)totals->tokens / totals->steps, BASIS_INFERRED);

	return amount_times(amount_times(amount_inverse(decode->per_step[TERM_ALL]), tokens), peak);
}

static void add_rates(GArray *metrics, const struct decode *decode, const struct totals *totals,
		      struct figure peak)
{
	struct figure weights = decode->per_s[TERM_WEIGHTS], all = decode->per_s[TERM_ALL];
	struct figure busy = amount_times(all, amount_inverse(busy_share(metrics)));

	add_amount(metrics, "bandwidth", UNIT_BYTES_PER_S, weights);
	metrics_add(metrics, "gpu", "peak_bandwidth", UNIT_BYTES_PER_S, amount_figure(peak));
	add_amount(metrics, "bandwidth_utilization", UNIT_RATIO, utilization_of(weights, peak));
	add_amount(metrics, "model_bandwidth", UNIT_BYTES_PER_S, all);
	add_amount(metrics, "model_bandwidth_utilization", UNIT_RATIO, utilization_of(all, peak));
	add_amount(metrics, "bandwidth_while_busy", UNIT_BYTES_PER_S, busy);
	add_amount(metrics, "utilization_while_busy", UNIT_RATIO, utilization_of(busy, peak));
	add_amount(metrics, "tokens_per_s_limit", UNIT_TOKENS_PER_S,
		   rate_limit(decode, totals, peak));
}

static void add_resident(GArray *metrics, const GPtrArray *engines)
{
	double most = 0;

	for (size_t i = 0; i < engines->len; i++) {
		const GPtrArray *ranks = ((const struct engine *)engines->pdata[i])->ranks;
		double bytes = 0;

		for (size_t j = 0; j < ranks->len; j++)
			bytes += bandwidth_of(ranks->pdata[j])->pointed_bytes;
		most = fmax(most, bytes);
	}
	metrics_add(metrics, "gpu", "weight_bytes", UNIT_BYTES,
		    most ? figure_of(most, BASIS_INFERRED)
			 : figure_unknown("no step's arguments show weights", BASIS_INFERRED));
}

/* Over all ranks. */
static struct figure link_bytes(const struct engine *engine, enum phase phase, bool uploads)
{
	struct figure sum = {0};

	for (size_t i = 0; i < engine->ranks->len; i++) {
		const struct link_traffic *link =
			&bandwidth_of(engine->ranks->pdata[i])->links[phase];
		double bytes = uploads ? link->upload_bytes : link->read_back_bytes;

		amount_add(&sum, link->inexact
					 ? amount_unknown("the trace lacks the size of some copies")
					 : amount_of(bytes, BASIS_MEASURED));
	}
	return sum;
}

static void add_link(GArray *metrics, const GPtrArray *engines, enum phase phase)
{
	struct figure up = {0}, down = {0}, rate = {0};
	struct phase_sum sum;

	phase_sum_init(&sum, engines, phase);
	for (size_t i = 0; i < engines->len; i++) {
		const struct engine *engine = engines->pdata[i];
		const struct totals *totals = &engine->totals[phase];
		struct figure both = link_bytes(engine, phase, true);

		amount_add(&up, both);
		amount_add(&down, link_bytes(engine, phase, false));
		amount_add(&both, link_bytes(engine, phase, false));
		if (totals->steps)
			amount_add(&rate,
				   amount_times(mean_of(both, totals->steps), steps_per_s(totals)));
	}
	if (!sum.totals.steps)
		up = down = rate = amount_unknown(phase_sum_missing(&sum, NULL));
	metrics_add(metrics, phase_name(phase), "upload_bytes_per_step", UNIT_BYTES,
		    amount_figure(mean_of(up, MAX(sum.totals.steps, 1))));
	metrics_add(metrics, phase_name(phase), "read_back_bytes_per_step", UNIT_BYTES,
		    amount_figure(mean_of(down, MAX(sum.totals.steps, 1))));
	metrics_add(metrics, phase_name(phase), "pcie_bandwidth", UNIT_BYTES_PER_S,
		    amount_figure(rate));
	totals_clear(&sum.totals);
}

void bandwidth_add_metrics(GArray *metrics, const struct run *run, const GPtrArray *engines)
{
	struct phase_sum sum;

	phase_sum_init(&sum, engines, PHASE_DECODE);

	struct decode decode = decode_sum(engines, &sum);

	add_bytes(metrics, &decode);
	add_resident(metrics, engines);
	add_rates(metrics, &decode, &sum.totals, peak_of_engines(run, engines));
	for (int phase = 0; phase < PHASE_UNKNOWN; phase++)
		add_link(metrics, engines, phase);
	totals_clear(&sum.totals);
}
