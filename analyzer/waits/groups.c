#include "waits/groups.h"

#include <math.h>

#include "timeline/catalog.h"

/* Beyond this many groups, new sizes and kernels are no longer told apart. */
#define GROUP_LIMIT 2048
#define EPOCH_SAMPLES 16
#define POOL_MIN_TIMED 5
#define POOL_UNSAMPLED_SHARE 0.5
/* A timed wait differs from an untimed one by up to this many marks. */
#define MARKS_AT_A_WAIT 2

static guint key_hash(const void *data)
{
	const struct stall_key *key = data;

	return hash_mix(hash_mix(key->bytes, (uintptr_t)key->held), key->stream) >> 32;
}

static gboolean key_equal(const void *first, const void *second)
{
	const struct stall_key *a = first, *b = second;

	return a->bytes == b->bytes && a->held == b->held && a->stream == b->stream &&
	       a->kind == b->kind && a->cause == b->cause && a->pageable == b->pageable &&
	       a->large == b->large;
}

static void group_clear(void *group)
{
	g_free(((struct stall_group *)group)->held);
}

static void group_unref(void *group)
{
	g_rc_box_release_full(group, group_clear);
}

void stall_groups_clear(struct stall_groups *groups)
{
	g_clear_pointer(&groups->all, g_ptr_array_unref);
	g_clear_pointer(&groups->by_key, g_hash_table_unref);
}

static void groups_append(struct stall_groups *groups, struct stall_group *group)
{
	if (!groups->all)
		groups->all = g_ptr_array_new_with_free_func(group_unref);
	g_ptr_array_add(groups->all, group);
}

static struct stall_key key_of(const struct stall *stall)
{
	const struct op *copy = &stall->copy;

	return (struct stall_key){
		.bytes = copy->copy.bytes,
		.held = copy->copy.held,
		.stream = copy->stream,
		.device = copy->device,
		.kind = copy->kind,
		.cause = stall->cause,
		.pageable = copy->flags & OP_PAGEABLE,
		.large = copy->copy.bytes > SMALL_COPY_BYTES,
	};
}

static struct stall_group *group_for(struct stall_groups *groups, struct stall_key key)
{
	if (!groups->by_key)
		groups->by_key = g_hash_table_new(key_hash, key_equal);

	struct stall_group *group = g_hash_table_lookup(groups->by_key, &key);

	if (!group && stall_groups_count(groups) >= GROUP_LIMIT) {
		key.bytes = 0;
		key.held = NULL;
		key.stream = UINT32_MAX;
		group = g_hash_table_lookup(groups->by_key, &key);
	}
	if (group)
		return group;
	group = g_rc_box_new0(struct stall_group);
	group->key = key;
	group->held = key.held ? g_strdup(key.held->name) : NULL;
	g_hash_table_insert(groups->by_key, &group->key, group);
	groups_append(groups, group);
	return group;
}

/* Without making the key, whose small fields would be read back as one word, and stall. */
static bool group_has(const struct stall_group *group, const struct stall *stall)
{
	const struct stall_key *key = &group->key;
	const struct op *copy = &stall->copy;

	return key->bytes == copy->copy.bytes && key->held == copy->copy.held &&
	       key->stream == copy->stream && key->kind == copy->kind &&
	       key->cause == stall->cause && key->pageable == !!(copy->flags & OP_PAGEABLE);
}

/* Copies come in a cycle, so the likeliest group is the one that last followed the latest. */
static struct stall_group *group_next(struct stall_groups *groups, const struct stall *stall)
{
	struct stall_group *latest = groups->latest, *group = latest ? latest->successor : NULL;

	if (!group || !group_has(group, stall))
		group = group_for(groups, key_of(stall));
	if (latest)
		latest->successor = group;
	return groups->latest = group;
}

static void samples_add(struct stall_samples *sum, const struct stall_samples *samples,
			double weight)
{
	sum->count += weight * samples->count;
	sum->exposed_ns += weight * samples->exposed_ns;
	sum->low_ns += weight * samples->low_ns;
	sum->high_ns += weight * samples->high_ns;
}

/* An epoch with too few samples is made up from the one before. */
static void close_epoch(struct stall_group *group)
{
	struct stall_samples *epoch = &group->epoch;

	if (epoch->count < EPOCH_SAMPLES && group->last_epoch.count)
		samples_add(epoch, &group->last_epoch,
			    (EPOCH_SAMPLES - epoch->count) / group->last_epoch.count);

	double weight = group->epoch_untimed / epoch->count;

	samples_add(&group->untimed, epoch, weight);
	group->weight_squares += weight * weight * epoch->count;
	group->last_epoch = *epoch;
	*epoch = (struct stall_samples){0};
	group->epoch_untimed = 0;
}

static void add_timed(struct stall_group *group, const struct stall *stall)
{
	struct stall_samples sample = {1, stall->exposed_ns, stall->low_ns,
				       MAX(stall->copy.copy.hold_ns, stall->exposed_ns)};

	if (group->epoch.count >= EPOCH_SAMPLES && group->epoch_untimed)
		close_epoch(group);
	samples_add(&group->epoch, &sample, 1);
	samples_add(&group->timed, &sample, 1);
	group->exposed_squares += sample.exposed_ns * sample.exposed_ns;
	group->longest_ns = MAX(group->longest_ns, sample.exposed_ns);
}

void stall_groups_add(struct stall_groups *groups, const struct stall *stall, int64_t mark_ns)
{
	const struct op *copy = &stall->copy;
	struct stall_group *group = group_next(groups, stall);

	group->copies++;
	group->inexact |= copy->flags & OP_INEXACT && copy->copy.bytes <= SMALL_COPY_BYTES;
	group->bytes += copy->copy.bytes;
	group->site = copy->site || !group->site ? stall->site : group->site;
	group->mark_ns = MAX(group->mark_ns, mark_ns);
	if (copy_is_measured(copy)) {
		group->measured++;
		group->measured_bytes += copy->copy.bytes;
		group->measured_ns += copy->end_ns - copy->start_ns;
	}
	if (stall->timed) {
		add_timed(group, stall);
		return;
	}
	group->epoch_untimed++;
	group->found_ns += stall->exposed_ns;
	group->typical_ns += copy->flags & OP_AWAITED ? copy_typical_ns(copy->copy.bytes) : 0;
}

void stall_groups_merge(struct stall_groups *sum, const struct stall_groups *groups)
{
	for (size_t i = 0; i < stall_groups_count(groups); i++)
		groups_append(sum, g_rc_box_acquire(groups->all->pdata[i]));
}

struct stall_pool stall_pool_of(const struct stall_groups *groups)
{
	struct stall_pool pool = {0};

	for (size_t i = 0; i < stall_groups_count(groups); i++) {
		const struct stall_group *group = groups->all->pdata[i];

		if (!group->key.large)
			continue;
		pool.timed += group->timed.count;
		pool.bytes += group->bytes * group->timed.count / group->copies;
		pool.exposed_ns += group->timed.exposed_ns;
		pool.exposed_squares += group->exposed_squares;
		pool.longest_ns = MAX(pool.longest_ns, group->longest_ns);
		pool.unsampled_bytes += group->timed.count ? 0 : group->bytes;
		pool.all_bytes += group->bytes;
	}
	return pool;
}

bool stall_pool_suffices(const struct stall_pool *pool)
{
	return pool->timed >= POOL_MIN_TIMED &&
	       pool->unsampled_bytes <= POOL_UNSAMPLED_SHARE * pool->all_bytes;
}

static double variance_of(double count, double sum, double squares)
{
	return count > 1 ? MAX(squares - sum * sum / count, 0) / (count - 1) : sum * sum;
}

/* A group with no timed copy is taken to wait as long for each byte as the pool does. Small copies
 * take a typical time. */
static struct exposure borrow(const struct stall_group *group, const struct stall_pool *pool)
{
	struct exposure exposure = {.ns = group->found_ns, .high_ns = INFINITY};

	if (!group->key.large) {
		exposure.ns = MAX(group->typical_ns, group->found_ns);
		exposure.high_ns = exposure.ns + group->copies * (double)COPY_SETUP_LIMIT_NS;
	} else if (group->measured == group->copies && group->found_ns > 0) {
		exposure.high_ns = MAX(group->measured_ns, exposure.ns);
		exposure.known = true;
	} else if (stall_pool_suffices(pool)) {
		exposure.ns = MAX(group->bytes * pool->exposed_ns / pool->bytes, group->found_ns);
		exposure.high_ns = MAX(2 * exposure.ns, group->copies * pool->longest_ns) +
				   group->copies * MARKS_AT_A_WAIT * group->mark_ns;
		exposure.known = true;
	}
	exposure.added_ns = exposure.ns - group->found_ns;
	return exposure;
}

struct exposure stall_group_exposure(const struct stall_group *group, const struct stall_pool *pool)
{
	if (!group->timed.count)
		return borrow(group, pool);

	struct stall_group closed = *group;

	close_epoch(&closed);

	const struct stall_samples *timed = &closed.timed, *untimed = &closed.untimed;
	double marks_ns = untimed->count * MARKS_AT_A_WAIT * group->mark_ns;
	double added_ns = MAX(untimed->exposed_ns - group->found_ns, 0);
	double ns = timed->exposed_ns + group->found_ns + added_ns;
	double variance =
		timed->count > 1 || !group->key.large
			? variance_of(timed->count, timed->exposed_ns, group->exposed_squares)
			: variance_of(pool->timed, pool->exposed_ns, pool->exposed_squares);

	return (struct exposure){
		.ns = ns,
		.low_ns = timed->low_ns + MAX(untimed->low_ns - marks_ns, 0),
		.high_ns = MAX(timed->high_ns + untimed->high_ns + marks_ns, ns),
		.variance = variance * (closed.weight_squares + untimed->count),
		.added_ns = added_ns,
		.known = true,
	};
}

void exposure_add(struct exposure *sum, const struct exposure *exposure)
{
	sum->ns += exposure->ns;
	sum->low_ns += exposure->low_ns;
	sum->high_ns += exposure->high_ns;
	sum->variance += exposure->variance;
	sum->added_ns += exposure->added_ns;
	sum->known |= exposure->known;
}

void exposure_widen(struct exposure *exposure)
{
	double margin_ns = 2 * sqrt(exposure->variance);

	exposure->low_ns = MAX(exposure->low_ns - margin_ns, 0);
	exposure->high_ns += margin_ns;
}
