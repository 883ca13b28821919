#include "steps/drafts.h"

#define DRAFT_MAX_PASSES 17
#define ROUNDS_NEEDED 2

void drafter_clear(struct drafter *drafter)
{
	g_clear_pointer(&drafter->draft, anatomy_unref);
	g_clear_pointer(&drafter->target, anatomy_unref);
	*drafter = (struct drafter){0};
}

static int64_t pass_ns(const struct pass *pass)
{
	return pass_op(pass, pass->result)->end_ns - pass_op(pass, pass->body)->start_low_ns;
}

static bool is_smaller(const struct candidate *draft, const struct candidate *target)
{
	const struct anatomy *small = candidate_anatomy(draft), *large = candidate_anatomy(target);

	if (small->sweeps && large->sweeps && small->weights != large->weights)
		return small->weights < large->weights;
	if (anatomy_is_shorter(small, large))
		return true;
	return small->motif.depth <= large->motif.depth &&
	       pass_ns(&draft->pass) < pass_ns(&target->pass);
}

/* A model whose layers come in groups may seem no deeper than its draft. */
static bool are_alike(const struct anatomy *a, const struct anatomy *b)
{
	return anatomy_is_kin(a, b) && ((a->sweeps && b->sweeps) ||
					!(anatomy_is_shorter(a, b) || anatomy_is_shorter(b, a)));
}

static bool are_kin(const struct candidate *a, const struct candidate *b)
{
	return are_alike(candidate_anatomy(a), candidate_anatomy(b));
}

/* One model's compiled passes are shorter than its eager ones too, but run other kernels. */
static bool is_other_model(const struct anatomy *small, const struct anatomy *large)
{
	if (small->sweeps && large->sweeps)
		return !anatomy_is_kin(small, large);
	return census_compare(&small->census, &large->census, false) == DEPTH_LESS;
}

/* A model that serves requests of its own would have a prompt among its passes. */
static bool drafts_evenly(struct counter *counter, struct candidate **passes, size_t count)
{
	uint32_t tokens = candidate_count(passes[0], counter)->tokens;

	for (size_t i = 0; i < count; i++)
		if (candidate_count(passes[i], counter)->tokens != tokens ||
		    candidate_count(passes[i], counter)->outputs != tokens)
			return false;
	return tokens && tokens <= GRAPH_MAX_ROWS;
}

/* With no counts to go by. Layers that read back may be the parts of a prompt's pass, cut at one
 * that does not; and the model's own pass may seem shallow, though it launches as much. */
static bool drafts_unseen(const struct anatomy *draft, const struct anatomy *target)
{
	return target->one_graph && !draft->copies_inside &&
	       census_compare(&draft->census, &target->census, false) != DEPTH_SAME;
}

/* Whether the latest candidate verifies what the passes before it drafted, a token a pass. */
static bool ends_round(struct counter *counter, struct candidate **queue, size_t count)
{
	struct candidate *target = queue[count - 1], *draft = queue[count - 2];
	size_t passes = 1;

	if (!draft->is_step || are_kin(draft, target) || !is_smaller(draft, target))
		return false;
	while (passes + 1 < count && queue[count - 2 - passes]->is_step &&
	       are_kin(queue[count - 2 - passes], draft))
		passes++;
	if (passes > DRAFT_MAX_PASSES || passes + 1 == count ||
	    !queue[count - 2 - passes]->is_step || !are_kin(queue[count - 2 - passes], target))
		return false;

	uint64_t drafted = candidate_count(draft, counter)->tokens;
	const struct count *verified = candidate_count(target, counter);

	if (drafts_evenly(counter, queue + count - 1 - passes, passes) &&
	    is_other_model(candidate_anatomy(draft), candidate_anatomy(target)) &&
	    (passes > 1 || verified->tokens >= 2 * drafted))
		return true;
	if (!target->pass.has_output && !verified->sampled)
		return false;
	if (!drafted || !verified->tokens)
		return passes > 1 &&
		       drafts_unseen(candidate_anatomy(draft), candidate_anatomy(target));
	/* A prompt may ride along. */
	if (passes > 1 && verified->outputs > drafted &&
	    anatomy_is_shallower(candidate_anatomy(draft), candidate_anatomy(target)))
		return true;
	return (verified->outputs == verified->tokens ||
		(verified->outputs == drafted &&
		 !anatomy_is_kin(candidate_anatomy(draft), candidate_anatomy(target)))) &&
	       verified->tokens > drafted && verified->tokens <= drafted * (passes + 1);
}

static void mark(const struct drafter *drafter, struct candidate *candidate)
{
	if (!candidate->is_step || !are_alike(candidate_anatomy(candidate), drafter->draft))
		return;
	candidate->is_step = false;
	candidate->is_draft = true;
}

/* The small model runs on its own again if the large one stays away. */
static bool target_is_gone(struct candidate **queue, size_t count)
{
	size_t drafts = 0;

	while (drafts + 1 < count && queue[count - 2 - drafts]->is_draft)
		drafts++;
	if (drafts <= DRAFT_MAX_PASSES + ROUNDS_NEEDED)
		return false;
	for (size_t i = count - 1 - drafts; i < count - 1; i++) {
		queue[i]->is_draft = false;
		queue[i]->is_step = true;
	}
	return true;
}

/* Where drafts are so small as to lie inside the steps, a few may still be cut as passes. */
static void mark_strays(struct drafter *drafter, struct candidate **queue, size_t count)
{
	const struct anatomy *latest = candidate_anatomy(queue[count - 1]);

	/* A pipeline's joined passes sample nothing to draft from. */
	if (latest->drafts && latest->motif.depth >= drafter->holder_depth &&
	    (queue[count - 1]->pass.has_output || latest->tail->len > POOL_LAUNCHES)) {
		drafter->holders++;
		drafter->holder_depth = latest->motif.depth;
		drafter->holder_span = motif_span(&latest->motif);
	}
	for (size_t i = 0; i < count && drafter->holders >= ROUNDS_NEEDED; i++) {
		if (!queue[i]->is_step ||
		    candidate_anatomy(queue[i])->motif.depth * 3 > drafter->holder_depth ||
		    motif_span(&candidate_anatomy(queue[i])->motif) * 2 > drafter->holder_span)
			continue;
		queue[i]->is_step = false;
		queue[i]->is_draft = true;
	}
}

/* A loop with a head in every round, and ids for a result, drafts on from the deeper pass before
 * it. */
static bool loops_over_drafts(struct candidate **queue, size_t count)
{
	const struct candidate *latest = queue[count - 1], *before = queue[count - 1 - (count > 1)];
	const struct anatomy *anatomy = candidate_anatomy(latest);

	return before->is_step && !anatomy->sweeps && !anatomy->tail->len &&
	       latest->witnesses.upload_count < INPUT_UPLOADS && !anatomy->copies_inside &&
	       latest->pass.output_bytes && latest->pass.output_bytes < STATE_MIN_BYTES &&
	       before->pass.has_output && candidate_anatomy(before)->tail->len &&
	       2 * anatomy->motif.depth <= candidate_anatomy(before)->motif.depth &&
	       motif_span(&anatomy->motif) < motif_span(&candidate_anatomy(before)->motif);
}

bool drafter_watch(struct drafter *drafter, struct counter *counter, struct candidate **queue,
		   size_t count)
{
	struct candidate *latest = queue[count - 1];

	if (latest->declaration.label.kind == LABEL_DRAFT || loops_over_drafts(queue, count)) {
		latest->is_step = false;
		latest->is_draft = true;
	} else if (drafter->rounds >= ROUNDS_NEEDED) {
		if (target_is_gone(queue, count))
			drafter_clear(drafter);
		else
			mark(drafter, latest);
	} else if (candidate_anatomy(latest)->drafts || drafter->holders >= ROUNDS_NEEDED) {
		mark_strays(drafter, queue, count);
	} else if (count > 2 && ends_round(counter, queue, count)) {
		unsigned rounds = drafter->target && anatomy_is_kin(drafter->target,
								    candidate_anatomy(latest))
					  ? drafter->rounds
					  : 0;

		drafter_clear(drafter);
		drafter->target = anatomy_ref(latest->witnesses.anatomy);
		drafter->draft = anatomy_ref(queue[count - 2]->witnesses.anatomy);
		drafter->rounds = rounds + 1;
		for (size_t i = 0; i < count && drafter->rounds == ROUNDS_NEEDED; i++)
			mark(drafter, queue[i]);
	} else {
		return false;
	}
	return true;
}
