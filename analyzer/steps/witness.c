#include "steps/witness.h"

#include "timeline/catalog.h"

/* The norm is among a layer's first few kernels. */
#define OPENING_KERNELS 3
/* Sizes of up to 8 times this are too small to be products of a model's dimensions. */
#define FEW_TOKENS 16
#define INPUT_LIMIT 64
/* Many kernels have a grid of one or two. */
#define COMMON_GRID 2

/* What each kind of witness adds to a reading. Further uploads of a matching size add one each. */
enum score {
	SCORE_GRID = 1,		/* some kernel of every layer has that grid */
	SCORE_EARLY = 1,	/* one of the layer's first has */
	SCORE_WIDTH = 2,	/* an upload of 4 bytes a token; again for one of 8 */
	SCORE_FIRST = 3,	/* the layer's very first has, or the norm of an earlier pass */
	SCORE_FIRST_WEIGHT = 5, /* the kernel at the layer's first weight has */
};

/* Launches that may run a block a token, likeliest first. */
struct opening {
	const struct op *launches[OPENING_KERNELS + 1];
	int scores[OPENING_KERNELS + 1];
	size_t count;
};

struct reading {
	uint64_t tokens;
	int score;
	unsigned multiples; /* inputs whose size is a multiple of it */
	bool firm;
	const struct kernel *row_kernel, *grid_kernel;
};

void witness_init(struct witness *witness, const struct memory *memory)
{
	*witness = (struct witness){
		.memory = memory,
		.sizes = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
	};
	census_init(&witness->census);
}

void witness_clear(struct witness *witness)
{
	census_clear(&witness->census);
	g_array_unref(witness->sizes);
}

/* Equal for passes that give the same testimony. */
static uint64_t pass_shape(const struct pass *pass)
{
	uint64_t hash = pass->output_bytes + 1;

	for (size_t i = pass->begin; i <= pass->result; i++) {
		const struct op *op = pass_op(pass, i);
		uint64_t word;

		if (op->kind == OP_KERNEL)
			word = (uint64_t)op->launch.kernel->index << 32 | op->launch.blocks;
		else if (op->kind == OP_GRAPH)
			word = op->graph ? op->graph->version : 0;
		else if (op->kind == OP_UPLOAD)
			word = op->copy.bytes;
		else
			continue;
		hash = hash_mix(hash, word ^ (uint64_t)op->kind << 60);
	}
	return hash;
}

static void collect_inputs(struct witness *witness, const struct pass *pass)
{
	g_array_set_size(witness->sizes, 0);
	for (size_t i = pass->begin; i <= pass->body; i++) {
		size_t count;
		const struct op *part = op_parts(pass_op(pass, i), &count);

		for (const struct op *end = part + count; part < end; part++)
			if (op_is_plain_upload(part) && part->copy.bytes % 4 == 0 &&
			    part->copy.bytes)
				g_array_append_val(witness->sizes, part->copy.bytes);
	}
	/* Before that many, state was being restored. */
	if (witness->sizes->len > INPUT_LIMIT)
		g_array_remove_range(witness->sizes, INPUT_LIMIT / 2,
				     witness->sizes->len - INPUT_LIMIT);
}

static bool runs_per_layer(const struct census *census, const struct op *launch)
{
	return census_count(census, launch->launch.kernel) >= MAX(2, census->launches->len / 100);
}

/* The grid of a launch that may run a block a row; else 0. */
static uint32_t launch_rows(const struct op *op)
{
	return op->launch.flat ? op->launch.blocks : 0;
}

/* Whether most flat launches of the kernel in the first layers have this one's grid. */
static bool keeps_its_grid(const struct census *census, const struct op *launch)
{
	size_t same = 0, other = 0, total = census->launches->len;

	for (size_t i = 0; i < total - total / 3; i++) {
		const struct op *op = census_launch(census, i);

		if (op->launch.kernel == launch->launch.kernel && launch_rows(op))
			*(launch_rows(op) == launch_rows(launch) ? &same : &other) += 1;
	}
	return same >= other;
}

static void opening_add(struct opening *opening, const struct census *census, size_t index,
			int score)
{
	const struct op *launch = census_launch(census, index);

	if (launch_rows(launch) && keeps_its_grid(census, launch)) {
		opening->launches[opening->count] = launch;
		opening->scores[opening->count++] = score;
	}
}

/* Whether the kernel at `index` is followed by the same kernel every time. */
static bool has_fixed_successor(const struct census *census, size_t index)
{
	const struct kernel *kernel = census_launch(census, index)->launch.kernel;
	const struct kernel *successor = census_launch(census, index + 1)->launch.kernel;

	for (size_t i = index; i + 1 < census->launches->len; i++)
		if (census_launch(census, i)->launch.kernel == kernel &&
		    census_launch(census, i + 1)->launch.kernel != successor)
			return false;
	return runs_per_layer(census, census_launch(census, index));
}

/* The norm that opens the first layer reads the layer's first weight, or comes just before the
 * kernel that scales by it. Without pointers it is among the first kernels that recur. */
static struct opening find_opening(const struct census *census, size_t body)
{
	struct opening opening = {0};
	size_t total = census->launches->len, first = body;

	while (first < total && !(census_launch(census, first)->launch.weight_count &&
				  runs_per_layer(census, census_launch(census, first))))
		first++;
	if (first < total) {
		if (first && has_fixed_successor(census, first - 1))
			opening_add(&opening, census, first - 1, SCORE_FIRST_WEIGHT);
		opening_add(&opening, census, first, SCORE_FIRST_WEIGHT);
		body = first + 1;
	}
	for (size_t i = body, tried = first < total; i < total && tried < OPENING_KERNELS; i++) {
		if (runs_per_layer(census, census_launch(census, i))) {
			opening_add(&opening, census, i, tried ? SCORE_EARLY : SCORE_FIRST);
			tried++;
		}
	}
	return opening;
}

static uint32_t first_rows(const struct census *census, const struct kernel *kernel)
{
	for (size_t i = 0; i < census->launches->len; i++)
		if (census_launch(census, i)->launch.kernel == kernel)
			return launch_rows(census_launch(census, i));
	return 0;
}

static uint32_t last_rows(const struct census *census, const struct kernel *kernel)
{
	for (size_t i = census->launches->len; i-- > 0;)
		if (census_launch(census, i)->launch.kernel == kernel)
			return launch_rows(census_launch(census, i));
	return 0;
}

static const struct kernel *layer_kernel_with_grid(const struct census *census, uint64_t rows)
{
	for (size_t i = 0; i < census->launches->len; i++)
		if (launch_rows(census_launch(census, i)) == rows &&
		    runs_per_layer(census, census_launch(census, i)))
			return census_launch(census, i)->launch.kernel;
	return NULL;
}

static struct reading weigh(const struct witness *witness, const struct pass *pass,
			    const struct opening *opening, uint64_t tokens)
{
	const struct census *census = &witness->census;
	struct reading reading = {.tokens = tokens};
	int narrow = 0, wide = 0, place = 0;

	for (size_t i = 0; i < witness->sizes->len; i++) {
		uint64_t bytes = g_array_index(witness->sizes, uint64_t, i);

		narrow += bytes == 4 * tokens;
		wide += bytes == 8 * tokens;
		reading.multiples += bytes % (4 * tokens) == 0;
	}
	for (size_t i = opening->count; i-- > 0;) {
		if (launch_rows(opening->launches[i]) == tokens) {
			reading.row_kernel = opening->launches[i]->launch.kernel;
			place = opening->scores[i];
		}
	}

	bool known = witness->row_kernel && first_rows(census, witness->row_kernel) == tokens;

	if (place)
		reading.grid_kernel = reading.row_kernel;
	else
		reading.grid_kernel =
			known ? witness->row_kernel : layer_kernel_with_grid(census, tokens);

	bool grid = reading.grid_kernel;
	int widths = !!narrow + !!wide;

	/* Where the inputs are made on the device, the sampled ids still come back. */
	if (known && !widths)
		widths = pass->output_bytes == 4 * tokens || pass->output_bytes == 8 * tokens;
	if (!widths || widths + grid < 2)
		return reading;
	if (known && place < SCORE_FIRST)
		reading.row_kernel = witness->row_kernel;
	reading.firm = widths == 2 && grid;
	reading.score =
		SCORE_WIDTH * widths + SCORE_GRID * grid + MAX(place, known ? SCORE_FIRST : 0) +
		(widths == 2 || tokens <= FEW_TOKENS ? CLAMP(narrow + wide - widths, 0, 2) : 0);
	return reading;
}

static int reading_compare(const struct reading *a, const struct reading *b)
{
	return a->score != b->score ? a->score - b->score : (int)a->multiples - (int)b->multiples;
}

static struct reading best_reading(const struct witness *witness, const struct pass *pass)
{
	size_t body = 0;

	for (size_t i = pass->begin; i < pass->body; i++)
		body += op_kernel_count(pass_op(pass, i));

	struct opening opening = find_opening(&witness->census, body);
	struct reading best = {0};
	bool tied = false;

	for (size_t i = 0; i < 2 * (witness->sizes->len + 1); i++) {
		uint64_t bytes = i / 2 < witness->sizes->len
					 ? g_array_index(witness->sizes, uint64_t, i / 2)
					 : pass->output_bytes;
		uint64_t width = i % 2 ? 8 : 4, tokens = bytes / width;

		if (!tokens || bytes % width || tokens > UINT32_MAX || tokens == best.tokens)
			continue;

		struct reading reading = weigh(witness, pass, &opening, tokens);
		int order = reading_compare(&reading, &best);

		if (!reading.score || order < 0)
			continue;
		tied = order == 0;
		best = reading;
	}
	return tied ? (struct reading){0} : best;
}

struct sweep {
	size_t weights, revisited;
	bool opaque;
};

/* A forward pass is soon done with a weight. A solver or a backward pass comes back to it. */
static struct sweep follow_weights(const struct witness *witness)
{
	g_autoptr(GHashTable) first_use = g_hash_table_new(NULL, NULL); /* -> 1 + launch index */
	g_autoptr(GHashTable) revisited = g_hash_table_new(NULL, NULL);
	bool opaque = false;

	for (size_t i = 0; i < witness->census.launches->len; i++) {
		const struct op *op = census_launch(&witness->census, i);

		opaque |= op->flags & OP_OPAQUE;
		for (size_t j = 0; j < op->launch.weight_count; j++) {
			void *weight = GUINT_TO_POINTER(op->launch.weight[j]);
			size_t first = GPOINTER_TO_SIZE(g_hash_table_lookup(first_use, weight));

			if (!memory_is_resident(witness->memory, op->launch.weight[j]))
				continue;
			if (!first)
				g_hash_table_insert(first_use, weight, GSIZE_TO_POINTER(i + 1));
			else if (i + 1 - first >= LAYER_MIN_KERNELS)
				g_hash_table_add(revisited, weight);
		}
	}
	return (struct sweep){g_hash_table_size(first_use), g_hash_table_size(revisited), opaque};
}

struct testimony witness_examine(struct witness *witness, const struct pass *pass)
{
	uint64_t shape = pass_shape(pass);

	if (shape == witness->last_shape)
		return witness->last;
	census_take(&witness->census, pass_op(pass, pass->begin), pass->result + 1 - pass->begin);
	collect_inputs(witness, pass);

	struct reading best = best_reading(witness, pass);
	struct sweep sweep = follow_weights(witness);

	if (sweep.revisited >= SWEEP_WEIGHTS && !best.firm)
		best = (struct reading){0};
	witness->last_shape = shape;
	witness->last = (struct testimony){
		.tokens = best.tokens,
		.layered = census_is_layered(&witness->census),
		.firm = best.firm,
		.row_kernel = best.row_kernel,
		.grid_kernel = best.grid_kernel,
		.opaque = sweep.opaque,
		.sweeps = sweep.weights - sweep.revisited >= SWEEP_WEIGHTS,
		.last_rows = last_rows(&witness->census, best.row_kernel),
	};
	if (best.row_kernel && best.tokens > COMMON_GRID && !witness->row_kernel)
		witness->row_kernel = best.row_kernel;
	return witness->last;
}

static size_t count_grids(const struct pass *pass, const struct testimony *testimony)
{
	size_t found = 0, count;

	for (size_t i = pass->begin; i <= pass->result; i++) {
		const struct op *part = op_parts(pass_op(pass, i), &count);

		for (const struct op *end = part + count; part < end; part++)
			found += part->kind == OP_KERNEL &&
				 part->launch.kernel == testimony->grid_kernel &&
				 launch_rows(part) == testimony->tokens;
	}
	return found;
}

bool testimony_is_chance(const struct testimony *testimony, const struct pass *pass,
			 const struct pass *other)
{
	return !testimony->firm && testimony->grid_kernel && testimony->tokens > COMMON_GRID &&
	       count_grids(other, testimony) >= count_grids(pass, testimony);
}
