/* Like copies of one phase, summed. Those whose wait was timed stand for the others. */
#pragma once

#include "ledger/stall.h"

struct stall_key {
	uint64_t bytes;		   /* of a copy; 0 once there are too many sizes to keep apart */
	const struct kernel *held; /* only to tell groups apart; it is gone after the finish */
	uint32_t stream;
	uint16_t device;
	uint8_t kind;  /* enum op_kind */
	uint8_t cause; /* enum detail */
	bool pageable, large;
};

struct stall_samples {
	double count, exposed_ns, low_ns, high_ns;
};

struct stall_group {
	struct stall_group *successor; /* of the copy that came after its latest */
	struct stall_key key;
	char *held; /* the kernel's name as recorded, or NULL */
	uint32_t site;
	bool inexact; /* a trace rounded their sizes beyond use */
	uint64_t copies;
	double bytes;
	double found_ns;   /* exposed time that the ledger has of copies that were not timed */
	double typical_ns; /* what the awaited ones among those usually take */
	double mark_ns;	   /* what a mark cost, at most */

	struct stall_samples timed;
	double exposed_squares, longest_ns;

	/* Samples are denser at some times than at others, so an untimed copy is taken to be like
	 * those timed shortly before it: the samples of its epoch. */
	struct stall_samples epoch, last_epoch;
	uint64_t epoch_untimed;
	struct stall_samples untimed; /* what those of earlier epochs are taken to add up to */
	double weight_squares;	      /* of the samples that stood for them */

	uint64_t measured; /* copies whose own start and end were seen */
	double measured_bytes, measured_ns;
};

/* Starts as zeros. */
struct stall_groups {
	GPtrArray *all; /* reference-counted struct stall_group */
	GHashTable *by_key;
	struct stall_group *latest;
};

void stall_groups_clear(struct stall_groups *groups);
void stall_groups_add(struct stall_groups *groups, const struct stall *stall, int64_t mark_ns);
/* The groups of different engines stay apart. Nothing may be added to `sum` afterwards. */
void stall_groups_merge(struct stall_groups *sum, const struct stall_groups *groups);

static inline size_t stall_groups_count(const struct stall_groups *groups)
{
	return groups->all ? groups->all->len : 0;
}

/* The timed copies of all groups together, for groups that have few of their own. */
struct stall_pool {
	double timed, bytes, exposed_ns, exposed_squares, longest_ns;
	double unsampled_bytes, all_bytes;
};

/* Of large copies only, as small ones are nothing like them. */
struct stall_pool stall_pool_of(const struct stall_groups *groups);
/* Whether enough copies were timed to speak for all. */
bool stall_pool_suffices(const struct stall_pool *pool);

struct exposure {
	double ns, low_ns, high_ns; /* the bounds leave out the sampling error */
	double variance;
	double added_ns; /* of `ns`, what is not in the windows' own ledgers */
	bool known;
};

struct exposure stall_group_exposure(const struct stall_group *group,
				     const struct stall_pool *pool);
void exposure_add(struct exposure *sum, const struct exposure *exposure);
/* Widens the bounds by two standard errors. */
void exposure_widen(struct exposure *exposure);
