#include "steps/census.h"

#include "steps/motif.h"

struct headcount {
	uint32_t kernel, launches;
	uint32_t own_launches;	      /* leaving out drafts */
	uint32_t first_x;	      /* its first grid in the layers */
	uint32_t lead_blocks;	      /* its largest before them */
	bool leaves, wavers, arrives; /* see struct turnover */
};

struct sighting {
	uint32_t launches, own_launches, lead_launches, in_layers;
	uint32_t absences; /* launches in the layers that do not have its first grid */
	uint32_t first_x, first_blocks, most_blocks, lead_blocks;
	bool early, late; /* in the layers' first quarter, and in their second half */
	bool recurs;	  /* there, with its first grid */
	uint32_t absence, longest_absence; /* its launches in a row with other grids */
};

static void sight_in_layers(struct sighting *sighting, const struct beat *beat, size_t quarter)
{
	uint32_t blocks = beat->blocks;

	if (!sighting->in_layers++) {
		sighting->first_x = beat_grid_x(beat);
		sighting->first_blocks = blocks;
	}
	sighting->most_blocks = MAX(sighting->most_blocks, blocks ? blocks : UINT32_MAX);
	sighting->absence = blocks == sighting->first_blocks ? 0 : sighting->absence + 1;
	sighting->absences += blocks != sighting->first_blocks;
	sighting->longest_absence = MAX(sighting->longest_absence, sighting->absence);
	sighting->early |= quarter == 0;
	sighting->late |= quarter >= 2;
	sighting->recurs |= quarter >= 2 && blocks == sighting->first_blocks;
}

static void sight(struct sighting *sightings, const struct beat *beats, struct extent extent)
{
	size_t span = extent.layers_end - extent.layers_first;
	/* The second of two layers starts before the middle, if the last norm is among them. */
	size_t quarter = extent.depth == 2 ? MAX(span / 5, 1) : (span + 3) / 4;

	for (size_t i = 0; i < extent.count; i++) {
		struct sighting *sighting = &sightings[beats[i].kernel];

		sighting->launches++;
		sighting->own_launches += i >= extent.own_first && i < extent.own_end;
		if (i < extent.layers_first) {
			sighting->lead_launches++;
			sighting->lead_blocks = MAX(sighting->lead_blocks, beats[i].blocks);
		} else if (i < extent.layers_end) {
			sight_in_layers(sighting, &beats[i], (i - extent.layers_first) / quarter);
		}
	}
}

/* The last layer may keep fewer rows, and a few drafting layers may follow it. */
static bool drops_its_grid(const struct sighting *seen, uint32_t depth)
{
	if (seen->early && seen->late && !seen->recurs)
		return true;
	return seen->early && 4 * (uint64_t)seen->longest_absence > seen->in_layers &&
	       ((uint64_t)seen->longest_absence * depth >= 2 * (uint64_t)seen->in_layers ||
		seen->longest_absence >= SHORT_PERIOD);
}

/* The most launches in a row before `end` that no copy to or from the host divides. */
static size_t longest_run(const struct beat *beats, size_t end)
{
	size_t longest = 0;

	for (size_t i = 0, run = 0; i < end; i++) {
		run = beats[i].before & AFTER_HOST ? 1 : run + 1;
		longest = MAX(longest, run);
	}
	return longest;
}

static bool is_much(size_t kinds, size_t of_kinds)
{
	return kinds > 1 && 3 * kinds >= of_kinds;
}

struct census census_take(const struct beat *beats, struct extent extent, size_t kernel_limit,
			  uint32_t least)
{
	struct census census = {.kernels = g_array_new(FALSE, FALSE, sizeof(struct headcount))};
	struct sighting *sightings = g_new0(struct sighting, kernel_limit);
	size_t lasting = 0, changed = 0, outsized = 0, foreign = 0;

	sight(sightings, beats, extent);
	for (uint32_t kernel = 0; kernel < kernel_limit; kernel++) {
		const struct sighting *seen = &sightings[kernel];
		bool is_foreign = seen->lead_launches && seen->lead_blocks != seen->first_blocks &&
				  seen->lead_blocks != seen->most_blocks;
		struct headcount count = {
			.kernel = kernel,
			.launches = seen->launches,
			.own_launches = seen->own_launches,
			.first_x = seen->first_x,
			.lead_blocks = seen->lead_blocks,
			.leaves = drops_its_grid(seen, extent.depth),
			.wavers = 2 * seen->absences > seen->in_layers,
			.arrives = is_foreign && seen->lead_launches > 1,
		};

		if (!seen->in_layers || seen->launches < least)
			continue;
		g_array_append_val(census.kernels, count);
		lasting += seen->early && seen->late;
		changed += seen->early && seen->late && !seen->recurs;
		foreign += is_foreign;
		outsized += seen->lead_blocks > seen->most_blocks;
		census.lead_launches += seen->lead_launches;
		census.tail_launches += seen->launches - seen->lead_launches - seen->in_layers;
	}
	g_free(sightings);
	/* A drafting layer may take in the prompt before this pass, but is a small part of it. */
	census.two_batches = is_much(changed, lasting) ||
			     (is_much(outsized, census.kernels->len) &&
			      (extent.own_first ? 4 : 8) * (size_t)census.lead_launches >=
				      extent.layers_end - extent.layers_first);
	census.two_batches |=
		!extent.own_first && 2 * foreign >= census.kernels->len && foreign > 1 &&
		4 * (size_t)census.lead_launches >= extent.layers_end - extent.layers_first;
	/* A draft is shallower than its model. */
	census.two_batches |=
		longest_run(beats, extent.own_first) >= extent.layers_end - extent.layers_first;
	return census;
}

struct turnover census_turnover(const struct census *census, uint32_t rows)
{
	struct turnover turnover = {0};

	for (size_t i = 0; i < census->kernels->len; i++) {
		const struct headcount *count =
			&g_array_index(census->kernels, struct headcount, i);

		turnover.leaving += count->first_x == rows && count->leaves;
		turnover.wavering += count->first_x == rows && count->wavers;
		turnover.departed += count->lead_blocks == rows && count->arrives;
		turnover.arriving += count->first_x == rows && count->arrives;
	}
	return turnover;
}

void census_clear(struct census *census)
{
	g_array_unref(census->kernels);
}

static bool are_close(uint32_t a, uint32_t b)
{
	return 5 * (uint64_t)MAX(a, b) <= 7 * (uint64_t)MIN(a, b);
}

/* Libraries pick some kernels by size, and a loop over experts varies, so not all have to agree. */
enum depth census_compare(const struct census *a, const struct census *b, bool without_drafts)
{
	unsigned shared = 0, alike = 0, fewer = 0;

	for (size_t i = 0, j = 0; i < a->kernels->len && j < b->kernels->len;) {
		const struct headcount *left = &g_array_index(a->kernels, struct headcount, i);
		const struct headcount *right = &g_array_index(b->kernels, struct headcount, j);

		i += left->kernel <= right->kernel;
		j += right->kernel <= left->kernel;
		if (left->kernel != right->kernel)
			continue;
		shared++;
		fewer += left->launches < right->launches;
		alike += are_close(left->launches, right->launches) ||
			 (without_drafts && are_close(left->own_launches, right->own_launches));
	}
	if (shared < LAYER_MIN_KERNELS)
		return DEPTH_UNKNOWN;
	if (5 * alike >= 2 * shared)
		return DEPTH_SAME;
	return 2 * fewer > shared ? DEPTH_LESS : DEPTH_MORE;
}
