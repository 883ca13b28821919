#include "ledger/books.h"

#define ALL_DEVICES (-1)

void books_init(struct books *books)
{
	*books = (struct books){
		.devices = g_array_new(FALSE, TRUE, sizeof(struct device_books)),
		.ledger = ledger_new(),
		.sole_device = -1,
	};
	shapes_init(&books->shapes);
}

static struct device_books *device_at(const struct books *books, size_t index)
{
	return &g_array_index(books->devices, struct device_books, index);
}

void books_finish(struct books *books)
{
	for (size_t i = 0; i < books->devices->len; i++)
		g_clear_pointer(&device_at(books, i)->ledger, ledger_free);
	g_clear_pointer(&books->ledger, ledger_free);
	shapes_clear(&books->shapes);
}

void books_clear(struct books *books)
{
	g_array_unref(books->devices);
}

/* While there was one device, the engine's ledger was that device's. */
static void open_device(struct books *books, const struct op *work)
{
	uint16_t device = work->device;

	for (size_t i = 0; i < books->devices->len; i++)
		if (device_at(books, i)->device == device)
			return;

	struct device_books own = {.device = device,
				   .since_ns = MIN(work->call_begin_ns, work->start_low_ns)};

	if (books->devices->len == 1)
		device_at(books, 0)->ledger = ledger_copy(books->ledger);
	if (books->devices->len)
		own.ledger = ledger_new_beside(books->ledger);
	books->sole_device = books->devices->len ? -1 : device;
	g_array_append_val(books->devices, own);
}

void books_add_elsewhere(struct books *books, const struct op *op)
{
	if (op_is_work(op))
		open_device(books, op);
	for (size_t i = 0; books->sole_device < 0 && i < books->devices->len; i++) {
		const struct device_books *own = device_at(books, i);

		if (op_in_stream(op) && op->device != own->device)
			ledger_add_peer(own->ledger, op);
		else
			ledger_add(own->ledger, op);
	}
}

/* The window's kernels by their samples. */
struct estimate {
	double main_ns; /* of the stream with the most */
	double all_ns;	/* with the most that shapes without a sample can have taken */
	double waits_ns;
	bool untimed_waits;
};

static bool is_on(const struct shape *shape, int device)
{
	return device == ALL_DEVICES || shape->device == device;
}

static struct estimate estimate_kernels(const struct shape_list *shapes, int device)
{
	struct estimate estimate = {0};
	const struct shape *busiest = NULL;

	for (size_t i = 0; i < shapes->count; i++) {
		const struct shape *shape = &shapes->all[i];

		if (!is_on(shape, device))
			continue;
		if (!busiest || shape->calls > busiest->calls)
			busiest = shape;
		estimate.all_ns += shape->samples ? shape_time_ns(shape) : shape->bound_ns;
		estimate.untimed_waits |= shape->hides_waits || (shape->waits && !shape->samples);
		if (shape->waits && shape->samples)
			estimate.waits_ns += shape_time_ns(shape) - shape->timed_ns;
	}
	for (size_t i = 0; busiest && i < shapes->count; i++) {
		const struct shape *shape = &shapes->all[i];

		if (shape->stream == busiest->stream && shape->samples)
			estimate.main_ns += shape_time_ns(shape) - shape_doubt_ns(shape);
	}
	return estimate;
}

/* Nothing shows where in the open time the device idled, so each cause gets its share. */
static void assign_idle(struct account *account, double idle_ns)
{
	int64_t weight_ns[PART_COUNT] = {0};

	if (idle_ns <= 0)
		return;

	/* The host waits in a sync only while the device works. */
	account->open_ns[DETAIL_SYNC] = 0;
#pragma GCC unroll 16
	for (int detail = 0; detail < DETAIL_COUNT; detail++)
		weight_ns[detail_part(detail)] += account->open_ns[detail];

	double copies_ns = weight_ns[PART_COPY_WAIT];
	double share = copies_ns > 0 ? MIN(idle_ns / (copies_ns + weight_ns[PART_HOST]), 1) : 0;
	double moved_ns =
		split_assign(account->split, PART_COPY_WAIT, share * copies_ns, account->open_ns);

	split_assign(account->split, PART_HOST, idle_ns - moved_ns, account->open_ns);
	for (size_t i = 0; moved_ns > 0 && i < account->stall_count; i++) {
		struct stall *stall = &account->stalls[i];

		stall->exposed_ns += stall->open_ns * (moved_ns / copies_ns);
	}
}

/* Where only kernels are in doubt, one stream's kernels fill at least their own time of it, and all
 * streams' at most theirs. For the rest the device idled. */
static void apply_samples(struct account *account, const struct shape_list *shapes, int device)
{
	static const int64_t no_weights[DETAIL_COUNT];
	struct estimate estimate = estimate_kernels(shapes, device);
	struct split *split = account->split;
	double known_ns = split->part_ns[PART_COMPUTE];
	int64_t open_ns = 0;

#pragma GCC unroll 16
	for (int detail = 0; detail < DETAIL_COUNT; detail++)
		open_ns += account->open_ns[detail];
	if (split_is_marked(split) && open_ns > 0) {
		int64_t moved_ns = split_assign(
			split, PART_COMPUTE, MIN(estimate.main_ns - known_ns, open_ns), no_weights);

		assign_idle(account, open_ns - MAX(estimate.all_ns - known_ns, 0));
		split->backlog_ns =
			CLAMP(split->backlog_ns - moved_ns, 0, split->part_ns[PART_RESIDUAL]);
	}

	int64_t waits_ns = MIN(estimate.waits_ns, (double)split->detail_ns[DETAIL_KERNELS]);

	split->detail_ns[DETAIL_KERNELS] -= waits_ns;
	split->detail_ns[DETAIL_COLLECTIVE] += waits_ns;
	split->untimed_collectives = estimate.untimed_waits;
}

static struct period period_of(const struct window *window)
{
	const struct op *op = window->ops,
			*end = op + (window_is_step(window) ? window->op_count : 0);
	struct period period = {window->start_ns, window->start_ns, window->start_ns,
				window->end_ns};

	while (op < end && !op_is_work(op))
		op++;
	if (op < end)
		period.inputs_ns = CLAMP(op->call_begin_ns, window->start_ns, window->end_ns);
	while (op < end && !op_launches(op))
		op++;
	period.forward_ns =
		CLAMP(op < end ? op->call_begin_ns : 0, period.inputs_ns, window->end_ns);
	return period;
}

/* The shim takes stacks now and then for each function, stream and class of size. */
static void lend_sites(struct books *books, const struct account *account)
{
	for (size_t i = 0; i < account->stall_count; i++) {
		struct stall *stall = &account->stalls[i];
		const struct op *copy = &stall->copy;
		uint64_t key = hash_mix((uint64_t)copy->stream << 32 | (uint32_t)copy->call << 16 |
						copy->kind << 8 | g_bit_storage(copy->copy.bytes),
					0);
		size_t at = (key >> 32) % BOOKS_SITES;

		if (copy->site) {
			books->sites[at].key = key;
			books->sites[at].site = copy->site;
		}
		stall->site = books->sites[at].key == key ? books->sites[at].site : 0;
	}
}

static void close_devices(struct books *books, const struct window *window,
			  const struct statement *statement, int64_t hook_ns)
{
	for (size_t i = 0; i < books->devices->len; i++) {
		struct device_books *own = device_at(books, i);

		if (window->end_ns <= own->since_ns)
			continue;
		if (!own->ledger) {
			split_add(&own->splits[window_account(window)], &statement->split);
			continue;
		}

		struct split split = {0};
		struct account account = {.split = &split};

		ledger_take(own->ledger, statement->period, hook_ns, &account);
		apply_samples(&account, &statement->shapes, own->device);
		split_add(&own->splits[window_account(window)], &split);
	}
}

void books_close(struct books *books, const struct window *windows, size_t count, int64_t hook_ns,
		 struct statement *statements)
{
	struct shape_list shapes[WINDOW_GROUP];
	struct account accounts[WINDOW_GROUP];

	shapes_count(&books->shapes, windows, count, shapes);
	memset(statements, 0, count * sizeof(*statements));
	memset(accounts, 0, count * sizeof(*accounts));
	for (size_t i = 0; i < count; i++)
		statements[i].period = period_of(&windows[i]);
	for (size_t i = 0; i < count; i++) {
		accounts[i].split = &statements[i].split;
		accounts[i].keeps_stalls = true;
		ledger_take(books->ledger, statements[i].period, hook_ns, &accounts[i]);
	}
	for (size_t i = 0; i < count; i++) {
		struct statement *statement = &statements[i];
		struct account *account = &accounts[i];

		apply_samples(account, &shapes[i], ALL_DEVICES);
		lend_sites(books, account);
		statement->stalls = account->stalls;
		statement->stall_count = account->stall_count;
		statement->shapes = shapes[i];
		statement->starved_ns = split_feeding_ns(account->split) - account->lead_ns;
		statement->mark_ns = books->mark_ns;
		close_devices(books, &windows[i], statement, hook_ns);
		books->closed_ns = windows[i].end_ns;
	}
}
