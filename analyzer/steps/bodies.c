#include "steps/bodies.h"

#include "steps/seams.h"

#define VERDICT_SLOTS 1024
#define HASH_BASE 0x9e3779b97f4a7c15
/* A run that is still growing is left alone until it is longer than passes are. */
#define OPEN_RUN_BEATS 16384
#define SEAM_LEVELS 3
/* The most drafts, samplers' loops and the like between two passes. */
#define MINOR_REACH 17
#define MINOR_MAX_DEPTH 8
/* Kernels with no larger grid than this compute indices. */
#define INDEX_BLOCKS 4
/* No layer has that many, as beats count them. */
#define PASS_INPUTS 10

/* What a run of launches was found to hold. */
struct verdict {
	uint64_t hash;
	struct motif motif;
	uint32_t widest;
	uint32_t trials; /* launches outside the layers that only repeat one, as tuning does */
	bool seamless;
};

struct survey {
	const struct catalog *catalog;
	struct beats beats;
	GArray *prefixes; /* hashes of the beats before each */
	GArray *sites;	  /* uint32_t: the beats that follow a copy, in order */
	GArray *inner;	  /* bool: whether each of those is a part of a layer */
	GHashTable *latest_sites;
	GArray *bodies;
	struct verdict verdicts[VERDICT_SLOTS];
};

struct survey *survey_new(const struct catalog *catalog)
{
	struct survey *survey = g_new0(struct survey, 1);

	survey->catalog = catalog;
	survey->prefixes = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	survey->sites = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	survey->inner = g_array_new(FALSE, TRUE, sizeof(bool));
	survey->latest_sites = g_hash_table_new(NULL, NULL);
	survey->bodies = g_array_new(FALSE, FALSE, sizeof(struct body));
	return survey;
}

void survey_free(struct survey *survey)
{
	beats_clear(&survey->beats);
	g_array_unref(survey->prefixes);
	g_array_unref(survey->sites);
	g_array_unref(survey->inner);
	g_hash_table_unref(survey->latest_sites);
	g_array_unref(survey->bodies);
	g_free(survey);
}

static void survey_take(struct survey *survey, const struct op *ops, size_t first, size_t end)
{
	beats_take(&survey->beats, ops, first, end);
	g_array_set_size(survey->prefixes, survey->beats.count + 1);
	g_array_set_size(survey->sites, 0);

	uint64_t *prefixes = (uint64_t *)survey->prefixes->data;

	prefixes[0] = 0;
	for (uint32_t i = 0; i < survey->beats.count; i++) {
		const struct beat *beat = &survey->beats.all[i];
		uint64_t word = hash_mix(0, (uint64_t)beat->blocks << 32 ^ beat->kernel << 8 ^
						    beat->before);

		prefixes[i + 1] = prefixes[i] * HASH_BASE + (word ^ word >> 31);
		if (i && beat->before & AFTER_HOST)
			g_array_append_val(survey->sites, i);
	}
}

static uint64_t run_hash(const struct survey *survey, size_t first, size_t end)
{
	const uint64_t *prefixes = (const uint64_t *)survey->prefixes->data;
	uint64_t shifted = prefixes[first], power = HASH_BASE;

	for (size_t length = end - first; length; length >>= 1, power *= power)
		shifted *= length & 1 ? power : 1;
	return hash_mix(prefixes[end] - shifted, end - first);
}

static struct verdict *verdict_for(struct survey *survey, size_t first, size_t end)
{
	uint64_t hash = run_hash(survey, first, end);
	struct verdict *verdict = &survey->verdicts[(hash >> 32) % VERDICT_SLOTS];
	const struct beat *beats = survey->beats.all + first;

	if (verdict->hash == hash)
		return verdict;

	g_autofree struct pair *pairs = pairs_find(beats, end - first, LIKE_KERNELS);

	*verdict = (struct verdict){hash, .motif = motif_find(beats, pairs, end - first)};
	for (size_t i = verdict->motif.first; i < verdict->motif.end; i++)
		verdict->widest =
			MAX(verdict->widest, beats[i].blocks ? beats[i].blocks : UINT32_MAX);
	for (size_t i = 1, run = 0; i < end - first; i++) {
		run = beats[i].kernel == beats[i - 1].kernel &&
				      beats[i].blocks == beats[i - 1].blocks
			      ? run + 1
			      : 0;
		verdict->trials += run >= LAYER_MIN_KERNELS &&
				   (i < verdict->motif.first || i >= verdict->motif.end);
	}
	return verdict;
}

static size_t count_inputs(const struct survey *survey, size_t first, size_t end)
{
	size_t inputs = 0;

	for (size_t i = first; i < end; i++)
		inputs += survey->beats.all[i].inputs;
	return inputs;
}

/* Whether a pass's inputs go up before the beat, with only indices computed between them. */
static bool is_fed(const struct survey *survey, size_t beat)
{
	size_t first = beat;

	while (first && beat - first < SAMPLER_MAX_SPAN &&
	       survey->beats.all[first - 1].blocks <= INDEX_BLOCKS)
		first--;
	return count_inputs(survey, first, beat + 1) >= PASS_INPUTS;
}

static bool is_one_graph(const struct survey *survey, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++)
		if (!survey->beats.all[i].replayed ||
		    survey->beats.all[i].before & AFTER_GRAPH_LAUNCH)
			return false;
	return end - first > SHORT_PERIOD;
}

/* Less evidence will do in a run that has inputs, or in a graph. */
static bool holds_layers(struct survey *survey, size_t first, size_t end)
{
	size_t count = end - first;

	if (count < 4)
		return false;

	const struct verdict *verdict = verdict_for(survey, first, end);
	const struct motif *motif = &verdict->motif;

	count -= verdict->trials;
	return motif_fills(motif, count) ||
	       (motif->period && motif->covered * (size_t)10 >= count &&
		(count_inputs(survey, first, end) > 1 ||
		 is_one_graph(survey, first + motif->first + 1, first + motif->end)));
}

static uint32_t site_beat(const struct survey *survey, size_t index)
{
	return g_array_index(survey->sites, uint32_t, index);
}

static bool holds_sealed_graph(const struct survey *survey, size_t first, size_t end, size_t *at)
{
	for (*at = first; *at < end; ++*at)
		if (survey->beats.all[*at].kernel == SEALED_GRAPH)
			return true;
	return false;
}

/* A loop that copies in every round, amid much else, goes over one layer's experts. */
static bool loops_over_experts(struct survey *survey, size_t first, size_t end)
{
	const struct motif *motif = &verdict_for(survey, first, end)->motif;
	size_t copies = 0;

	for (size_t i = first + motif->first + 1; i < first + motif->end; i++)
		copies += !!(survey->beats.all[i].before & AFTER_HOST);
	return copies && count_inputs(survey, first, end) < PASS_INPUTS &&
	       copies + 1 >= motif->depth && motif->kinds <= 2 * motif->period &&
	       end - first - motif_span(motif) > 2 * (size_t)motif->period + LAYER_MIN_KERNELS;
}

/* Whether the beats between two like copies are one layer. */
static bool is_one_layer(struct survey *survey, size_t first, size_t end)
{
	size_t graph;

	if (end - first < LAYER_MIN_KERNELS)
		return false;
	if (holds_layers(survey, first, end))
		return loops_over_experts(survey, first, end);
	return !holds_sealed_graph(survey, first, end, &graph);
}

static void find_inner_sites(struct survey *survey)
{
	g_array_set_size(survey->inner, 0);
	g_array_set_size(survey->inner, survey->sites->len);
	g_hash_table_remove_all(survey->latest_sites);

	bool *inner = (bool *)survey->inner->data;

	for (size_t i = 0; i < survey->sites->len; i++) {
		const struct beat *beat = &survey->beats.all[site_beat(survey, i)];
		void *key = GSIZE_TO_POINTER((size_t)beat[-1].kernel << 8 |
					     (beat->before & AFTER_HOST));
		size_t latest = GPOINTER_TO_SIZE(g_hash_table_lookup(survey->latest_sites, key));

		if (beat->before & AFTER_LABEL) {
			g_hash_table_remove_all(survey->latest_sites);
			continue;
		}
		if (latest &&
		    is_one_layer(survey, site_beat(survey, latest - 1), site_beat(survey, i)))
			inner[i] = inner[latest - 1] = true;
		g_hash_table_insert(survey->latest_sites, key, GSIZE_TO_POINTER(i + 1));
	}
}

static void add_body(struct survey *survey, size_t first, size_t end, const struct verdict *verdict)
{
	const struct beat *beats = survey->beats.all;
	const struct motif *motif = &verdict->motif;
	size_t last = first + motif->end - 1, count = survey->beats.count;

	/* The last layer's copies are no output, even if its kernels are not the others'. */
	for (size_t i = last + 1; i < end; i++)
		if (beats[i].before & AFTER_READ_BACK && i - first < motif->end + motif->period)
			last = i;

	struct body body = {
		.first = beats[first + motif->first].op,
		.last = beats[last].op,
		.span = motif_span(motif),
		.depth = motif->depth,
		.period = motif->period,
		.widest = verdict->widest,
		.has_inputs = beats[first].inputs,
		.after_read_back = beats[first].before & AFTER_READ_BACK,
		.before_read_back = end == count || beats[end].before & AFTER_READ_BACK,
		.at_edge =
			(!first && !beats->before && motif->first < motif->period) ||
			(end == count && last + motif->period >= count && !survey->beats.ends_read),
	};

	g_array_append_val(survey->bodies, body);
}

/* A graph whose nodes are not known may be a whole model. */
static bool add_sealed_graphs(struct survey *survey, size_t first, size_t end)
{
	const struct verdict whole = {.motif = {.end = 1}, .widest = UINT32_MAX};

	size_t count = survey->bodies->len;

	for (size_t at = first; holds_sealed_graph(survey, at, end, &at); at++)
		add_body(survey, at, at + 1, &whole);
	return survey->bodies->len > count;
}

/* Where no layers are found, a label's word is taken for it. */
static void add_labelled(struct survey *survey, size_t first, size_t end)
{
	add_body(survey, first, end,
		 &(struct verdict){.motif = {.end = end - first}, .widest = UINT32_MAX});
	g_array_index(survey->bodies, struct body, survey->bodies->len - 1).labelled = true;
}

static void search_run(struct survey *survey, size_t first, size_t end, int levels)
{
	struct verdict *verdict = end - first < 4 ? NULL : verdict_for(survey, first, end);

	if (verdict && verdict->motif.period && !verdict->seamless && levels) {
		g_autoptr(GArray) seams =
			seams_find(survey->beats.all + first, end - first, is_fed(survey, first));
		size_t from = first;

		verdict->seamless = !seams->len;
		for (size_t i = 0; seams->len && i <= seams->len; i++) {
			size_t to =
				i < seams->len ? first + g_array_index(seams, uint32_t, i) : end;

			search_run(survey, from, to, levels - 1);
			from = to;
		}
		if (seams->len)
			return;
	}
	if (holds_layers(survey, first, end))
		add_body(survey, first, end, verdict_for(survey, first, end));
	else if (!add_sealed_graphs(survey, first, end) && first < end &&
		 survey->beats.all[first].before & AFTER_LABEL)
		add_labelled(survey, first, end);
}

static struct body *body_at(const struct survey *survey, size_t index)
{
	return &g_array_index(survey->bodies, struct body, index);
}

/* Preparing inputs, sampling and drafting have loops too, which are no pass of their own. */
static bool is_minor_to(const struct body *body, const struct body *other)
{
	if (body->labelled || other->labelled)
		return body->labelled && (!other->labelled || body->span * 4 <= other->span);
	if (!body->depth || body->at_edge)
		return false;
	bool has_output = body->after_read_back && body->before_read_back;

	if (body->depth * 3 <= other->depth &&
	    body->span * (has_output && body->depth >= MINOR_MAX_DEPTH ? 8 : 2) <= other->span)
		return true;
	if (body->depth * 3 <= other->depth && body->span * 3 <= other->span * 2 &&
	    !body->has_inputs && !body->after_read_back)
		return true;
	if (body->depth > MINOR_MAX_DEPTH)
		return false;
	if (body->widest <= INDEX_BLOCKS && other->widest > INDEX_BLOCKS * INDEX_BLOCKS &&
	    body->span != other->span)
		return true;
	if (has_output)
		return false;
	if (body->period <= LAYER_MIN_KERNELS && body->period < other->period &&
	    body->span <= SAMPLER_MAX_SPAN)
		return true;
	return !other->depth || (body->span * 3 <= other->span && !body->has_inputs);
}

static void find_minor_bodies(struct survey *survey)
{
	size_t count = survey->bodies->len;

	for (size_t i = 0; i < count; i++) {
		struct body *body = body_at(survey, i);
		bool before = false, after = false;

		for (size_t step = 1; step <= MINOR_REACH && !body->minor; step++) {
			before |= step <= i && is_minor_to(body, body - step);
			after |= i + step < count && is_minor_to(body, body + step);
			body->minor = step <= 2 ? before || after : before && after;
		}
	}
}

/* Layers that go on with no head, copy or wait between them are one pass's, though their kind
 * varies.
 */
static bool runs_on(const struct body *open, const struct body *body, const struct op *ops)
{
	size_t launches = 0;

	if (!open->period || open->period != body->period || open->first == open->last ||
	    (ops[open->first].call_begin_ns == ops[open->last].call_begin_ns &&
	     ops[open->last].call_begin_ns != ops[body->first].call_begin_ns))
		return false;
	for (size_t i = open->last + 1; i < body->first; i++) {
		if (!op_launches(&ops[i]) && !op_opens_graph(&ops[i]))
			return false;
		launches += op_launches(&ops[i]);
	}
	return !launches || (launches == 1 && ops[body->first].flags & OP_NO_CALL &&
			     body->first > open->last + 2);
}

/* One thread may take a pass through several devices, each once. */
static void keep_major_bodies(struct survey *survey, const struct op *ops)
{
	size_t kept = 0;

	for (size_t i = 0; i < survey->bodies->len; i++) {
		const struct body *body = body_at(survey, i);
		struct body *open = kept ? body_at(survey, kept - 1) : NULL;
		const struct context *context = op_context(&ops[body->first], survey->catalog);

		if (body->minor)
			continue;
		if (open && (runs_on(open, body, ops) ||
			     (context != op_context(&ops[open->first], survey->catalog) &&
			      context != op_context(&ops[open->last], survey->catalog))))
			open->last = body->last;
		else
			*body_at(survey, kept++) = *body;
	}
	g_array_set_size(survey->bodies, kept);
}

const GArray *survey_bodies(struct survey *survey, const struct op *ops, size_t count, bool whole)
{
	size_t first = 0;

	survey_take(survey, ops, 0, count);
	find_inner_sites(survey);
	g_array_set_size(survey->bodies, 0);
	for (size_t i = 0; i < survey->sites->len; i++) {
		if (g_array_index(survey->inner, bool, i))
			continue;
		search_run(survey, first, site_beat(survey, i), SEAM_LEVELS);
		first = site_beat(survey, i);
	}
	if (whole || survey->beats.count - first >= OPEN_RUN_BEATS)
		search_run(survey, first, survey->beats.count, SEAM_LEVELS);
	find_minor_bodies(survey);
	keep_major_bodies(survey, ops);
	return survey->bodies;
}

bool survey_is_layered(struct survey *survey, const struct op *ops, size_t first, size_t end)
{
	survey_take(survey, ops, first, end);
	return holds_layers(survey, 0, survey->beats.count);
}
