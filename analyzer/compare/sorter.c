#include "compare/sorter.h"

#include <math.h>

#include "compare/statistics.h"
#include "gputap/order.h"

/* An engine runs a new size of decode step by hand, then captures it, then replays it. */
#define COLD_DECODE_STEPS 3
#define BLOCKS_LEAST 4
#define BLOCKS_MOST 16
#define PILE_LIMIT 4096
/* Timed steps that a pile keeps: many, until all piles together have kept the budget. */
#define KEPT_MANY 4096
#define KEPT_FEW 64
#define KEPT_BUDGET (1 << 16)
#define MARKED_LEAST 5

/* The first steps of a size load kernels and allocate; the first of a phase do more still. */
enum chill { CHILL_NONE, CHILL_SIZE, CHILL_PHASE };

struct kept {
	float time_s, part_s[SLICE_COUNT];
	bool marked;
};

/* Steps in a row */
struct block {
	double steps, timed;
	double sum[MEASURE_COUNT];
};

struct pile {
	enum series series;
	enum chill chill;
	uint64_t size; /* its key, but for the context */
	double steps, tokens, context;
	struct block blocks[BLOCKS_MOST];
	size_t block_count;
	uint64_t block_steps;
	GArray *kept; /* in order of time; one in `thinning`, at random */
	uint64_t thinning;
	double part_s[2][SLICE_COUNT]; /* of all timed steps, and of the marked ones */
	double marked_steps;
};

struct sorter {
	GHashTable *piles; /* key and chill -> struct pile */
	GHashTable *sizes; /* size -> its steps so far, while they are cold */
	uint64_t steps[SERIES_COUNT];
	size_t kept;
	uint64_t random;
	struct pile *last;
	uint64_t last_key;
};

static void pile_free(void *data)
{
	struct pile *pile = data;

	g_array_unref(pile->kept);
	g_free(pile);
}

struct sorter *sorter_new(void)
{
	struct sorter *sorter = g_new0(struct sorter, 1);

	sorter->piles = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, pile_free);
	sorter->sizes = g_hash_table_new(NULL, NULL);
	return sorter;
}

void sorter_free(struct sorter *sorter)
{
	g_hash_table_unref(sorter->piles);
	g_hash_table_unref(sorter->sizes);
	g_free(sorter);
}

/* The same log always gives the same draws. */
static uint32_t sorter_draw(struct sorter *sorter)
{
	sorter->random = hash_mix(sorter->random, 1);
	return sorter->random >> 32;
}

static enum chill take_chill(struct sorter *sorter, enum series series, uint64_t size)
{
	size_t seen = GPOINTER_TO_SIZE(g_hash_table_lookup(sorter->sizes, GSIZE_TO_POINTER(size)));

	if (seen >= (series == SERIES_DECODE ? COLD_DECODE_STEPS : 1))
		return CHILL_NONE;
	g_hash_table_insert(sorter->sizes, GSIZE_TO_POINTER(size), GSIZE_TO_POINTER(seen + 1));
	return sorter->steps[series]++ ? CHILL_SIZE : CHILL_PHASE;
}

/* NULL once there are too many. */
static struct pile *pile_for(struct sorter *sorter, const struct observation *step)
{
	uint64_t key = cohort_key(step->series, 0, step->tokens, step->context);

	if (sorter->last && sorter->last_key == key && sorter->last->chill == CHILL_NONE)
		return sorter->last;

	uint64_t size = cohort_key(step->series, 0, step->tokens, 0);
	enum chill chill = take_chill(sorter, step->series, size);
	uint64_t own_key = cohort_key(step->series, chill, step->tokens, step->context);
	struct pile *pile = g_hash_table_lookup(sorter->piles, &own_key);

	if (!pile && g_hash_table_size(sorter->piles) < PILE_LIMIT) {
		pile = g_new(struct pile, 1);
		*pile = (struct pile){
			.series = step->series,
			.chill = chill,
			.size = size,
			.block_steps = 1,
			.kept = g_array_new(FALSE, FALSE, sizeof(struct kept)),
			.thinning = 1,
		};
		g_hash_table_insert(sorter->piles, g_memdup2(&own_key, sizeof(own_key)), pile);
	}
	sorter->last_key = key;
	return sorter->last = pile;
}

static void block_add(struct block *sum, const struct block *block)
{
	sum->steps += block->steps;
	sum->timed += block->timed;
	for (int measure = 0; measure < MEASURE_COUNT; measure++)
		sum->sum[measure] += block->sum[measure];
}

/* When the blocks run out, neighbours are joined. */
static struct block *pile_open_block(struct pile *pile)
{
	if (pile->block_count && pile->blocks[pile->block_count - 1].steps < pile->block_steps)
		return &pile->blocks[pile->block_count - 1];
	if (pile->block_count == BLOCKS_MOST) {
		pile->block_count /= 2;
		pile->block_steps *= 2;
		for (size_t i = 0; i < pile->block_count; i++) {
			pile->blocks[i] = pile->blocks[2 * i];
			block_add(&pile->blocks[i], &pile->blocks[2 * i + 1]);
		}
	}
	pile->blocks[pile->block_count] = (struct block){0};
	return &pile->blocks[pile->block_count++];
}

/* Drops one of each pair. A fixed choice would fall in step with a period of the engine's. */
static void pile_thin(struct pile *pile, struct sorter *sorter)
{
	struct kept *kept = (struct kept *)pile->kept->data;
	size_t count = pile->kept->len / 2;

	for (size_t i = 0; i < count; i++)
		kept[i] = kept[2 * i + sorter_draw(sorter) % 2];
	g_array_set_size(pile->kept, count);
	pile->thinning *= 2;
}

static void pile_add_time(struct pile *pile, struct sorter *sorter, const struct observation *step)
{
	struct kept kept = {.time_s = step->time_s, .marked = split_is_marked(step->split)};

	pile->marked_steps += kept.marked;
	for (int part = 0; part < SLICE_COUNT; part++) {
		kept.part_s[part] =
			1e-9 * (part < PART_COUNT ? step->split->part_ns[part]
						  : step->split->detail_ns[part - PART_COUNT]);
		pile->part_s[false][part] += kept.part_s[part];
		pile->part_s[true][part] += kept.marked ? kept.part_s[part] : 0;
	}
	if (sorter_draw(sorter) % pile->thinning)
		return;
	g_array_append_val(pile->kept, kept);
	sorter->kept += pile->thinning == 1;
	if (pile->kept->len >= (sorter->kept < KEPT_BUDGET ? KEPT_MANY : KEPT_FEW))
		pile_thin(pile, sorter);
}

void sorter_add(struct sorter *sorter, const struct observation *step)
{
	struct pile *pile = pile_for(sorter, step);

	if (!pile)
		return;

	struct block *block = pile_open_block(pile);

	pile->steps++;
	pile->tokens += step->tokens;
	pile->context += step->context;
	block->steps++;
	for (int measure = MEASURE_TIMES; measure < MEASURE_COUNT; measure++)
		block->sum[measure] += step->count[measure];
	if (!(step->time_s > 0))
		return;
	block->timed++;
	block->sum[MEASURE_MEAN] += step->time_s;
	pile_add_time(pile, sorter, step);
}

static double block_mean(const struct block *block, enum measure measure)
{
	double steps = measure == MEASURE_MEAN ? block->timed : block->steps;

	return steps ? block->sum[measure] / steps : NAN;
}

static void summarise_means(const struct pile *pile, struct cohort *cohort)
{
	struct block blocks[BLOCKS_MOST], all = {0};
	size_t count = 0;

	/* A last block that has only begun goes with the one before. */
	for (size_t i = 0; i < pile->block_count; i++) {
		block_add(&all, &pile->blocks[i]);
		if (count && pile->blocks[i].steps < pile->block_steps)
			block_add(&blocks[count - 1], &pile->blocks[i]);
		else
			blocks[count++] = pile->blocks[i];
	}
	cohort->blocks = count;
	for (int measure = MEASURE_MEAN; measure < MEASURE_COUNT; measure++) {
		struct moments means = {0};

		for (size_t i = 0; i < count; i++)
			if (!isnan(block_mean(&blocks[i], measure)))
				moments_add(&means, block_mean(&blocks[i], measure));
		cohort->value[measure] = block_mean(&all, measure);
		cohort->error[measure] =
			means.count < BLOCKS_LEAST ? NAN : sqrt(means.variance / means.count);
	}
}

/* The blocks' medians are spread about their own median, so that one stalled block, which does not
 * move the median of all, does not widen its error either. */
static double median_error(double *medians, size_t count)
{
	const double deviation_per_distance = 1.4826; /* of a normal distribution */
	double middle = median_of(medians, count);

	for (size_t i = 0; i < count; i++)
		medians[i] = fabs(medians[i] - middle);
	return count < BLOCKS_LEAST
		       ? NAN
		       : deviation_per_distance * median_of(medians, count) / sqrt(count);
}

static void summarise_median(const struct pile *pile, struct cohort *cohort)
{
	size_t count = pile->kept->len, blocks = MIN(count, (size_t)cohort->blocks);
	g_autofree double *times = g_new(double, count);
	double medians[BLOCKS_MOST];

	for (size_t i = 0; i < count; i++)
		times[i] = g_array_index(pile->kept, struct kept, i).time_s;
	for (size_t i = 0; i < blocks; i++) {
		size_t first = count * i / blocks;

		medians[i] = median_of(times + first, count * (i + 1) / blocks - first);
	}
	cohort->value[MEASURE_MEDIAN] = median_of(times, count);
	cohort->fast_s = count ? times[count / 10] : 0;
	cohort->error[MEASURE_MEDIAN] = median_error(medians, blocks);
}

static void set_shares(double *share, const double *part_s)
{
	double sum_s = 0;

	for (int part = 0; part < PART_COUNT; part++)
		sum_s += part_s[part];
	for (int part = 0; part < SLICE_COUNT; part++)
		share[part] = sum_s > 0 ? part_s[part] / sum_s : part == PART_RESIDUAL;
}

static int kept_compare(const void *first, const void *second)
{
	const struct kept *a = first, *b = second;

	return ORDER(a->time_s, b->time_s);
}

/* Steps with marked copies stand for the others. The typical ones are the middle fifth by time. */
static void summarise_ledger(const struct pile *pile, struct cohort *cohort)
{
	g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(struct kept));
	const struct kept *kept = (const struct kept *)pile->kept->data;
	double typical_s[SLICE_COUNT] = {0};
	size_t marked = 0;

	for (size_t i = 0; i < pile->kept->len; i++)
		marked += kept[i].marked;
	for (size_t i = 0; i < pile->kept->len; i++)
		if (kept[i].marked || marked < MARKED_LEAST)
			g_array_append_val(steps, kept[i]);
	g_array_sort(steps, kept_compare);
	for (size_t first = steps->len * 2 / 5, i = first; i < steps->len - first; i++)
		for (int part = 0; part < SLICE_COUNT; part++)
			typical_s[part] += g_array_index(steps, struct kept, i).part_s[part];
	set_shares(cohort->share[MEASURE_MEDIAN], typical_s);
	set_shares(cohort->share[MEASURE_MEAN], pile->part_s[pile->marked_steps >= MARKED_LEAST]);
}

static bool has_warmer(const GPtrArray *piles, const struct pile *pile)
{
	for (size_t i = 0; i < piles->len && pile->chill != CHILL_NONE; i++) {
		const struct pile *other = piles->pdata[i];

		if (other->chill < pile->chill && other->series == pile->series &&
		    (other->size == pile->size || pile->chill == CHILL_PHASE))
			return true;
	}
	return false;
}

void sorter_summarise(const struct sorter *sorter, uint32_t model, GArray *cohorts)
{
	g_autoptr(GPtrArray) piles = g_ptr_array_new();
	GHashTableIter iterator;
	void *each;

	g_hash_table_iter_init(&iterator, sorter->piles);
	while (g_hash_table_iter_next(&iterator, NULL, &each))
		g_ptr_array_add(piles, each);
	for (size_t i = 0; i < piles->len; i++) {
		const struct pile *pile = piles->pdata[i];
		struct cohort cohort = {
			.series = pile->series,
			.model = model,
			.cold = pile->chill != CHILL_NONE,
			.tokens = pile->tokens / pile->steps,
			.context = pile->context / pile->steps,
			.steps = pile->steps,
		};

		if (has_warmer(piles, pile))
			continue;
		summarise_means(pile, &cohort);
		summarise_median(pile, &cohort);
		summarise_ledger(pile, &cohort);
		cohorts_add(cohorts, &cohort);
	}
}
