#include "findings/clues.h"

/* So many launches of one kernel in a row are a storm too. */
#define STORM_RUN 100
#define STORM_KERNEL_NS 30000
#define STORM_KERNELS 8
/* A layer launches one kernel this often at most, and a model has so many layers. */
#define LAYER_LAUNCHES 12
#define LAYERS_LEAST 4
#define LAYERS_MOST 512

#define SITE_LIMIT 4096
#define GRAPH_USE_LIMIT 4096

/* One window's ops, as they are gone through. */
struct survey {
	struct clues *clues;
	const struct step *step;
	struct clue clue[CLUE_COUNT];
	uint64_t launches;
	bool replays;
	int64_t timing_call_ns; /* the shortest: in others the host may have been preempted */

	const struct op *last_launch;
	const struct op *sync; /* that has waited for it */
	bool read_back;	       /* since it */
	size_t next_stall;

	const struct kernel *run_kernel, *stormy[STORM_KERNELS];
	size_t run, stormy_count;
};

static void storm_free(void *storm)
{
	g_free(((struct storm *)storm)->name);
	g_free(storm);
}

void *clues_new(G_GNUC_UNUSED struct engine *engine)
{
	struct clues *clues = g_new0(struct clues, 1);

	clues->graph_uses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	clues->launch_sites = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	clues->storms = g_hash_table_new_full(NULL, NULL, NULL, storm_free);
	return clues;
}

void clues_free(void *state)
{
	struct clues *clues = state;

	g_hash_table_unref(clues->graph_uses);
	g_hash_table_unref(clues->launch_sites);
	g_hash_table_unref(clues->storms);
	g_free(clues);
}

static void note_call(struct clue *clue, const struct op *op)
{
	clue->count++;
	clue->site = op->site ? op->site : clue->site;
}

static void note_site(struct clues *clues, const struct op *op)
{
	uint64_t key = (uint64_t)op->launch.kernel->index << 32 | op->site;
	struct launch_site *source = g_hash_table_lookup(clues->launch_sites, &key);

	if (!source && g_hash_table_size(clues->launch_sites) < SITE_LIMIT) {
		source = g_new0(struct launch_site, 1);
		source->key = key;
		g_hash_table_add(clues->launch_sites, source);
	}
	if (source)
		source->hits++;
}

static bool is_stormy(const struct survey *survey, const struct kernel *kernel)
{
	for (size_t i = 0; i < survey->stormy_count; i++)
		if (survey->stormy[i] == kernel)
			return true;
	return false;
}

static void note_stormy(struct survey *survey, const struct kernel *kernel)
{
	if (survey->stormy_count < STORM_KERNELS && !is_stormy(survey, kernel))
		survey->stormy[survey->stormy_count++] = kernel;
}

/* The device ran dry at the sync, and stayed so until `next` began, but for the copies between. */
static void close_sync(struct survey *survey, const struct op *next)
{
	const struct statement *statement = survey->step->statement;
	struct clue *clue = &survey->clue[survey->read_back ? CLUE_ROUND_TRIP : CLUE_SYNC];
	int64_t from_ns = survey->last_launch->end_ns, idle_ns = next->start_ns - from_ns;

	for (; survey->next_stall < statement->stall_count; survey->next_stall++) {
		const struct stall *stall = &statement->stalls[survey->next_stall];

		if (stall->copy.call_begin_ns > next->call_begin_ns)
			break;
		idle_ns -= stall->from_ns >= from_ns ? stall->exposed_ns : 0;
	}
	/* Behind a copy whose end nothing saw, a kernel's start is not known. */
	if (next->start_high_ns - MAX(next->start_low_ns, next->call_end_ns) > TIMED_EDGE_NS)
		idle_ns = MIN(idle_ns, next->call_end_ns - from_ns);
	note_call(clue, survey->sync);
	clue->ns += MAX(idle_ns, 0);
	survey->sync = NULL;
}

static inline void add_launch(struct survey *survey, const struct op *op)
{
	if (survey->sync)
		close_sync(survey, op);
	survey->last_launch = op;
	survey->read_back = false;
	survey->replays |= op->kind == OP_GRAPH;
	if (op->kind == OP_GRAPH || op->flags & OP_NO_CALL)
		return;
	survey->launches++;
	if (op->site)
		note_site(survey->clues, op);
	if (op->launch.kernel != survey->run_kernel) {
		survey->run_kernel = op->launch.kernel;
		survey->run = 0;
	}
	if (++survey->run == STORM_RUN)
		note_stormy(survey, op->launch.kernel);
}

static void add_other(struct survey *survey, const struct op *op)
{
	const struct op *launch = survey->last_launch;

	survey->read_back |= op->kind == OP_READ_BACK;
	survey->replays |= op->record_type == RECORD_GRAPH_LAUNCH;
	if ((op->kind == OP_SYNC && !(op->flags & OP_POLL)) || op->flags & OP_BLOCKING) {
		if (launch && !survey->sync && op->thread == launch->thread &&
		    launch->end_ns <= op->call_end_ns + TIMED_EDGE_NS)
			survey->sync = op;
	} else if (op_allocates(op)) {
		note_call(&survey->clue[CLUE_ALLOCATION], op);
	} else if (op_builds_graph(op) && op->purpose != PURPOSE_GRAPH_DESTROY) {
		note_call(&survey->clue[CLUE_RECAPTURE], op);
	} else if (op->flags & OP_TIMING && (!launch || launch->stream == op->stream)) {
		note_call(&survey->clue[CLUE_TIMING], op);
		survey->timing_call_ns =
			MIN(survey->timing_call_ns, op->call_end_ns - op->call_begin_ns);
	}
}

/* Most kernels of a layer run once in it, so the commonest count is that of the layers. */
static size_t layers_of(GHashTable *counts)
{
	unsigned kernels[LAYERS_MOST + 1] = {0};
	size_t layers = 0;
	GHashTableIter iterator;
	void *count;

	g_hash_table_iter_init(&iterator, counts);
	while (g_hash_table_iter_next(&iterator, NULL, &count))
		if (GPOINTER_TO_SIZE(count) >= LAYERS_LEAST &&
		    GPOINTER_TO_SIZE(count) <= LAYERS_MOST)
			kernels[GPOINTER_TO_SIZE(count)]++;
	for (size_t i = LAYERS_LEAST; i <= LAYERS_MOST; i++)
		layers = kernels[i] > kernels[layers] ? i : layers;
	return layers;
}

/* Kernels whose launches are spread over the step, and over several grids. */
static void find_frequent_kernels(struct survey *survey, const struct shape_list *shapes)
{
	g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < shapes->count; i++) {
		const struct shape *shape = &shapes->all[i];
		size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, shape->kernel)) +
			       shape->launches;

		g_hash_table_insert(counts, (void *)shape->kernel, GSIZE_TO_POINTER(count));
	}

	size_t least = LAYER_LAUNCHES * layers_of(counts);

	for (size_t i = 0; i < shapes->count; i++) {
		const struct kernel *kernel = shapes->all[i].kernel;
		size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, kernel));

		if (kernel && count >= STORM_LAUNCHES && count > least)
			note_stormy(survey, kernel);
	}
}

static void note_storm(struct clues *clues, const struct shape *shape)
{
	void *key = GUINT_TO_POINTER(shape->kernel->index);
	struct storm *storm = g_hash_table_lookup(clues->storms, key);

	if (!storm) {
		storm = g_new0(struct storm, 1);
		storm->name = g_strdup(shape->kernel->name);
		g_hash_table_insert(clues->storms, key, storm);
	}
	storm->launches += shape->launches;
}

/* A storm costs its kernels' time, and the device's idle time while the host launches them. Samples
 * of such short kernels are coarse, so where they are most of the work, they get what the other
 * kernels leave. Returns the idle time. */
static double weigh_storm(struct survey *survey, double idle_ns)
{
	const struct shape_list *shapes = &survey->step->statement->shapes;
	const int64_t *part_ns = survey->step->split->part_ns;
	struct clue *clue = &survey->clue[CLUE_STORM];
	double device_ns = 0, host_ns = 0, left_ns = part_ns[PART_COMPUTE] + part_ns[PART_RESIDUAL];

	for (size_t i = 0; i < shapes->count; i++) {
		const struct shape *shape = &shapes->all[i];
		double ns = shape->samples ? shape_time_ns(shape) : MIN(shape->bound_ns, left_ns);

		if (!is_stormy(survey, shape->kernel) ||
		    ns > (double)shape->calls * STORM_KERNEL_NS) {
			left_ns -= ns;
			continue;
		}
		note_storm(survey->clues, shape);
		clue->count += shape->launches;
		device_ns += ns;
		host_ns += shape->host_ns;
	}
	if (device_ns > part_ns[PART_COMPUTE] / 2.0 && left_ns > 0)
		device_ns = left_ns;
	clue->ns = MAX(device_ns, MIN(host_ns, device_ns + idle_ns));
	clue->sampled = true;
	return clue->ns - device_ns;
}

/* Returns whether the step fell out of the graphs that the engine had been replaying. */
static bool note_graph_use(const struct survey *survey, double starved_ns)
{
	const struct window *window = survey->step->window;
	struct clues *clues = survey->clues;
	void *key = GUINT_TO_POINTER(MIN(window->tokens, GRAPH_USE_LIMIT));

	clues->replays |= survey->replays;
	if (!clues->replays || survey->clue[CLUE_RECAPTURE].count || !window_is_sharp(window))
		return false;

	struct graph_use *use = g_hash_table_lookup(clues->graph_uses, key);
	int64_t ns = survey->step->split->wall_ns - survey->step->split->part_ns[PART_GPUTAP];

	if (!use) {
		use = g_new0(struct graph_use, 1);
		g_hash_table_insert(clues->graph_uses, key, use);
	}
	use->replayed += survey->replays;
	use->eager += !survey->replays;
	*(survey->replays ? &use->replayed_ns : &use->eager_ns) += ns;
	use->starved_ns += survey->replays ? 0 : starved_ns;
	return !survey->replays;
}

/* Each instant of idle time goes to one clue, the most particular first. */
static void weigh(struct survey *survey)
{
	const struct statement *statement = survey->step->statement;
	const struct split *split = &statement->split;
	struct clue *clue = survey->clue;
	double idle_ns = statement->starved_ns;

	clue[CLUE_TURNAROUND].count = 1;
	clue[CLUE_TURNAROUND].ns = split->detail_ns[DETAIL_TURNAROUND];
	clue[CLUE_ALLOCATION].ns = split->detail_ns[DETAIL_ALLOCATION];
	clue[CLUE_RECAPTURE].ns = split->detail_ns[DETAIL_GRAPH_BUILD];
	/* A request's first decode step is expected to build its graph. */
	if (!survey->clues->after_decode)
		clue[CLUE_RECAPTURE].ns = clue[CLUE_ALLOCATION].ns = 0;
	idle_ns = MAX(idle_ns - clue[CLUE_SYNC].ns - clue[CLUE_ROUND_TRIP].ns, 0);
	if (survey->launches >= STORM_LAUNCHES)
		find_frequent_kernels(survey, &statement->shapes);
	if (survey->stormy_count)
		idle_ns -= weigh_storm(survey, idle_ns);

	double timing_host_ns =
		MIN((double)clue[CLUE_TIMING].count * survey->timing_call_ns, idle_ns);

	clue[CLUE_TIMING].ns =
		MAX((double)clue[CLUE_TIMING].count * statement->mark_ns, timing_host_ns);
	clue[CLUE_TIMING].sampled = true;
	idle_ns -= timing_host_ns;
	if (window_account(survey->step->window) == PHASE_DECODE && note_graph_use(survey, idle_ns))
		return;
	clue[CLUE_STARVED] = (struct clue){.ns = idle_ns,
					   .count = survey->launches + survey->replays,
					   .sampled = split_is_sampled(split, PART_HOST)};
}

void clues_add(void *state, struct step *step)
{
	const struct window *window = step->window;
	struct survey survey = {.clues = state, .step = step, .timing_call_ns = NEVER};
	enum phase phase = window_account(window);

	if (phase == PHASE_WARMUP || phase == PHASE_LOAD)
		return;
	for (const struct op *op = window->ops; op < window->ops + window->op_count; op++) {
		if (op_launches(op))
			add_launch(&survey, op);
		else
			add_other(&survey, op);
	}
	weigh(&survey);
	for (int kind = 0; kind < CLUE_COUNT; kind++) {
		struct clue *sum = &survey.clues->clue[phase][kind];
		const struct clue *own = &survey.clue[kind];

		if (!own->count)
			continue;
		sum->ns += own->ns;
		sum->count += own->count;
		sum->windows++;
		sum->costly_windows += own->ns > step->split->wall_ns / 10.0;
		sum->site = own->site ? own->site : sum->site;
		sum->sampled |= own->sampled;
	}
	survey.clues->after_decode = phase == PHASE_DECODE;
}
