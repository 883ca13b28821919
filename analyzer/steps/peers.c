#include "steps/peers.h"

#include "steps/support.h"

struct circle {
	struct member {
		const struct witnesses *witnesses;
		uint32_t tokens, claimed;
	} peers[2 * PEERS_A_SIDE];
	size_t count;
};

void peers_clear(struct peers *peers)
{
	for (size_t i = 0; i < PEERS_A_SIDE; i++)
		g_clear_pointer(&peers->earlier[i].witnesses.anatomy, anatomy_unref);
	g_clear_pointer(&peers->counted, anatomy_unref);
	peers->count = 0;
}

void peers_add(struct peers *peers, const struct candidate *step, uint32_t tokens)
{
	peers->alike = peers_latest(peers) == step->witnesses.anatomy ? peers->alike + 1 : 1;

	struct peer *peer = &peers->earlier[peers->count++ % PEERS_A_SIDE];

	g_clear_pointer(&peer->witnesses.anatomy, anatomy_unref);
	*peer = (struct peer){step->witnesses, tokens, step->count.tokens};
	anatomy_ref(step->witnesses.anatomy);
	if (tokens && peers->counted != step->witnesses.anatomy) {
		g_clear_pointer(&peers->counted, anatomy_unref);
		peers->counted = anatomy_ref(step->witnesses.anatomy);
	}
}

const struct anatomy *peers_latest(const struct peers *peers)
{
	return peers->count ? peers->earlier[(peers->count - 1) % PEERS_A_SIDE].witnesses.anatomy
			    : NULL;
}

/* The first steps make up with later ones for the earlier that they lack. */
static void gather(struct circle *circle, const struct neighbours *near)
{
	circle->count = 0;
	for (size_t i = 0; i < MIN(near->peers->count, PEERS_A_SIDE); i++) {
		const struct peer *peer = &near->peers->earlier[i];

		circle->peers[circle->count++] =
			(struct member){&peer->witnesses, peer->tokens, peer->claimed};
	}
	for (size_t i = 1; i < near->count && circle->count < G_N_ELEMENTS(circle->peers); i++) {
		uint32_t tokens = candidate_count(near->steps[i], near->counter)->tokens;

		circle->peers[circle->count++] =
			(struct member){&near->steps[i]->witnesses, tokens, tokens};
	}
}

/* Most peers are like the one before, and are not compared again. */
static bool repeats_peer(const struct circle *circle, size_t index)
{
	const struct member *peer = &circle->peers[index];

	return index && peer->witnesses->anatomy == peer[-1].witnesses->anatomy &&
	       peer->witnesses->hash == peer[-1].witnesses->hash && peer->tokens == peer[-1].tokens;
}

static enum depth compare_depths(const struct anatomy *a, const struct anatomy *b, bool speculates)
{
	enum depth depth = a == b ? DEPTH_SAME : census_compare(&a->census, &b->census, speculates);

	/* One sweep is one pass, though a draft model's weights may be swept with it. */
	return depth == DEPTH_MORE && a->sweeps ? DEPTH_UNKNOWN : depth;
}

/* A draft has a token for each sequence, and the pass that verifies it has more. A pass over the
 * same weights is deeper only by the drafts that were swept with it. */
static bool may_draft_for(const struct neighbours *near, const struct member *peer)
{
	const struct count *count = candidate_count(near->steps[0], near->counter);
	const struct anatomy *own = candidate_anatomy(near->steps[0]);
	const struct anatomy *other = peer->witnesses->anatomy;

	if (own->sweeps && other->sweeps && anatomy_is_kin(own, other))
		return false;
	return count->tokens == count->outputs && peer->claimed > count->tokens;
}

/* The parts of a pass that was cut between its layers may outnumber the steps around them. */
static bool is_part(const struct neighbours *near)
{
	const struct witnesses *own = &near->steps[0]->witnesses;

	return near->peers->counted && !own->upload_count &&
	       (own->anatomy->lead->len == own->anatomy->census.lead_launches ||
		!own->anatomy->tail->len) &&
	       compare_depths(own->anatomy, near->peers->counted, true) == DEPTH_LESS;
}

/* As in most of a run of decode steps. */
static bool are_all_like_first(const struct neighbours *near)
{
	const struct anatomy *anatomy = candidate_anatomy(near->steps[0]);

	if (near->peers->alike < PEERS_A_SIDE || peers_latest(near->peers) != anatomy)
		return false;
	for (size_t i = 1; i < MIN(near->count, 1 + PEERS_A_SIDE); i++)
		if (candidate_anatomy(near->steps[i]) != anatomy)
			return false;
	return true;
}

/* Drafts may outnumber the steps, but lie between deeper passes. */
bool peers_show_one_pass(const struct neighbours *near)
{
	const struct anatomy *anatomy = candidate_anatomy(near->steps[0]);
	struct circle circle;
	unsigned drafting = anatomy->drafts;
	bool deeper_before = false, deeper_after = false, like_after_that = false;
	enum depth depth = DEPTH_UNKNOWN;
	int votes = 0;

	if (is_part(near))
		return false;
	if (!anatomy->own_first && are_all_like_first(near))
		return true;
	gather(&circle, near);
	for (size_t i = 0; i < circle.count; i++)
		drafting += circle.peers[i].witnesses->anatomy->drafts;
	/* Where no other step has drafts, these are layers that were cut off. */
	if (anatomy->own_first && drafting == 1 && circle.count > 1)
		return false;
	for (size_t i = 0; i < circle.count; i++) {
		if (!repeats_peer(&circle, i))
			depth = compare_depths(anatomy, circle.peers[i].witnesses->anatomy,
					       drafting > 1);
		if (depth == DEPTH_LESS && may_draft_for(near, &circle.peers[i]))
			return false;
		votes += depth == DEPTH_SAME ? 1 : depth == DEPTH_UNKNOWN ? 0 : -1;
		like_after_that |= deeper_after && depth == DEPTH_SAME;
		*(i < near->peers->count && i < PEERS_A_SIDE ? &deeper_before : &deeper_after) |=
			depth == DEPTH_LESS;
	}
	return votes >= 0 &&
	       !(near->peers->count ? deeper_before && deeper_after : like_after_that);
}

bool peers_belie_count(const struct neighbours *near)
{
	const struct anatomy *anatomy = candidate_anatomy(near->steps[0]);
	uint32_t tokens = candidate_count(near->steps[0], near->counter)->tokens;
	struct circle circle;
	struct scale scale;
	int votes = 0;

	if (!tokens || peers_latest(near->peers) == anatomy ||
	    (near->count > 1 && candidate_anatomy(near->steps[1]) == anatomy))
		return false;
	gather(&circle, near);
	for (size_t i = 0; i < circle.count; i++) {
		const struct yardstick peer = {circle.peers[i].witnesses->anatomy,
					       circle.peers[i].tokens, circle.peers[i].tokens};

		if (!peer.tokens)
			continue;
		if (!repeats_peer(&circle, i))
			scale_init(&scale, anatomy, &peer);
		if (scale_outruns(&scale, tokens))
			votes++;
		else if (scale.count && peer.tokens / 2 <= tokens)
			votes--;
	}
	return votes > 0;
}

static unsigned uploads_for(const struct witnesses *witnesses, uint64_t tokens)
{
	return witnesses_uploads_of(witnesses, tokens) +
	       witnesses_uploads_of(witnesses, 2 * tokens);
}

/* The other pass has the same grid for the norm, though its layers agree on another size. */
static bool has_fixed_norm(const struct anatomy *anatomy, const struct anatomy *other,
			   uint32_t tokens)
{
	uint32_t common = support_consensus(anatomy).rows, others = support_consensus(other).rows;

	return common && others && common != tokens && common != others &&
	       support_of(other, tokens, 0).place >= PLACE_FIRST;
}

bool peers_share_witness(const struct neighbours *near)
{
	const struct witnesses *own = &near->steps[0]->witnesses;
	const struct count *count = candidate_count(near->steps[0], near->counter);
	struct circle circle;

	if (!count->reading.uploaded || count->measured || count->tokens <= FEW_TOKENS)
		return false;
	gather(&circle, near);
	for (size_t i = 0; i < circle.count; i++) {
		const struct witnesses *other = circle.peers[i].witnesses;

		if (repeats_peer(&circle, i))
			continue;
		if (circle.peers[i].tokens && circle.peers[i].tokens < count->tokens / 4 &&
		    uploads_for(other, count->tokens) >= uploads_for(own, count->tokens))
			return true;
		if (!count->reading.firm && other->anatomy != own->anatomy &&
		    has_fixed_norm(own->anatomy, other->anatomy, count->tokens))
			return true;
	}
	return false;
}
