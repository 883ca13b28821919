/* Launches whose times are alike share a slot, and a slot's samples stand for all its calls.
 * Windows with the same launches share a plan, so that a window costs little more than its hash. */
#include "kernels/profile.h"

#include <string.h>

#include "timeline/catalog.h"
#include "timeline/graph.h"

/* Past these, what has been gathered is summed up, and gathering starts anew. */
#define SLOT_LIMIT 65536
#define PLANNED_LIMIT 262144

#define RECENT_SLOTS 512
#define ANY_LAYER UINT16_MAX

struct slot_key {
	const struct kernel *kernel; /* NULL for a whole graph */
	uint64_t bytes;
	uint32_t grid;
	uint16_t layer;
	uint8_t module, phase;
};

struct slot {
	struct slot_key key;
	struct kernel_entry *entry;
	struct slot *pool; /* the same in any layer, for a slot that has no sample of its own */
	uint64_t calls, in_graphs, timed;
	double low_ns, high_ns; /* summed over the timed ones */
};

struct plan {
	uint64_t hash, uses;
	enum phase phase;
	enum placed placed;
	struct kernel_count count;
	GPtrArray *slots;      /* one for each kernel and graph launch */
	GPtrArray *node_slots; /* and for each kernel inside those graphs */
};

struct profile {
	struct kernel_table *table;
	struct breakdown *breakdowns;
	GHashTable *slots, *plans;
	struct plan *latest;		   /* or NULL */
	struct slot *recent[RECENT_SLOTS]; /* by hash, for windows that share no plan */
	const struct weighing *weighing;   /* of the window at hand */
	size_t planned;			   /* slots that the plans list */
};

static guint slot_hash(const void *data)
{
	const struct slot_key *key = data;
	uint64_t rest = (uint64_t)key->grid << 32 | (uint32_t)key->layer << 16 | key->module << 8 |
			key->phase;

	return hash_mix(hash_mix(key->kernel ? key->kernel->index + 1 : 0, key->bytes), rest) >> 32;
}

static gboolean slot_equal(const void *first, const void *second)
{
	return memcmp(first, second, sizeof(struct slot_key)) == 0;
}

static void plan_free(void *data)
{
	struct plan *plan = data;

	g_ptr_array_unref(plan->slots);
	g_ptr_array_unref(plan->node_slots);
	g_free(plan);
}

struct profile *profile_new(struct kernel_table *table, struct breakdown *breakdowns)
{
	struct profile *profile = g_new(struct profile, 1);

	*profile = (struct profile){
		.table = table,
		.breakdowns = breakdowns,
		.slots = g_hash_table_new_full(slot_hash, slot_equal, g_free, NULL),
		.plans = g_hash_table_new_full(g_int64_hash, g_int64_equal, plan_free, NULL),
	};
	return profile;
}

static struct slot *slot_in_any_layer(struct profile *profile, struct slot_key key)
{
	key.layer = ANY_LAYER;

	struct slot *slot = g_hash_table_lookup(profile->slots, &key);

	if (!slot) {
		slot = g_new0(struct slot, 1);
		slot->key = key;
		slot->entry = key.kernel ? kernel_table_entry(profile->table, key.kernel->name)
					 : profile->table->graphs;
		g_hash_table_add(profile->slots, slot);
	}
	return slot;
}

static struct slot *slot_for(struct profile *profile, const struct slot_key *key)
{
	struct slot **recent = &profile->recent[slot_hash(key) % RECENT_SLOTS];

	if (*recent && slot_equal(*recent, key))
		return *recent;

	struct slot *slot = g_hash_table_lookup(profile->slots, key);

	if (!slot) {
		slot = g_new0(struct slot, 1);
		slot->key = *key;
		slot->pool = slot_in_any_layer(profile, *key);
		slot->entry = slot->pool->entry;
		g_hash_table_add(profile->slots, slot);
	}
	return *recent = slot;
}

/* The step's kernel launches, those inside graphs too, as struct placing. */
static GArray *placings_list(const struct window *step, enum placed *placed)
{
	GArray *placings = g_array_new(FALSE, FALSE, sizeof(struct placing));

	for (const struct op *op = step->ops; op < step->ops + step->op_count; op++) {
		size_t count;

		for (const struct op *part = op_parts(op, &count); count--; part++) {
			if (part->kind != OP_KERNEL)
				continue;

			struct placing placing = {part->launch.kernel->roles, op_range(op),
						  MODULE_OTHER, 0};

			g_array_append_val(placings, placing);
		}
	}
	*placed = modules_place((struct placing *)placings->data, placings->len);
	return placings;
}

/* `placing` is NULL outside steps. */
static struct slot *plan_launch(struct profile *profile, struct plan *plan, const struct op *launch,
				const struct placing *placing)
{
	plan->count.total++;
	for (unsigned roles = launch->launch.kernel->roles; roles; roles &= roles - 1)
		plan->count.with_role[g_bit_nth_lsf(roles, -1)]++;
	return slot_for(profile,
			&(struct slot_key){
				.kernel = launch->launch.kernel,
				.bytes = weighing_launch_bytes(profile->weighing, &launch->launch),
				.grid = grid_class(launch->launch.blocks),
				.layer = placing ? MIN(placing->layer, ANY_LAYER - 1) : 0,
				.module = placing ? placing->module : MODULE_OTHER,
				.phase = plan->phase,
			});
}

static struct plan *plan_new(struct profile *profile, const struct window *window, uint64_t hash)
{
	enum placed placed = PLACED_NOWHERE;
	g_autoptr(GArray) placings = window_is_step(window) ? placings_list(window, &placed) : NULL;
	const struct placing *placing = placings ? (const struct placing *)placings->data : NULL;
	struct plan *plan = g_new(struct plan, 1);

	*plan = (struct plan){
		.hash = hash,
		.phase = window_account(window),
		.placed = placed,
		.slots = g_ptr_array_new(),
		.node_slots = g_ptr_array_new(),
	};
	for (const struct op *op = window->ops; op < window->ops + window->op_count; op++) {
		size_t count;

		if (op->kind == OP_GRAPH)
			g_ptr_array_add(plan->slots,
					slot_for(profile, &(struct slot_key){
								  .grid = op_kernel_count(op),
								  .phase = plan->phase,
							  }));
		for (const struct op *part = op_parts(op, &count); count--; part++)
			if (part->kind == OP_KERNEL)
				g_ptr_array_add(part == op ? plan->slots : plan->node_slots,
						plan_launch(profile, plan, part,
							    placing ? placing++ : NULL));
	}
	profile->planned += plan->slots->len + plan->node_slots->len + 16;
	g_hash_table_add(profile->plans, plan);
	return plan;
}

static gboolean plan_spread(void *key, G_GNUC_UNUSED void *value, void *data)
{
	const struct plan *plan = key;
	struct breakdown *breakdown = &((struct profile *)data)->breakdowns[plan->phase];

	for (size_t i = 0; i < plan->slots->len; i++)
		((struct slot *)plan->slots->pdata[i])->calls += plan->uses;
	for (size_t i = 0; i < plan->node_slots->len; i++)
		((struct slot *)plan->node_slots->pdata[i])->in_graphs += plan->uses;
	breakdown->steps += plan->uses;
	breakdown->placed_steps[plan->placed] += plan->uses;
	return TRUE;
}

static struct kernel_sum slot_sum(const struct slot *slot)
{
	const struct slot *samples = slot->timed ? slot : slot->pool;
	struct kernel_sum sum = {
		.calls = slot->calls + slot->in_graphs,
		.in_graphs = slot->in_graphs,
		.timed = slot->timed,
		.bytes = (double)slot->key.bytes * (slot->calls + slot->in_graphs),
	};

	if (!samples->timed)
		return sum;
	sum.covered = slot->calls;
	sum.low_ns = samples->low_ns * slot->calls / samples->timed;
	sum.high_ns = samples->high_ns * slot->calls / samples->timed;
	if (slot->key.bytes) {
		sum.rated_bytes = (double)slot->key.bytes * slot->calls;
		sum.rated_ns = (sum.low_ns + sum.high_ns) / 2;
	}
	return sum;
}

static void slot_spread(void *data, G_GNUC_UNUSED void *value, void *profile)
{
	const struct slot *slot = data;
	const struct slot_key *key = &slot->key;
	struct breakdown *breakdown = &((struct profile *)profile)->breakdowns[key->phase];

	if (!slot->pool)
		return;

	struct kernel_sum sum = slot_sum(slot);

	kernel_sum_add(&slot->entry->sums[key->phase], &sum);
	if (!key->kernel)
		return;
	if (breakdown->layers->len <= key->layer)
		g_array_set_size(breakdown->layers, key->layer + 1);
	kernel_sum_add(breakdown_at(breakdown, key->layer, key->module), &sum);

	/* A kernel that converts on its way to other work is not counted as a conversion. */
	int role = g_bit_nth_lsf(key->kernel->roles, -1);

	if (role >= CONVERSION_FIRST)
		kernel_sum_add(&breakdown->conversions[role - CONVERSION_FIRST], &sum);
}

static void profile_spread(struct profile *profile, bool slots_too)
{
	g_hash_table_foreach_remove(profile->plans, plan_spread, profile);
	profile->planned = 0;
	profile->latest = NULL;
	if (!slots_too)
		return;
	g_hash_table_foreach(profile->slots, slot_spread, profile);
	g_hash_table_remove_all(profile->slots);
	memset(profile->recent, 0, sizeof(profile->recent));
}

/* A kernel that ended before the mark after it arrived has an upper bound only. It is a sample all
 * the same, since leaving those out would favour long kernels. */
static void slot_add_sample(struct slot *slot, const struct op *op)
{
	int64_t gap_ns = op->flags & OP_TRACED ? 0 : DISPATCH_GAP_NS;
	int64_t low_ns = MAX(op->end_low_ns - op->start_high_ns - gap_ns, 0);
	int64_t high_ns = op->end_high_ns - op->start_low_ns;
	int64_t call_ns = op->kind == OP_GRAPH ? op->call_end_ns - op->call_begin_ns : 0;

	if (high_ns - low_ns > MAX(TIMED_EDGE_NS + call_ns, high_ns / 20))
		return;
	durations_add(&slot->entry->times[slot->key.phase], low_ns + (high_ns - low_ns) / 2);
	for (; slot; slot = slot->pool) {
		slot->timed++;
		slot->low_ns += low_ns;
		slot->high_ns += high_ns;
	}
}

struct kernel_count profile_add(struct profile *profile, const struct window *window,
				const struct weighing *weighing)
{
	const struct op *ops = window->ops, *end = ops + window->op_count;
	uint64_t hash = hash_mix(window_account(window), weighing ? weighing->bytes.low : 0);
	uint32_t flags = 0, layer = 0;

	for (const struct op *op = ops; op < end; op++) {
		if (op_launches(op)) {
			struct range says = op_range(op);

			hash = hash_mix(hash,
					op_shape(op) + says.module * 2 + (says.layer != layer));
			layer = says.layer;
			flags |= op->flags;
		}
	}

	struct plan *plan = profile->latest && profile->latest->hash == hash
				    ? profile->latest
				    : g_hash_table_lookup(profile->plans, &hash);

	if (!plan) {
		bool crowded = g_hash_table_size(profile->slots) > SLOT_LIMIT;

		if (crowded || profile->planned > PLANNED_LIMIT)
			profile_spread(profile, crowded);
		profile->weighing = weighing;
		plan = plan_new(profile, window, hash);
	}
	profile->latest = plan;
	plan->uses++;
	for (size_t i = 0; flags & OP_ISOLATED && ops < end && i < plan->slots->len; ops++)
		if (op_launches(ops) && ++i && ops->flags & OP_ISOLATED)
			slot_add_sample(plan->slots->pdata[i - 1], ops);
	profile->table->kernels += plan->count.total;
	return plan->count;
}

void profile_finish(struct profile *profile)
{
	profile_spread(profile, true);
	g_hash_table_unref(profile->plans);
	g_hash_table_unref(profile->slots);
	g_free(profile);
}
