#include "steps/seams.h"

#include "steps/motif.h"

/* No model repeats itself in groups of more layers. */
#define GROUP_LAYERS 12
/* Two launches that no layer has, or one and a copy or a sync. */
#define SHALLOW_MIN_STRENGTH 3
/* No more are needed to gather the results of a run of passes. */
#define HEAD_LAUNCHES 4

/* A stretch of pairs that are rare. */
struct site {
	uint32_t first, end;
	uint32_t reach; /* to the nearest recurrence of any of them */
	uint32_t strength;
	bool outdone;
};

struct search {
	const struct beat *beats;
	const struct pair *pairs;
	size_t count;
	bool fed;
	uint32_t period;
	GArray *sites;
};

static struct site *site_at(const struct search *search, size_t index)
{
	return &g_array_index(search->sites, struct site, index);
}

/* Low enough to be a layer's even where the launches between passes outnumber the layers'. */
static uint32_t find_period(const struct search *search)
{
	g_autofree uint32_t *distances = g_new(uint32_t, search->count);

	for (size_t i = 0; i < search->count; i++)
		distances[i] = pair_distance(search->pairs, i);

	uint32_t median = values_quantile(distances, search->count, 0.5);
	uint32_t low = values_quantile(distances, search->count, 0.25);

	return median / 2 > low && low >= LAYER_MIN_KERNELS && median > GROUP_LAYERS / 4 * low
		       ? low
		       : median;
}

/* Of the pairs that recur, but no sooner than `least_reach`. */
static void collect_sites(struct search *search, uint64_t least_reach)
{
	struct site *site = NULL;

	g_array_set_size(search->sites, 0);
	for (size_t i = 1; i < search->count; i++) {
		uint32_t distance = pair_distance(search->pairs, i);
		unsigned before = search->beats[i].before;

		if (distance < least_reach || distance == NO_BEAT)
			continue;
		if (!site || i - site->end >= search->period / 2 + 1) {
			g_array_append_vals(search->sites,
					    &(struct site){.first = i, .reach = NO_BEAT}, 1);
			site = site_at(search, search->sites->len - 1);
		}
		site->end = i + 1;
		site->reach = MIN(site->reach, distance);
		site->strength += 1 + 2 * !!(before & (AFTER_SYNC | AFTER_GRAPH_LAUNCH)) +
				  !!(before & AFTER_COPY) + 2 * !!(before & AFTER_HOST);
	}
}

/* A pass may have several such places, and the one with the most to it is its end. */
static bool outdoes(const struct site *site, const struct site *other)
{
	uint64_t distance =
		site->first < other->first ? other->first - site->end : site->first - other->end;
	uint64_t reach = MIN(site->reach, other->reach);

	if (site->strength >= 2 * other->strength && site->reach / 4 <= other->reach)
		reach = site->reach;
	return (site->strength > other->strength ||
		(site->strength == other->strength && site->first < other->first)) &&
	       distance + MAX(site->end - site->first, other->end - other->first) < reach * 3 / 4;
}

static void drop_outdone(struct search *search)
{
	size_t count = search->sites->len, kept = 0;

	for (size_t i = 0; i < count; i++)
		for (size_t j = i > GROUP_LAYERS ? i - GROUP_LAYERS : 0;
		     j < MIN(count, i + GROUP_LAYERS); j++)
			if (j != i && outdoes(site_at(search, j), site_at(search, i)))
				site_at(search, i)->outdone = true;
	for (size_t i = 0; i < count; i++)
		if (!site_at(search, i)->outdone)
			*site_at(search, kept++) = *site_at(search, i);
	g_array_set_size(search->sites, kept);
}

/* Whether more of the layers follow the last site, and then launches that came nowhere else. */
static bool ends_with_own_head(const struct search *search)
{
	const struct site *site = site_at(search, search->sites->len - 1);
	size_t common = 0, unique = 0, strange = 0;
	bool reads = false;

	for (size_t i = 1; i < search->count && !reads; i++)
		reads |= search->beats[i].before & AFTER_READ_BACK;
	for (size_t i = site->end; i < search->count; i++) {
		if (search->pairs[i].count == 1) {
			unique += common > 0;
			strange++;
		} else if (search->pairs[i].count > search->sites->len + 1) {
			common++;
			unique = unique > 1 ? unique : 0;
		}
	}
	/* A program that reads back in every layer gathers no results at the end. */
	return unique > 0 || strange > (reads ? HEAD_LAUNCHES / 2 : HEAD_LAUNCHES);
}

/* In a group of layers the odd one takes the place of an ordinary one, so the kernels that all
 * share come once more often than the rest. */
static bool is_group_of_layers(const struct pair *pairs, size_t count)
{
	size_t kinds[GROUP_LAYERS + 1] = {0};

	for (size_t i = 1; i < count; i++)
		if (pairs[i].first == i && pairs[i].count <= GROUP_LAYERS)
			kinds[pairs[i].count]++;
	for (size_t times = 2; times < GROUP_LAYERS; times++)
		if (MIN(kinds[times], kinds[times + 1]) >= LAYER_MIN_KERNELS &&
		    4 * MIN(kinds[times], kinds[times + 1]) >= kinds[times] + kinds[times + 1])
			return true;
	return false;
}

/* Passes of few layers need more evidence than deep ones. A layer's two halves start alike too, but
 * are no square. */
static bool holds_pass(const struct search *search, size_t first, size_t end, uint32_t strength)
{
	g_autofree struct pair *pairs =
		pairs_find(search->beats + first, end - first, LIKE_KERNELS);
	struct motif motif = motif_find(search->beats + first, pairs, end - first);

	if (motif.depth >= GROUP_LAYERS - 1 && motif.square)
		return true;
	return !search->fed && strength >= SHALLOW_MIN_STRENGTH && search->sites->len > 1 &&
	       motif_fills(&motif, end - first) && !is_group_of_layers(pairs, end - first);
}

/* Tries the stretch between the two middle sites, or the longer one beside a lone site. */
static bool sites_hold(const struct search *search)
{
	size_t count = search->sites->len;
	const struct site *site = site_at(search, (count - 1) / 2);

	if (count > 1)
		return holds_pass(search, site->first, site[1].first,
				  MIN(site->strength, site[1].strength));
	if (site->first > search->count / 2)
		return holds_pass(search, 0, site->first, site->strength);
	return holds_pass(search, site->first, search->count, site->strength);
}

/* Experts' grids vary by chance; a head's recurs at even intervals. */
static bool sites_are_even(const struct search *search)
{
	for (size_t i = 2; i < search->sites->len; i++)
		if (site_at(search, i)->reach != site_at(search, i - 1)->reach)
			return false;
	return search->sites->len > 2;
}

static bool search_level(struct search *search, enum likeness likeness, uint64_t least_reach)
{
	collect_sites(search, least_reach);
	drop_outdone(search);
	if (!search->sites->len || (likeness == LIKE_GRIDS && !sites_are_even(search)))
		return false;
	/* Unless the first pass too began with one: then only the last has an output. */
	if (ends_with_own_head(search) &&
	    !(site_at(search, 0)->first <= 1 &&
	      least_reach > GROUP_LAYERS * (uint64_t)search->period / 2))
		return false;
	return sites_hold(search);
}

/* A site at either end of the run has no layers beyond it. */
static void add_seams(const struct search *search, GArray *seams)
{
	for (size_t i = 0; i < search->sites->len; i++) {
		const struct site *site = site_at(search, i);
		uint32_t middle = (site->first + site->end - 1) / 2;

		if (site->first > search->period && search->count - site->end >= search->period)
			g_array_append_val(seams, middle);
	}
}

GArray *seams_find(const struct beat *beats, size_t count, bool fed)
{
	/* In periods, which may be a third of a layer where its kernels repeat within it. */
	static const uint32_t reaches[] = {3 * GROUP_LAYERS, GROUP_LAYERS, 5, 2};
	GArray *seams = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(GArray) sites = g_array_new(FALSE, FALSE, sizeof(struct site));

	for (int likeness = LIKE_CALLS; likeness <= LIKE_GRIDS && !seams->len; likeness++) {
		g_autofree struct pair *pairs = pairs_find(beats, count, likeness);
		struct search search = {beats, pairs, count, fed, .sites = sites};

		search.period = find_period(&search);
		for (size_t i = 0; i < G_N_ELEMENTS(reaches) && !seams->len; i++)
			if (search.period < count &&
			    search_level(&search, likeness, (uint64_t)reaches[i] * search.period))
				add_seams(&search, seams);
	}
	return seams;
}
