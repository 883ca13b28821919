#include "ledger/shapes.h"

#include <math.h>

#include "timeline/graph.h"

/* Graphs that are captured again never stop coming. */
#define SHAPE_LIMIT 16384
/* A kernel's time drifts as the context grows, so older samples fade. */
#define SAMPLE_MEMORY 64
/* Memsets and small copies within the device get no marks. They take about as long as a launch. */
#define SMALL_FILL_BYTES (1 << 20)

void shapes_init(struct shapes *shapes)
{
	*shapes = (struct shapes){
		.slots = g_new0(struct shape, 64),
		.capacity = 64,
		.used = g_new(struct shape *, 64),
	};
}

void shapes_clear(struct shapes *shapes)
{
	g_free(shapes->slots);
	g_free(shapes->used);
	g_free(shapes->counted);
}

static inline struct shape *slot_for(const struct shapes *shapes, uint64_t key)
{
	size_t mask = shapes->capacity - 1, at = key >> 40 & mask;

	while (shapes->slots[at].key != key && shapes->slots[at].key)
		at = (at + 1) & mask;
	return &shapes->slots[at];
}

static void grow(struct shapes *shapes)
{
	struct shape *old = shapes->slots;
	size_t count = shapes->capacity;

	shapes->capacity *= 2;
	shapes->slots = g_new0(struct shape, shapes->capacity);
	shapes->used = g_renew(struct shape *, shapes->used, shapes->capacity);
	shapes->used_count = 0;
	for (size_t i = 0; i < count; i++) {
		if (!old[i].key)
			continue;

		struct shape *shape = slot_for(shapes, old[i].key);

		*shape = old[i];
		if (shape->calls)
			shapes->used[shapes->used_count++] = shape;
	}
	g_free(old);
}

static struct shape *shape_new(struct shapes *shapes, const struct op *op, uint64_t key)
{
	if (++shapes->count > shapes->capacity / 4)
		grow(shapes);

	struct shape *shape = slot_for(shapes, key);

	*shape = (struct shape){.key = key, .stream = op->stream, .device = op->device};
	if (op->kind == OP_KERNEL) {
		shape->kernel = op->launch.kernel;
		shape->waits = kernel_waits(shape->kernel);
	} else if (op->kind == OP_GRAPH) {
		shape->hides_waits = op->graph && op->graph->hides_waits;
	} else if (op->copy.bytes <= SMALL_FILL_BYTES) {
		shape->samples = 1;
		shape->mean_ns = DISPATCH_GAP_NS;
	}
	return shape;
}

static inline uint64_t key_of(const struct op *op, enum phase phase)
{
	uint64_t what = op->kind == OP_KERNEL ? (uint64_t)op->launch.kernel->index << 32 |
							grid_class(op->launch.blocks)
			: op->kind == OP_GRAPH ? (op->graph ? op->graph->version : 0)
					       : g_bit_storage(op->copy.bytes);

	return hash_mix((uint64_t)op->stream << 8 | op->kind << 4 | phase, what) | 1;
}

static void add_sample(struct shape *shape, const struct op *op)
{
	int64_t ns = op->end_ns - op->start_ns;
	bool brief = op->flags & OP_BRIEF;

	shape->timed += !brief;
	shape->timed_ns += brief ? 0 : ns;
	shape->samples += shape->samples < SAMPLE_MEMORY;
	shape->mean_ns += (ns - shape->mean_ns) / shape->samples;
	shape->brief_ns += ((brief ? ns : 0) - shape->brief_ns) / shape->samples;
}

static void count_window(struct shapes *shapes, const struct window *window)
{
	int64_t returned_ns = NEVER;

	for (const struct op *op = window->ops; op < window->ops + window->op_count; op++) {
		if (op->kind == OP_SYNC || op->flags & OP_BLOCKING)
			returned_ns = op->call_end_ns;
		if (!op_computes(op))
			continue;

		uint64_t key = key_of(op, window->phase);
		struct shape *shape = slot_for(shapes, key);

		if (!shape->key)
			shape = shape_new(shapes, op, key);
		if (!shape->calls++)
			shapes->used[shapes->used_count++] = shape;
		if (op_is_timed(op))
			add_sample(shape, op);
		else if (!shape->samples)
			shape->bound_ns += op->end_high_ns - op->start_low_ns;
		shape->launches += !(op->flags & OP_NO_CALL);
		shape->host_ns += MAX(op->call_end_ns - MIN(returned_ns, op->call_begin_ns), 0);
		returned_ns = op->call_end_ns;
	}
}

static double sampling_ns(const struct shapes *shapes, const struct window *step)
{
	double sum_ns = 0;

	for (size_t i = step->sampling; i < step->op_count && step->phase == PHASE_DECODE; i++) {
		if (!op_computes(&step->ops[i]))
			continue;

		const struct shape *shape = slot_for(shapes, key_of(&step->ops[i], step->phase));

		sum_ns += shape->samples ? shape->mean_ns : NAN;
	}
	return sum_ns;
}

/* Copies the window's shapes to `counted`, after the `first` that are there. Returns how many. */
static size_t close_window(struct shapes *shapes, size_t first)
{
	size_t count = shapes->used_count;

	if (first + count >= shapes->counted_capacity) {
		shapes->counted_capacity = 2 * (first + count + 1);
		shapes->counted = g_renew(struct shape, shapes->counted, shapes->counted_capacity);
	}
	for (size_t i = 0; i < count; i++) {
		struct shape *shape = shapes->used[i];

		shapes->counted[first + i] = *shape;
		shape->calls = shape->timed = shape->launches = 0;
		shape->timed_ns = 0;
		shape->bound_ns = shape->host_ns = 0;
	}
	shapes->used_count = 0;
	return count;
}

void shapes_count(struct shapes *shapes, const struct window *windows, size_t count,
		  struct shape_list *lists)
{
	if (shapes->count > SHAPE_LIMIT) {
		shapes_clear(shapes);
		shapes_init(shapes);
	}
	for (size_t i = 0, first = 0; i < count; first += lists[i++].count) {
		count_window(shapes, &windows[i]);
		lists[i].sampling_ns = sampling_ns(shapes, &windows[i]);
		lists[i].count = close_window(shapes, first);
	}
	for (size_t i = 0, first = 0; i < count; first += lists[i++].count)
		lists[i].all = shapes->counted + first;
}

double shape_time_ns(const struct shape *shape)
{
	if (!shape->samples)
		return NAN;
	return shape->timed_ns + (shape->calls - shape->timed) * shape->mean_ns;
}

double shape_doubt_ns(const struct shape *shape)
{
	return (shape->calls - shape->timed) * shape->brief_ns;
}
