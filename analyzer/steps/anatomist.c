#include "steps/anatomist.h"

#include "steps/specimen.h"

#define CACHE_SLOTS 64
#define HEAD_REACH 8

struct anatomist {
	const struct memory *memory;
	struct beats beats;
	GArray *counts;	    /* launches, by kernel */
	GArray *first_uses; /* by weight id */
	uint64_t launches;  /* of all passes so far, which dates those */
	struct anatomy *cache[CACHE_SLOTS];
};

struct anatomist *anatomist_new(const struct memory *memory)
{
	struct anatomist *anatomist = g_new0(struct anatomist, 1);

	anatomist->memory = memory;
	anatomist->counts = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	anatomist->first_uses = g_array_new(FALSE, TRUE, sizeof(uint64_t));
	return anatomist;
}

void anatomist_free(struct anatomist *anatomist)
{
	for (size_t i = 0; i < CACHE_SLOTS; i++)
		g_clear_pointer(&anatomist->cache[i], anatomy_unref);
	beats_clear(&anatomist->beats);
	g_array_unref(anatomist->counts);
	g_array_unref(anatomist->first_uses);
	g_free(anatomist);
}

static uint32_t ordinal_of(const struct specimen *specimen, size_t beat)
{
	uint32_t ordinal = 0;

	for (size_t i = 1; i <= beat && i < specimen->count; i++)
		ordinal += specimen->beats[i].op != specimen->beats[i - 1].op;
	return ordinal;
}

static const uint32_t *count_kernels(struct anatomist *anatomist)
{
	GArray *counts = g_array_set_size(anatomist->counts, 0);

	for (size_t i = 0; i < anatomist->beats.count; i++) {
		uint32_t kernel = anatomist->beats.all[i].kernel;

		if (kernel >= counts->len)
			g_array_set_size(counts, kernel + 1);
		g_array_index(counts, uint32_t, kernel)++;
	}
	return (const uint32_t *)counts->data;
}

/* A forward pass is soon done with a weight. A solver or a backward pass comes back to it. */
static void follow_weights(struct anatomy *anatomy, struct anatomist *anatomist)
{
	uint64_t base = anatomist->launches + 1, revisited = 0;

	g_array_set_size(anatomist->first_uses, memory_weight_limit(anatomist->memory));
	for (size_t i = 0; i < anatomist->beats.count; i++) {
		const struct op *op = anatomist->beats.all[i].launch;

		anatomy->opaque |= op->kind != OP_KERNEL || op->flags & OP_OPAQUE;
		for (size_t j = 0; op->kind == OP_KERNEL && j < op->launch.weight_count; j++) {
			uint32_t weight = op->launch.weight[j];
			uint64_t *first = &g_array_index(anatomist->first_uses, uint64_t, weight);

			if (!memory_is_resident(anatomist->memory, weight))
				continue;
			if (*first < base) {
				*first = base + i;
				anatomy->final_weight = weight + 1;
				if (!anatomy->weights++ || weight < anatomy->least_weight)
					anatomy->least_weight = weight + 1;
				anatomy->greatest_weight =
					MAX(anatomy->greatest_weight, weight + 1);
			} else if (base + i >= *first + LAYER_MIN_KERNELS) {
				*first = base + anatomist->beats.count;
				revisited++;
			}
		}
	}
	anatomist->launches += anatomist->beats.count + 1;
	anatomy->sweeps = anatomy->weights - revisited >= SWEEP_WEIGHTS;
	anatomy->revisits = revisited >= SWEEP_WEIGHTS;
}

static bool is_layers_pair(const struct anatomy *anatomy, const struct specimen *specimen,
			   size_t index)
{
	const struct pair *pair = &specimen->pairs[index];
	uint32_t depth = anatomy->motif.depth;
	/* A drafting layer attends, as only one in four of a deep model's may. */
	bool any_kind = index >= specimen->end && depth >= SAMPLED_LAYERS;
	uint32_t least = depth / (any_kind ? 4 : 2) + 1;

	return pair->count >= MAX(anatomy->motif.least, least) &&
	       (index < specimen->first || pair->first < specimen->end);
}

/* The end of the last stretch from `first` to `end` that repeats the layers' pairs, if those make
 * up much of a layer; else 0. */
static size_t find_echo(const struct anatomy *anatomy, const struct specimen *specimen,
			size_t first, size_t end)
{
	size_t kinds = 0, heard = 0, pairs = 0, last = 0;

	for (size_t i = MAX(first, 1); i < end; i++) {
		if (is_layers_pair(anatomy, specimen, i)) {
			pairs++;
			last = i + 1;
		}
	}
	for (size_t i = 0; i < anatomy->layers->len && pairs >= 2; i++) {
		size_t j = first;

		while (j < end && specimen->beats[j].kernel != grid_at(anatomy->layers, i)->kernel)
			j++;
		kinds += grid_at(anatomy->layers, i)->in_layers;
		heard += grid_at(anatomy->layers, i)->in_layers && j < end;
	}
	if (pairs < MAX(anatomy->motif.period / 4, 2))
		return 0;
	return 10 * heard >= (anatomy->motif.depth >= SAMPLED_LAYERS ? 4 : 9) * kinds ? last : 0;
}

/* Drafts before the layers are parted from them by the pass's inputs, or by its graph. */
static size_t find_own_first(const struct anatomy *anatomy, const struct specimen *specimen)
{
	size_t echo = find_echo(anatomy, specimen, 0, specimen->first);
	unsigned parting = AFTER_HOST | (anatomy->one_graph ? AFTER_GRAPH_LAUNCH : 0);

	for (size_t i = echo; echo && i <= specimen->first; i++)
		if (specimen->beats[i].before & parting)
			return i;
	return 0;
}

/* What comes before a read-back and a whole set of inputs is an earlier pass's. */
static size_t find_lead(const struct specimen *specimen, size_t own_first)
{
	size_t first = specimen->first;

	while (first > own_first && specimen->first - first < GRID_LIMIT &&
	       !(specimen->beats[first].before & AFTER_READ_BACK &&
		 specimen->beats[first].inputs >= INPUT_UPLOADS))
		first--;
	return first;
}

static int64_t beat_bulk(const struct beat *beat)
{
	const struct op *op = beat->launch;

	return op->flags & OP_TRACED ? op->end_low_ns - op->start_low_ns : beat->blocks;
}

/* The head is the last launch with a weight, or else the largest soon after the layers. */
static size_t find_head(const struct specimen *specimen)
{
	size_t head = specimen->end - 1;

	for (size_t i = specimen->end; i < specimen->count; i++) {
		const struct beat *beat = &specimen->beats[i];

		if (specimen->pass->swept) {
			head = beat_reads_weight(beat) && beat->op <= specimen->pass->body_last
				       ? i
				       : head;
			continue;
		}
		if (i >= specimen->end + HEAD_REACH)
			break;
		if (head < specimen->end || beat_bulk(beat) > beat_bulk(&specimen->beats[head]))
			head = i;
	}
	return head;
}

/* The head may take the same kernels as a layer's first product. `pair` is that of the layers' last
 * launch, numbered from `base`. */
static bool is_head(const struct specimen *specimen, const struct pair *pair, size_t base)
{
	const struct beat *last = &specimen->beats[specimen->end - 1];
	const struct beat *like =
		pair->previous == NO_BEAT ? last : &specimen->beats[base + pair->previous];

	if (specimen->end - specimen->first <= LAYER_MIN_KERNELS + 1)
		return false;
	if (last->blocks != like->blocks)
		return !beat_rows(last) || last->blocks > like->blocks;
	for (size_t i = 0; i < OPENING_KERNELS; i++)
		if (specimen->beats[specimen->first + i].kernel == last->kernel)
			return last->blocks >= HEAD_MIN_BLOCKS && last->blocks > last[-1].blocks;
	return false;
}

/* The cutter has shown where to look. A norm may come before the first weight. */
static void find_layers(struct anatomy *anatomy, struct specimen *specimen)
{
	const struct beat *beats = specimen->beats;
	size_t first = 0, end;

	while (first + 1 < specimen->count && beats[first].op < specimen->pass->body)
		first++;
	for (end = first + 1; end < specimen->count && beats[end].op <= specimen->pass->body_last;)
		end++;
	if (specimen->pass->swept)
		while (first && !(beats[first].before & AFTER_HOST))
			first--;

	g_autofree struct pair *pairs = pairs_find(beats + first, end - first, LIKE_KERNELS);

	anatomy->motif = motif_find(beats + first, pairs, end - first);
	specimen->first = first + anatomy->motif.first;
	specimen->end = anatomy->motif.period ? first + anatomy->motif.end : end;

	for (int i = 0; i < 2 && anatomy->motif.period &&
			is_head(specimen, &pairs[specimen->end - 1 - first], first);
	     i++)
		specimen->end--;
}

static void find_replay(struct anatomy *anatomy, struct specimen *specimen)
{
	size_t margin = (specimen->end - specimen->first) / 8;
	const struct beat *early = &specimen->beats[specimen->first + margin];
	const struct beat *late = &specimen->beats[specimen->end - 1 - margin];

	for (const struct beat *beat = early + 1; beat <= late; beat++)
		anatomy->copies_inside |= beat->before & (AFTER_READ_BACK | AFTER_UPLOAD);
	anatomy->unsure_of_graphs = op_is_uncalled(early->launch);
	anatomy->sealed = early == late && early->kernel == SEALED_GRAPH;
	anatomy->one_graph = early->replayed && late->replayed &&
			     pass_op(specimen->pass, early->op)->call_begin_ns ==
				     pass_op(specimen->pass, late->op)->call_begin_ns;
	/* A drafting layer, or another pass, can draw a sampler into the layers. */
	while (anatomy->one_graph && !specimen->beats[specimen->end - 1].replayed)
		specimen->end--;
	while (anatomy->one_graph && !specimen->beats[specimen->first].replayed)
		specimen->first++;
}

static void dissect(struct anatomy *anatomy, struct specimen *specimen)
{
	find_layers(anatomy, specimen);
	specimen->layer_launches =
		anatomy->motif.period || specimen->pass->swept ? MAX(2, specimen->count / 100) : 1;
	find_replay(anatomy, specimen);
	specimen_list_layers(specimen, anatomy);

	size_t own_first = anatomy->motif.period ? find_own_first(anatomy, specimen) : 0;
	size_t head = find_head(specimen),
	       tail_end = MIN(specimen->count, specimen->end + GRID_LIMIT);
	bool echoes =
		anatomy->motif.period && find_echo(anatomy, specimen, head + 2, specimen->count);

	/* A drafting layer has a sampler of its own. */
	for (size_t i = head + 2; echoes && i < tail_end; i++)
		if (is_layers_pair(anatomy, specimen, i))
			tail_end = i - 1;

	anatomy->lead = specimen_grids(specimen, find_lead(specimen, own_first), specimen->first);
	anatomy->tail = specimen_grids(specimen, specimen->end, tail_end);
	anatomy->census = census_take(specimen->beats,
				      (struct extent){own_first, specimen->first, specimen->end,
						      MAX(head + 1, specimen->end), specimen->count,
						      anatomy->motif.depth},
				      specimen->kernel_limit, specimen->layer_launches);
	anatomy->widest =
		grids_widest(anatomy->tail,
			     specimen->pass->swept ? MAX(head, specimen->end) - specimen->end : 0);
	anatomy->weighs_tail = specimen->pass->swept && head >= specimen->end;
	anatomy->own_first = ordinal_of(specimen, own_first);
	anatomy->layers_first = ordinal_of(specimen, specimen->first);
	anatomy->after_head =
		ordinal_of(specimen, specimen->count - 1) - ordinal_of(specimen, head);
	if (!anatomy->motif.period)
		return;
	anatomy->uneven = !specimen->pass->swept &&
			  motif_is_uneven(specimen->beats + specimen->first,
					  specimen->end - specimen->first, anatomy->motif.period);
	anatomy->lopsided = motif_find(specimen->beats, specimen->pairs, specimen->count).has_rival;
	anatomy->drafts = own_first || echoes;
}

struct anatomy *anatomist_examine(struct anatomist *anatomist, const struct pass *pass)
{
	struct anatomy **slot = &anatomist->cache[(pass->shape >> 32) % CACHE_SLOTS];
	struct beats *beats = &anatomist->beats;

	if (*slot && (*slot)->shape == pass->shape)
		return anatomy_ref(*slot);
	beats_take(beats, pass_op(pass, 0), pass->lead, pass->result + 1);
	if (!beats->count)
		return NULL;

	g_autofree struct pair *pairs = pairs_find(beats->all, beats->count, LIKE_KERNELS);
	struct specimen specimen = {pass, beats->all, pairs, count_kernels(anatomist),
				    .count = beats->count};

	specimen.kernel_limit = anatomist->counts->len;
	g_clear_pointer(slot, anatomy_unref);
	*slot = g_rc_box_new0(struct anatomy);
	(*slot)->shape = pass->shape;
	dissect(*slot, &specimen);
	follow_weights(*slot, anatomist);
	return anatomy_ref(*slot);
}
