/* A router is a thin matrix, with a row for each expert. The two or three matrices that follow it
 * are stacks of experts, alike in size and far larger. Names, the buffer that holds the choice
 * and sheer size are further nets. */
#include "bandwidth/experts.h"

#include "timeline/catalog.h"

#define MOST_STACKS 3
#define STACK_RATIO 8 /* to the router, at the least */
#define ALIKE_RATIO 4 /* between quantisations of one shape */
#define ROUTER_BIASES 2
#define SINGLE_EXPERTS 6 /* this many matrices alike are one expert's each */
/* Bytes of an element, from one bit to a float. */
#define ELEMENT_LEAST 0.12
#define ELEMENT_MOST 4.01
#define MOST_ROWS_A_BLOCK 8
/* In squares of a norm's bytes. A square matrix is at most a half, and the widest dense one, a gate
 * and an up projection of eight times the model's width each, is 8. */
#define DENSE_MOST 9
#define SQUARE_LEAST (1.0 / 32)

/* Matrices in a row, with any biases between them. */
struct stacks {
	size_t first, last, end; /* products */
	size_t count;
};

struct figure experts_share(double experts, double used, uint32_t tokens)
{
	double least = experts ? fmax(used, 1) / experts : 0;
	double most = used && tokens ? fmin(least * tokens, 1) : 1;

	return least == most ? amount_of(least, BASIS_INFERRED)
			     : amount_between(least, most,
					      "a step reads only the experts that it routes to");
}

static bool are_alike(uint64_t first, uint64_t second, unsigned ratio)
{
	return first / ratio < second && second / ratio < first;
}

/* The size of a vector as wide as the model: the first layer's norm. 0 if there is none. */
static uint64_t norm_bytes(const struct sweep *sweep)
{
	for (size_t i = 0; i < sweep->products->len; i++)
		if (!sweep_product(sweep, i)->gathers)
			return sweep_product(sweep, i)->least_bytes <= VECTOR_MOST_BYTES
				       ? sweep_product(sweep, i)->least_bytes
				       : 0;
	return 0;
}

/* One kernel may run the whole of each expert. */
static size_t matrices_of(const struct sweep *sweep, const struct product *product)
{
	size_t count, matrices = 0;

	for (const uint32_t *link = sweep_links(sweep, product->index, &count); count--; link++)
		matrices +=
			are_alike(sweep_use(sweep, *link)->bytes.high, product->bytes, ALIKE_RATIO);
	return matrices;
}

static struct stacks stacks_from(const struct sweep *sweep, size_t first, uint64_t norm)
{
	struct stacks stacks = {first, first, first, 0};

	for (size_t i = first; i < sweep->products->len; i++) {
		const struct product *product = sweep_product(sweep, i);

		if (product->bytes <= norm || product->gathers)
			break;
		if (are_alike(product->bytes, sweep_product(sweep, first)->bytes, ALIKE_RATIO)) {
			stacks.last = i;
			stacks.count++;
		} else if (i > stacks.last + 1 ||
			   product->launch->kernel ==
				   sweep_product(sweep, stacks.last)->launch->kernel) {
			break;
		}
		stacks.end = i + 1;
	}
	return stacks;
}

static void stacks_route(struct sweep *sweep, struct stacks stacks, double experts, double used)
{
	for (size_t i = stacks.first; i < stacks.end; i++) {
		struct product *product = sweep_product(sweep, i);

		product->routed = true;
		product->experts = experts;
		product->experts_used = used;
	}
}

/* What follows the last stack is its bias, or else a shared expert. */
static void stacks_end_at(const struct sweep *sweep, struct stacks *stacks, size_t last,
			  double bias_bytes)
{
	stacks->end =
		last + 1 +
		(last + 1 < stacks->end && sweep_product(sweep, last + 1)->bytes == bias_bytes);
	stacks->last = last;
}

/* Blocks for each row; 0 if that is not known. */
static uint32_t launch_depth(const struct launch *launch)
{
	return launch->grid_x ? launch->blocks / launch->grid_x : 0;
}

/* A kernel for a vector or a few has a block for each row of the matrix and each expert that a
 * token has chosen. This gives the number of those, or 0 if the launches are of another kind. */
static uint32_t used_by_grid(const struct sweep *sweep, struct stacks *stacks, uint32_t experts,
			     uint64_t router_row_bytes)
{
	const struct product *up = sweep_product(sweep, stacks->first), *down = up;
	uint32_t depth = launch_depth(up->launch), tokens = sweep->step->tokens;
	size_t count = 0;

	for (size_t i = stacks->first; i <= stacks->last && count < MOST_STACKS; i++) {
		const struct product *product = sweep_product(sweep, i);

		if (!are_alike(product->bytes, up->bytes, ALIKE_RATIO))
			continue;
		if (launch_depth(product->launch) != depth || product->bytes % experts)
			break;
		down = product;
		count++;
	}
	if (count < 2 || !depth || !tokens || depth % tokens || depth / tokens > experts)
		return 0;

	double width = MAX(down->launch->grid_x, router_row_bytes / sizeof(float));
	double stacked_element = (double)up->bytes / up->launch->grid_x / width;

	if (stacked_element / experts < ELEMENT_LEAST || stacked_element / experts > ELEMENT_MOST ||
	    (depth == tokens && (stacked_element <= ELEMENT_MOST ||
				 width > (double)down->launch->grid_x * MOST_ROWS_A_BLOCK)))
		return 0;
	stacks_end_at(sweep, stacks, down - sweep_product(sweep, 0),
		      experts * width * sizeof(float));
	return depth / tokens;
}

/* A kernel for many tokens has a fixed grid. The launch before each stack's has a block for each
 * pair of a token and an expert, though, and one soon after the last agrees. */
static uint32_t used_by_neighbours(const struct sweep *sweep, struct stacks stacks, size_t router,
				   double experts)
{
	const struct product *up = sweep_product(sweep, stacks.first);
	size_t down = sweep_product(sweep, stacks.last)->index;
	uint32_t pairs = sweep_launch(sweep, down - 1)->grid_x, tokens = sweep->step->tokens;
	bool counted = false, confirmed = false;

	if (stacks.count > MOST_STACKS || sweep_launch(sweep, up->index - 1)->grid_x != pairs)
		return 0;
	for (size_t i = router + 1; i < up->index; i++)
		counted |=
			sweep_launch(sweep, i)->flat && sweep_launch(sweep, i)->blocks == experts;
	for (size_t i = down + 1; i < MIN(down + 4, sweep_launches(sweep)); i++)
		confirmed |= launch_depth(sweep_launch(sweep, i)) == pairs;
	return counted && confirmed && tokens > 1 && pairs % tokens == 0 && pairs < experts * tokens
		       ? pairs / tokens
		       : 0;
}

/* All that a BLAS call is given, it reads. A block for each row shows a matrix too small for a
 * stack. */
static bool stacks_are_whole(const struct sweep *sweep, struct stacks stacks, double experts,
			     uint64_t norm)
{
	const struct product *up = sweep_product(sweep, stacks.first);
	const struct launch *down = sweep_product(sweep, stacks.last)->launch;
	double element = (double)up->bytes / up->launch->blocks / down->blocks;

	if (up->largest->extent_bytes && up->largest->extent_kind != OPERANDS_TENSOR_MAP)
		return true;
	return stacks.count >= SINGLE_EXPERTS ||
	       (sweep->step->tokens == 1 && up->launch->flat && down->flat &&
		down->blocks * sizeof(float) == norm && element <= ELEMENT_MOST &&
		element / experts < ELEMENT_LEAST);
}

/* Thin too are a bias, which follows its matrix, the keys and values of grouped attention, which
 * come as a pair, and a latent projection, which has a norm of its own. */
static bool may_be_router(const struct sweep *sweep, size_t index, size_t first_matrix,
			  const struct product *stack, uint64_t norm)
{
	uint64_t bytes = sweep_product(sweep, index)->bytes;
	uint64_t before = index ? sweep_product(sweep, index - 1)->bytes : 0;

	if (bytes <= norm || bytes > norm * norm / 4 || stack->bytes / STACK_RATIO < bytes ||
	    stack->least_bytes == norm)
		return false;
	if (first_matrix > index + 1 &&
	    sweep_product(sweep, index + 1)->bytes > bytes / norm * sizeof(float))
		return false;
	return before <= norm || (bytes > VECTOR_MOST_BYTES && !are_alike(bytes, before, 2));
}

static bool route_by_grid(struct sweep *sweep, const struct product *router, struct stacks stacks,
			  uint64_t norm)
{
	bool by_rows = sweep->step->tokens == 1 && router->launch->flat;
	uint64_t experts = by_rows ? router->launch->blocks : norm ? router->bytes / norm : 0;

	if (experts < 2 || experts > UINT16_MAX || router->bytes % experts)
		return false;

	uint32_t used = used_by_grid(sweep, &stacks, experts, router->bytes / experts);

	if (used)
		stacks_route(sweep, stacks, experts, used);
	return used;
}

/* A router's elements may be half as wide as a norm's, or quantised. */
static void route_by_size(struct sweep *sweep, const struct product *router, struct stacks stacks,
			  uint64_t norm)
{
	double rows = (double)router->bytes / norm;
	uint32_t used = used_by_neighbours(sweep, stacks, router->index, rows);

	if (used) {
		stacks_end_at(sweep, &stacks, stacks.last, router->bytes);
		stacks_route(sweep, stacks, rows, used);
	} else if (!stacks_are_whole(sweep, stacks, rows, norm)) {
		stacks_route(sweep, stacks, rows * (rows == floor(rows) ? 2 : 16), 0);
	}
}

/* A shared expert may run between the router and the stacks, which are far larger. */
static size_t past_shared_expert(const struct sweep *sweep, size_t first, uint64_t norm)
{
	for (size_t i = first; i < MIN(first + MOST_STACKS + 2, sweep->products->len - 1); i++) {
		const struct product *product = sweep_product(sweep, i);

		if (product->bytes <= norm || product->gathers)
			break;
		if (i > first + 1 &&
		    product->bytes / ALIKE_RATIO >= sweep_product(sweep, first)->bytes)
			return i;
	}
	return first;
}

static void follow_router(struct sweep *sweep, size_t index, uint64_t norm)
{
	const struct product *router = sweep_product(sweep, index);
	size_t first = index + 1, last = sweep->products->len - 1;

	while (first < MIN(index + 1 + ROUTER_BIASES, last) &&
	       sweep_product(sweep, first)->bytes < MIN(norm, router->bytes / STACK_RATIO))
		first++;
	if (router->routed || router->gathers ||
	    sweep_product(sweep, first)->bytes <= router->bytes)
		return;

	struct stacks stacks = stacks_from(sweep, first, norm);

	if (stacks.count >= 2 && route_by_grid(sweep, router, stacks, norm))
		return;
	stacks = stacks_from(sweep, past_shared_expert(sweep, first, norm), norm);

	const struct product *up = sweep_product(sweep, stacks.first);

	if (stacks.count && stacks.count + matrices_of(sweep, up) > 2 &&
	    may_be_router(sweep, index, first, up, norm))
		route_by_size(sweep, router, stacks, norm);
}

static void route_unsized(struct sweep *sweep, size_t first, uint64_t norm)
{
	struct stacks stacks = stacks_from(sweep, first, norm);

	if (stacks.count && !sweep_product(sweep, first)->routed &&
	    !stacks_are_whole(sweep, stacks, INFINITY, norm))
		stacks_route(sweep, stacks, 0, 0);
}

/* The matrices from a kernel that is named as choosing or running experts up to the next norm. */
static void follow_names(struct sweep *sweep, uint64_t norm)
{
	size_t next = 0;

	for (size_t i = 0; i < sweep_launches(sweep); i++) {
		if (!kernel_has_role(sweep_launch(sweep, i)->kernel, ROLE_EXPERTS))
			continue;
		while (next < sweep->products->len && sweep_product(sweep, next)->index < i)
			next++;
		route_unsized(sweep, next, norm);
	}
}

/* Whether a launch from `from` up to `end` points to it. */
static bool is_touched(const struct sweep *sweep, uint32_t use, size_t from, size_t end)
{
	const uint32_t *starts = (const uint32_t *)sweep->starts->data;

	for (size_t link = starts[from]; link < starts[end]; link++)
		if (g_array_index(sweep->links, uint32_t, link) == use)
			return true;
	return false;
}

/* A launch after the norm fills a buffer, and one kernel takes it in the same place for the first
 * matrix and for the last. An activation would have been made anew between the two. */
static bool share_a_choice(const struct sweep *sweep, struct stacks stacks)
{
	const struct product *up = sweep_product(sweep, stacks.first), *before = up - 1;
	const struct product *down = sweep_product(sweep, stacks.last);
	size_t count, down_count, middle = down[-1].index + 1;
	const uint32_t *links = sweep_links(sweep, up->index, &count);
	const uint32_t *down_links = sweep_links(sweep, down->index, &down_count);

	if (up->launch->kernel != down->launch->kernel || count != down_count)
		return false;
	for (size_t i = 0; i < count; i++)
		if (links[i] == down_links[i] && !sweep_use(sweep, links[i])->bytes.high &&
		    is_touched(sweep, links[i], before->index + 1, up->index) &&
		    !is_touched(sweep, links[i], middle, down->index))
			return true;
	return false;
}

/* Stacks with no router, whose kernel is not that of the attention's matrix before the norm. */
static void follow_choices(struct sweep *sweep, uint64_t norm)
{
	for (size_t i = 2; i < sweep->products->len; i++) {
		const struct product *up = sweep_product(sweep, i);

		if (up[-1].bytes > norm || up[-2].bytes <= norm ||
		    up[-2].launch->kernel == up->launch->kernel)
			continue;

		struct stacks stacks = stacks_from(sweep, i, norm);

		if (stacks.count >= 2 && stacks.count <= MOST_STACKS &&
		    share_a_choice(sweep, stacks))
			route_unsized(sweep, i, norm);
	}
}

/* Whether two other layers have a matrix of this size, as none has a head's. */
static bool recurs(const struct sweep *sweep, const struct product *product)
{
	size_t others = 0;

	for (size_t i = 0; i < sweep->products->len && others < 2; i++)
		others += sweep_product(sweep, i)->bytes == product->bytes &&
			  sweep_product(sweep, i)->largest != product->largest &&
			  !sweep_product(sweep, i)->gathers;
	return others == 2;
}

/* Matrices too large for a dense model of this width, which smaller ones before them bear out. */
static void follow_sizes(struct sweep *sweep, uint64_t norm)
{
	double square = (double)norm * norm;
	bool after_square = false;

	for (size_t i = 0; i < sweep->products->len; i++) {
		const struct product *product = sweep_product(sweep, i);
		double squares = product->bytes / square;

		if (product->gathers)
			continue;
		if (after_square && squares > DENSE_MOST && !sweep->step->speculative &&
		    recurs(sweep, product))
			route_unsized(sweep, i, norm);
		after_square = squares <= DENSE_MOST && (after_square || squares >= SQUARE_LEAST);
	}
}

void experts_find(struct sweep *sweep)
{
	uint64_t norm = norm_bytes(sweep);

	for (size_t i = 0; i + 2 < sweep->products->len; i++)
		follow_router(sweep, i, norm);
	follow_names(sweep, norm);
	if (!norm)
		return;
	follow_choices(sweep, norm);
	follow_sizes(sweep, norm);
}
