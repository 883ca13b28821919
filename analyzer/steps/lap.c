#include "steps/lap.h"

/* A drafting layer and the head have no more weights than this. */
#define DRAFT_WEIGHTS 14
/* Two layers have more. */
#define LAYER_WEIGHTS 10
/* Drafts use their weights again no more often in one pass. */
#define DRAFT_REUSE_LIMIT 512
/* A graph with fewer weights is quick to go through. */
#define KNOWN_GRAPH_WEIGHTS 32

struct use {
	uint64_t serial;      /* of the latest segment */
	uint32_t ordinal;     /* among the pass's weights */
	uint32_t op;	      /* its first in the pass */
	uint64_t resident_at; /* the memory's revision when it last was; 0 if never */
	uint64_t graph;	      /* the latest known graph that has it */
	uint32_t graph_ordinal;
};

static void segment_open(struct lap *lap, size_t index)
{
	lap->pass.segment = (struct segment){.begin = index, .first_weight = NO_OP};
	lap->serial++;
}

void lap_restart(struct lap *lap)
{
	lap->pass = (struct progress){
		.first = NO_OP,
		.draft = NO_OP,
		.first_serial = lap->serial + 1,
	};
	segment_open(lap, 0);
}

void lap_init(struct lap *lap, const struct memory *memory)
{
	*lap = (struct lap){
		.memory = memory,
		.uses = g_array_new(FALSE, TRUE, sizeof(struct use)),
	};
	lap_restart(lap);
}

void lap_clear(struct lap *lap)
{
	g_array_unref(lap->uses);
}

/* A segment counts once it is over, since until then it may turn out to be the next pass's. */
void lap_close(struct lap *lap)
{
	struct progress *pass = &lap->pass;
	const struct segment *segment = &pass->segment;

	if (segment->first_weight == NO_OP || (!segment->new_weights && !pass->redrafted))
		return;
	pass->first = MIN(pass->first, segment->first_weight);
	pass->last = segment->last_weight;
	if (segment->new_weights > LAYER_WEIGHTS && pass->part_count++ < 2)
		pass->parts[pass->part_count - 1] = *segment;
}

/* Finds a sweep that starts over with no copy before it. */
static bool lead_recurs(struct progress *pass, uint32_t weight, size_t index)
{
	if (pass->weights <= SWEEP_WEIGHTS)
		return false;
	if (weight == pass->lead[0]) {
		pass->lead_matched = 1;
		pass->again = index;
		pass->before_lead = pass->latest;
	} else if (pass->lead_matched && weight == pass->lead[pass->lead_matched]) {
		pass->lead_matched++;
	} else if (pass->lead_matched && weight != pass->lead[pass->lead_matched - 1]) {
		pass->lead_matched = 0;
	}
	if (pass->lead_matched < SWEEP_WEIGHTS)
		return false;
	pass->lead_matched = 0;
	return pass->again > pass->segment.first_weight && pass->again > pass->before_lead;
}

static void note_reuse(struct lap *lap, struct use *use, size_t index)
{
	struct progress *pass = &lap->pass;

	if (use->serial == lap->serial &&
	    (pass->first == NO_OP || pass->segment.new_weights > DRAFT_WEIGHTS ||
	     index < use->op + LAYER_WEIGHTS / 2))
		return;
	if (use->ordinal > DRAFT_WEIGHTS && use->ordinal + DRAFT_WEIGHTS >= pass->weights &&
	    pass->redrafted < DRAFT_REUSE_LIMIT) {
		pass->redrafted++;
		pass->draft = MIN(pass->draft, use->op);
	} else if (use->serial != lap->serial) {
		pass->segment.old_weights++;
	}
	use->serial = lap->serial;
}

/* Takes a weight that the pass has used before. */
static bool starts_over(struct lap *lap, struct use *use, uint32_t weight, size_t index)
{
	struct progress *pass = &lap->pass;
	struct segment *segment = &pass->segment;

	note_reuse(lap, use, index);
	segment->first_weight = MIN(segment->first_weight, index);
	if (segment->old_weights >= SWEEP_WEIGHTS && segment->old_weights > segment->new_weights) {
		pass->again = segment->first_weight;
		return true;
	}
	if (!lead_recurs(pass, weight, index))
		return false;
	/* A log that starts amid a pass has its first weights amid the next. */
	if (pass->read_backs && pass->first != NO_OP && segment->new_weights >= SWEEP_WEIGHTS) {
		pass->again = segment->first_weight;
		return true;
	}
	segment->last_weight = pass->before_lead;
	lap_close(lap);
	return true;
}

static void note_weighted(struct progress *pass, size_t index)
{
	pass->segment.first_weight = MIN(pass->segment.first_weight, index);
	pass->segment.last_weight = pass->latest = index;
	pass->idle_launches = 0;
}

static inline void note_new_weights(struct progress *pass, const uint32_t *weights, size_t count,
				    size_t index)
{
	for (size_t i = 0; pass->weights + i < SWEEP_WEIGHTS && i < count; i++)
		pass->lead[pass->weights + i] = weights[i];
	pass->weights += count;
	pass->segment.new_weights += count;
	pass->lead_matched = 0;
	/* A layer that others follow was only looping over its experts. */
	if (pass->redrafted >= SWEEP_WEIGHTS) {
		pass->redrafted = 0;
		pass->draft = NO_OP;
	}
	note_weighted(pass, index);
}

/* Takes the weights from the first on that are new to the pass and known to be resident, as nearly
 * all are. Returns how many those were. */
static inline size_t add_new_weights(struct lap *lap, const uint32_t *weights, size_t count,
				     size_t index)
{
	struct progress *pass = &lap->pass;
	struct use *uses = (struct use *)lap->uses->data;
	uint64_t serial = lap->serial, first_serial = pass->first_serial, revision = lap->revision;
	uint32_t ordinal = pass->weights;
	size_t taken = 0;

	for (; taken < count; taken++) {
		struct use *use = &uses[weights[taken]];

		if (use->serial >= first_serial || use->resident_at != revision)
			break;
		use->serial = serial;
		use->ordinal = ordinal + taken;
		use->op = index;
	}
	if (taken)
		note_new_weights(pass, weights, taken, index);
	return taken;
}

G_GNUC_NO_INLINE static bool add_weights(struct lap *lap, const uint32_t *weights, size_t count,
					 size_t index)
{
	if (lap->revision != memory_revision(lap->memory)) {
		lap->revision = memory_revision(lap->memory);
		g_array_set_size(lap->uses, memory_weight_limit(lap->memory));
	}
	for (size_t i = 0; (i += add_new_weights(lap, weights + i, count - i, index)) < count;) {
		struct use *use = &g_array_index(lap->uses, struct use, weights[i]);

		if (use->resident_at == lap->revision) {
			if (starts_over(lap, use, weights[i++], index))
				return true;
			note_weighted(&lap->pass, index);
		} else if (memory_is_resident(lap->memory, weights[i])) {
			use->resident_at = lap->revision;
		} else {
			/* A slot is known for one only after a few fills, so its weights look new
			 * late. */
			i++;
		}
	}
	return false;
}

G_GNUC_NO_INLINE static bool add_after_replay(struct lap *lap, const uint32_t *weights,
					      size_t count, size_t index)
{
	for (size_t i = 0; i < count; i++) {
		struct use *use = weights[i] < lap->uses->len
					  ? &g_array_index(lap->uses, struct use, weights[i])
					  : NULL;

		if (use && use->graph == lap->known_graph && use->serial < lap->pass.first_serial) {
			use->serial = lap->pass.replay_serial;
			use->ordinal = use->graph_ordinal;
			use->op = lap->pass.replay_op;
		}
		if (add_weights(lap, weights + i, 1, index))
			return true;
	}
	return false;
}

static uint64_t reading_of(const struct lap *lap, const struct graph *graph)
{
	return hash_mix(graph->reading, memory_revision(lap->memory));
}

/* The known graph brings a later segment's first weights too, so all of them are old. */
static bool replays_again(const struct lap *lap, const struct graph *graph)
{
	return lap->pass.replay_serial && lap->pass.segment.first_weight == NO_OP &&
	       reading_of(lap, graph) == lap->known_graph;
}

/* For a graph that brings the pass's first weights. */
static bool add_opening_graph(struct lap *lap, const struct graph *graph, size_t index)
{
	const uint32_t *weights = (const uint32_t *)graph->weights->data;
	uint64_t reading = reading_of(lap, graph);
	size_t count = graph->weights->len;

	if (reading == lap->known_graph) {
		lap->pass.replay_serial = lap->serial;
		lap->pass.replay_op = index;
		note_new_weights(&lap->pass, weights, count, index);
		return false;
	}
	if (add_weights(lap, weights, count, index))
		return true;
	if (lap->pass.weights < count)
		return false;
	lap->known_graph = reading;
	for (size_t i = 0; i < count; i++) {
		g_array_index(lap->uses, struct use, weights[i]).graph = reading;
		g_array_index(lap->uses, struct use, weights[i]).graph_ordinal = i;
	}
	return false;
}

static inline bool add_launch(struct lap *lap, const struct op *op, size_t index)
{
	size_t count;
	const uint32_t *weights = op_weights(op, &count);

	lap->pass.segment.launched = true;
	lap->pass.thread = op->thread;
	lap->pass.idle_launches += op_kernel_count(op);
	if (count >= KNOWN_GRAPH_WEIGHTS && !lap->pass.weights)
		return add_opening_graph(lap, op->graph, index);
	if (count >= KNOWN_GRAPH_WEIGHTS && replays_again(lap, op->graph)) {
		lap->pass.again = index;
		return true;
	}
	return count && (lap->pass.replay_serial ? add_after_replay : add_weights)(lap, weights,
										   count, index);
}

static enum lap_event add_any(struct lap *lap, const struct op *op, size_t index)
{
	const struct graph *graph = op->kind == OP_GRAPH ? op->graph : NULL;
	bool uploads = op_is_plain_upload(op) || (graph && graph->uploads);
	struct progress *pass = &lap->pass;
	struct segment *segment = &pass->segment;

	if ((uploads && (segment->launched || segment->read_backs)) ||
	    (op_launches(op) && segment->read_backs)) {
		lap_close(lap);
		segment_open(lap, index);
	}
	if (op->flags & OP_LOAD && ++segment->loads == SWEEP_WEIGHTS && pass->read_backs) {
		pass->again = segment->begin;
		return LAP_MEETS_LOAD;
	}
	/* Streamed layers may run before the resident ones that will show the sweep. */
	if (op->flags & OP_STREAMED)
		pass->idle_launches = 0;
	if (op_launches(op) && add_launch(lap, op, index))
		return LAP_STARTS_OVER;
	if (op_reads_back(op)) {
		/* Another thread's comes at any moment, and parts nothing. */
		segment->read_backs += !segment->launched || op->thread == pass->thread;
		pass->read_backs++;
	}
	return LAP_GOES_ON;
}

enum lap_event lap_add(struct lap *lap, const struct op *op, size_t index)
{
	if (op->kind != OP_KERNEL || lap->pass.segment.read_backs)
		return add_any(lap, op, index);
	return add_launch(lap, op, index) ? LAP_STARTS_OVER : LAP_GOES_ON;
}
