/* A weight is a spot that one launch of a step points to, where an activation has a writer and a
 * reader. A KV cache can look the same, but has one or two launches a layer to the weights' four or
 * more. Its size is the room up to the next spot, less the holes that its like give away. */
#include "bandwidth/made.h"

#include <stdlib.h>

#include "gputap/order.h"
#include "timeline/catalog.h"

#define MATRIX_RATIO 16 /* to the smallest thing that a step reads */
#define AGREEMENT 0.02
#define FILLED_LAUNCHES 3

#define UNWRITTEN "nothing shows which of the memory that was never uploaded holds weights"
#define UNSIZED "nothing shows where some weights that were made on the device end"

struct candidate {
	struct use *use;
	const struct origin *origin;
	struct room room;
	bool matrix;
	/* For the sort at hand */
	uint64_t group;
	double measure;
	bool trimmed;
};

struct survey {
	struct sweep *sweep;
	const struct lineage *lineage;
	GArray *candidates;
	uint64_t vector_bytes; /* a matrix is larger */
};

#define CANDIDATES_EACH(candidate, array)                                                          \
	for (struct candidate *candidate = (struct candidate *)(array)->data;                      \
	     candidate && candidate < (struct candidate *)(array)->data + (array)->len;            \
	     candidate++)

static void list_candidates(struct survey *survey)
{
	const struct sweep *sweep = survey->sweep;
	uint64_t least = UINT64_MAX, most = 0;

	for (size_t i = 0; i < sweep->uses->len; i++) {
		struct use *use = sweep_use(sweep, i);
		struct candidate candidate = {.use = use,
					      .origin = lineage_origin(survey->lineage, use->spot)};
		uint64_t bytes = use->bytes.high;

		if (use->spot && use_is_private(sweep, use) &&
		    (!bytes || candidate.origin->maker) &&
		    memory_spot(sweep->memory, use->spot)->copied <= candidate.origin->made_at) {
			candidate.room =
				use->extent_bytes
					? (struct room){.bytes = use->extent_bytes}
					: lineage_room(survey->lineage, sweep->memory, use->spot);
			bytes = candidate.room.bytes;
			g_array_append_val(survey->candidates, candidate);
		}
		least = bytes ? MIN(least, bytes) : least;
		most = MAX(most, bytes);
	}
	survey->vector_bytes = MIN(least, VECTOR_MOST_BYTES / MATRIX_RATIO) * MATRIX_RATIO;
	if (most <= survey->vector_bytes)
		survey->vector_bytes = 0;
	CANDIDATES_EACH(candidate, survey->candidates)
	candidate->matrix = candidate->room.bytes > survey->vector_bytes;
}

/* Of `kernel`, or of any. */
static size_t launches_with_matrix(const struct survey *survey, const struct kernel *kernel)
{
	const struct sweep *sweep = survey->sweep;
	size_t found = 0, previous = SIZE_MAX;

	for (size_t i = 0; i < sweep->uses->len; i++) {
		const struct use *use = sweep_use(sweep, i);

		if (use->bytes.high > survey->vector_bytes && use->first != previous &&
		    (!kernel || sweep_launch(sweep, use->first)->kernel == kernel)) {
			previous = use->first;
			found++;
		}
	}
	return found;
}

/* Large uploads that came after their allocation was in use: streamed always from the same place,
 * or loaded late. An input differs in that its kernel reads no other such matrices. */
static bool take_filled(struct survey *survey)
{
	g_autoptr(GHashTable) verdicts = g_hash_table_new(NULL, NULL);
	bool any = false;

	CANDIDATES_EACH(candidate, survey->candidates)
	{
		struct use *use = candidate->use;
		uint64_t bytes = memory_filled_bytes(survey->sweep->memory, use->spot,
						     candidate->room.bytes);

		if (!candidate->origin->maker)
			use->bytes =
				amount_of(bytes && use->extent_bytes ? use->extent_bytes : bytes,
					  BASIS_INFERRED);
	}
	CANDIDATES_EACH(candidate, survey->candidates)
	{
		struct use *use = candidate->use;
		struct kernel *kernel = sweep_launch(survey->sweep, use->first)->kernel;

		if (candidate->origin->maker || !use->bytes.high)
			continue;
		if (!g_hash_table_contains(verdicts, kernel))
			g_hash_table_insert(verdicts, kernel,
					    GSIZE_TO_POINTER(launches_with_matrix(survey, kernel)));
		use->made =
			GPOINTER_TO_SIZE(g_hash_table_lookup(verdicts, kernel)) >= FILLED_LAUNCHES;
		if (!use->made)
			use->bytes = (struct figure){0};
		candidate->trimmed = use->streamed = use->made;
		any |= use->made;
	}
	return any;
}

static void candidate_accept(struct candidate *candidate, enum basis basis)
{
	candidate->use->made = true;
	candidate->use->bytes = amount_of(candidate->room.bytes, basis);
}

static void candidate_doubt(struct candidate *candidate)
{
	candidate->use->made = candidate->trimmed = true;
	candidate->use->bytes = amount_between(0, candidate->room.bytes, UNWRITTEN);
}

static bool take_descendants(struct survey *survey)
{
	size_t matrices = 0;

	CANDIDATES_EACH(candidate, survey->candidates)
	matrices += candidate->matrix && candidate->origin->descends;
	CANDIDATES_EACH(candidate, survey->candidates)
	if (matrices > 1 && candidate->origin->descends)
		candidate_accept(candidate, BASIS_INFERRED);
	return matrices > 1;
}

/* What vouches for a matrix of no descent: the kernel that wrote it, or else a product that has it
 * for an operand. 0 for neither. */
static uint64_t candidate_voucher(const struct candidate *candidate)
{
	if (candidate->origin->maker)
		return candidate->origin->maker->index + 2;
	return candidate->use->extent_bytes && candidate->use->extent_kind == OPERANDS_PRODUCT;
}

/* Counts the launches that have such matrices, and those of the voucher that has most. */
static size_t count_strangers(const struct survey *survey, uint64_t *best, size_t *best_launches)
{
	g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
	size_t launches = 0, previous = SIZE_MAX;

	CANDIDATES_EACH(candidate, survey->candidates)
	{
		void *voucher = GSIZE_TO_POINTER(candidate_voucher(candidate));

		if (candidate->use->bytes.high || !candidate->matrix ||
		    candidate->use->first == previous)
			continue;

		size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, voucher)) + 1;

		g_hash_table_insert(counts, voucher, GSIZE_TO_POINTER(count));
		previous = candidate->use->first;
		launches++;
		if (voucher && count > *best_launches) {
			*best = candidate_voucher(candidate);
			*best_launches = count;
		}
	}
	return launches;
}

static bool take_strangers(struct survey *survey)
{
	uint64_t best = 0;
	size_t vouched = 0, strangers = count_strangers(survey, &best, &vouched);
	size_t known = launches_with_matrix(survey, NULL);

	if (strangers < 2 || 3 * strangers < 2 * known)
		return false;
	CANDIDATES_EACH(candidate, survey->candidates)
	{
		struct use *use = candidate->use;

		if (use->bytes.high)
			continue;
		if (best && candidate_voucher(candidate) == best) {
			candidate_accept(candidate,
					 use->extent_bytes ? BASIS_INFERRED : BASIS_ESTIMATED);
		} else if (3 * (strangers - vouched) >= 2 * (known + vouched)) {
			candidate_doubt(candidate);
		}
	}
	return true;
}

static bool launch_has_matrix(const struct survey *survey, size_t launch)
{
	size_t count;

	for (const uint32_t *link = sweep_links(survey->sweep, launch, &count); count--; link++)
		if (sweep_use(survey->sweep, *link)->bytes.high > survey->vector_bytes)
			return true;
	return false;
}

static bool runs_once(const struct sweep *sweep, const struct kernel *kernel)
{
	size_t count = 0;

	for (size_t i = 0; i < sweep_launches(sweep); i++)
		count += sweep_launch(sweep, i)->kernel == kernel;
	return count == 1;
}

/* A kernel that reads matrices elsewhere is given no KV cache, and one that runs once neither. */
static void take_stragglers(struct survey *survey)
{
	CANDIDATES_EACH(candidate, survey->candidates)
	{
		struct use *use = candidate->use;
		const struct kernel *kernel = sweep_launch(survey->sweep, use->first)->kernel;

		if (!use->bytes.high && !candidate->matrix && candidate->origin->maker)
			candidate_accept(candidate, BASIS_INFERRED);
		if (use->bytes.high || !candidate->matrix || launch_has_matrix(survey, use->first))
			continue;

		bool multiplies = launches_with_matrix(survey, kernel) > 0;

		if (candidate_voucher(candidate) &&
		    (multiplies || runs_once(survey->sweep, kernel)))
			candidate_accept(candidate, BASIS_ESTIMATED);
		else if (multiplies)
			candidate_doubt(candidate);
	}
}

static bool needs_trimming(const struct candidate *candidate)
{
	return candidate->use->made && !candidate->trimmed && !candidate->use->extent_bytes;
}

static int candidate_compare(const void *first, const void *second)
{
	const struct candidate *a = first, *b = second;
	double x = a->room.bytes / a->measure, y = b->room.bytes / b->measure;

	return a->group != b->group ? ORDER(a->group, b->group) : ORDER(x, y);
}

/* A hole only adds room. Where `quorum` of a group have the same room for their measure, the others
 * are of that size too. */
static void trim_group(struct candidate *group, size_t count, double quorum)
{
	const struct candidate *median = &group[(count - 1) / 2];
	double ratio = median->room.bytes / median->measure;
	size_t agreeing = 0;

	for (size_t i = 0; i < count; i++)
		agreeing += fabs(group[i].room.bytes / group[i].measure / ratio - 1) <= AGREEMENT;
	for (size_t i = 0; i < count && count > 1; i++) {
		struct figure *bytes = &group[i].use->bytes;
		double least = group->room.bytes / group->measure * group[i].measure;
		double expected = ratio * group[i].measure;

		if (!needs_trimming(&group[i]))
			continue;
		if (agreeing >= quorum * count) {
			*bytes = amount_of(bytes->high > expected * (1 + AGREEMENT) ? expected
										    : bytes->high,
					   bytes->basis);
			group[i].trimmed = true;
		} else if (!group[i].room.whole) {
			bytes->low = fmin(bytes->low, least);
			bytes->basis = BASIS_ESTIMATED;
		}
	}
}

static void trim_groups(GArray *candidates, double quorum)
{
	struct candidate *all = (struct candidate *)candidates->data;

	g_array_sort(candidates, candidate_compare);
	for (size_t first = 0, end = 0; first < candidates->len; first = end) {
		while (end < candidates->len && all[end].group == all[first].group)
			end++;
		if (all[first].group)
			trim_group(all + first, end - first, quorum);
	}
}

/* One kernel makes results in a fixed proportion to its sources. */
static void trim_by_source(struct survey *survey)
{
	CANDIDATES_EACH(candidate, survey->candidates)
	{
		const struct origin *origin = candidate->origin;
		uint64_t bytes =
			lineage_source_bytes(survey->lineage, survey->sweep->memory, origin);

		candidate->measure = MAX(bytes, 1);
		candidate->group = bytes && candidate->use->made ? origin->maker->index + 1 : 0;
	}
	trim_groups(survey->candidates, 0.5);
}

/* Layers have the same weight between the same launches. */
static void trim_by_layer(struct survey *survey)
{
	const struct sweep *sweep = survey->sweep;

	CANDIDATES_EACH(candidate, survey->candidates)
	{
		size_t index = candidate->use->first;
		size_t end = MIN(index + 2, sweep_launches(sweep));
		uint64_t hash = candidate->use->place + 1;

		for (size_t i = index ? index - 1 : 0; i < end; i++)
			hash = hash_mix(hash_mix(hash, sweep_launch(sweep, i)->kernel->index),
					sweep_launch(sweep, i)->blocks);
		candidate->measure = 1;
		candidate->group = needs_trimming(candidate) && !candidate->room.whole ? hash : 0;
	}
	trim_groups(survey->candidates, 0.75);
}

/* The last norm has neighbours of its own, and is as long as the others of its kernel. */
static void trim_vectors(struct survey *survey)
{
	g_autoptr(GHashTable) sizes = g_hash_table_new(NULL, NULL);

	for (int pass = 0; pass < 2; pass++) {
		CANDIDATES_EACH(candidate, survey->candidates)
		{
			struct figure *bytes = &candidate->use->bytes;
			struct kernel *kernel =
				sweep_launch(survey->sweep, candidate->use->first)->kernel;
			uint64_t most = GPOINTER_TO_SIZE(g_hash_table_lookup(sizes, kernel));

			if (!pass && candidate->trimmed && bytes->high > most) {
				g_hash_table_insert(sizes, kernel,
						    GSIZE_TO_POINTER((uint64_t)bytes->high));
			} else if (pass && needs_trimming(candidate) && most &&
				   most <= survey->vector_bytes) {
				*bytes = amount_of(fmin(bytes->high, most), BASIS_INFERRED);
				candidate->trimmed = true;
			}
		}
	}
}

/* What a maker read or wrote, and a step now passes on, was freed and given out anew. */
static void drop_reused(struct survey *survey)
{
	for (size_t i = 0; i < survey->sweep->uses->len; i++) {
		struct use *use = sweep_use(survey->sweep, i);
		const struct origin *origin = lineage_origin(survey->lineage, use->spot);

		if (!use->made && (origin->maker || origin->read_at) &&
		    (origin->maker || !use_is_private(survey->sweep, use)))
			use->bytes = (struct figure){0};
	}
}

struct made made_find(struct sweep *sweep, const struct lineage *lineage)
{
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
	struct survey survey = {sweep, lineage, candidates, 0};

	list_candidates(&survey);

	bool filled = take_filled(&survey), descends = take_descendants(&survey);

	if (descends)
		drop_reused(&survey);
	if (!take_strangers(&survey) && !descends)
		return (struct made){.any = filled};
	take_stragglers(&survey);
	trim_by_layer(&survey);
	trim_by_source(&survey);
	trim_vectors(&survey);
	CANDIDATES_EACH(candidate, candidates)
	if (needs_trimming(candidate) && candidate->room.open)
		candidate->use->bytes = amount_between(0, candidate->room.bytes, UNSIZED);
	return (struct made){true, descends};
}
