/* Kernel launches, and the time that each kind of work takes on the device. */

#include "core.h"
#include "sensors/activity.h"

/* A thread of a kernel that asks for this much more shared memory does one more unit of work. */
#define TILE_BYTES 4096

struct span {
	int64_t start_ns, end_ns;
};

/* For each copy engine, the spans that it is booked for, in order. */
static GArray *engines[DEVICES_MAX][COPY_PEER + 1];

static int64_t kernels_run;

struct work work_new(CUgraphNodeType type, struct context *context)
{
	return (struct work){
		.type = type, .device = context->device, .context = (CUcontext)context};
}

static CUresult launch_find_code(struct launch *launch, const void *handle, struct context *context)
{
	launch->function = (CUfunction)handle;
	struct code *function = object_peek(handle, OBJECT_FUNCTION);
	if (!function) {
		launch->kernel = (CUkernel)handle;
		TRY(kernel_get_function(&launch->function, launch->kernel, context));
		function = (struct code *)launch->function;
	}
	if (function->object.owner != context)
		return core_misuse(CUDA_ERROR_INVALID_HANDLE, "function of another context");
	launch->entry = function->entry;
	return CUDA_SUCCESS;
}

static CUresult launch_read_extra(struct launch *launch, void **extra)
{
	const size_t *bytes = NULL;

	for (; *extra != vendor.extra_end; extra += 2) {
		if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
			launch->packed = extra[1];
		else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
			bytes = extra[1];
		else
			return CUDA_ERROR_INVALID_VALUE;
	}
	REQUIRE(launch->packed && bytes && *bytes >= launch->entry->parameter_bytes);
	return CUDA_SUCCESS;
}

static uint64_t volume(const unsigned sides[3])
{
	return (uint64_t)sides[0] * sides[1] * sides[2];
}

CUresult work_from_launch(struct work *work, const CUDA_KERNEL_NODE_PARAMS *from,
			  struct context *context)
{
	struct launch *launch = &work->launch;

	*work = work_new(CU_GRAPH_NODE_TYPE_KERNEL, context);
	*launch = (struct launch){
		.has_no_function = !from->func,
		.grid = {from->gridDimX, from->gridDimY, from->gridDimZ},
		.block = {from->blockDimX, from->blockDimY, from->blockDimZ},
		.shared_bytes = from->sharedMemBytes,
		.arguments = from->kernelParams,
	};
	TRY(launch_find_code(launch, from->func ? (void *)from->func : from->kern, context));
	REQUIRE(volume(launch->grid) && launch->grid[1] <= 65535 && launch->grid[2] <= 65535);
	REQUIRE(volume(launch->block) && volume(launch->block) <= 1024);
	REQUIRE(!from->kernelParams || !from->extra);
	if (from->extra)
		return launch_read_extra(launch, from->extra);
	REQUIRE(from->kernelParams || !launch->entry->parameter_bytes);
	return CUDA_SUCCESS;
}

CUresult launch_submit(const CUDA_KERNEL_NODE_PARAMS *parameters, CUstream handle, bool may_overlap)
{
	struct stream *stream;
	struct work work;

	core_spend(settings.call_ns);
	TRY(stream_find_for_work(handle, &stream));
	TRY(work_from_launch(&work, parameters, stream->object.owner));
	work.launch.may_overlap = may_overlap;
	return stream_submit(stream, &work, NULL);
}

const void *launch_argument(const struct launch *launch, unsigned index)
{
	if (!launch->packed)
		return launch->arguments[index];
	return launch->packed +
	       g_array_index(launch->entry->parameters, struct parameter, index).offset;
}

static int64_t launch_duration_ns(const struct launch *launch)
{
	if (launch->entry->ns_parameter >= 0) {
		int64_t ns;

		memcpy(&ns, launch_argument(launch, launch->entry->ns_parameter), sizeof ns);
		return MAX(ns, 0);
	}

	double threads = (double)volume(launch->grid) * volume(launch->block);
	double units = 1 + (double)launch->shared_bytes / TILE_BYTES;
	return settings.kernel_ns + (int64_t)(threads * units * settings.thread_ps / 1000);
}

void work_apply(const struct work *work)
{
	if (work->type == CU_GRAPH_NODE_TYPE_KERNEL)
		routing_apply(&work->launch);
	else if (work->type == CU_GRAPH_NODE_TYPE_MEMCPY)
		copy_apply(&work->copy);
	else if (work->type == CU_GRAPH_NODE_TYPE_MEMSET)
		fill_apply(&work->fill);
}

/* Books the first free stretch, so that a copy which still waits for its stream holds up no other.
 * Returns its start. */
static int64_t engine_book(GArray **engine, int64_t now_ns, int64_t start_ns, int64_t length_ns)
{
	if (!*engine)
		*engine = g_array_new(false, false, sizeof(struct span));

	struct span *spans = (struct span *)(*engine)->data;
	guint count = (*engine)->len, place = count, past = 0;
	while (place && spans[place - 1].end_ns > start_ns)
		place--;
	for (; place < count && spans[place].start_ns < start_ns + length_ns; place++)
		start_ns = spans[place].end_ns;
	while (past < place && spans[past].end_ns < now_ns)
		past++;
	g_array_insert_vals(*engine, place, &(struct span){start_ns, start_ns + length_ns}, 1);
	g_array_remove_range(*engine, 0, past);
	return start_ns;
}

static void copy_schedule(const struct copy *copy, const struct slot *slot, struct truth_row *row)
{
	static const char *const kinds[] = {"upload", "read_back", "peer", "on_device", NULL};
	struct route route = copy_route(copy);

	row->kind = kinds[route.direction];
	row->bytes = copy->width * copy->height * copy->depth;

	int64_t length_ns = copy_duration_ns(&route, row->bytes);
	if (route.direction <= COPY_PEER)
		row->start_ns = engine_book(&engines[route.device][route.direction],
					    slot->submit_ns, row->start_ns, length_ns);
	row->end_ns = row->start_ns + length_ns;
}

/* A timed event is stamped the moment that the stream reaches it, and then holds the stream up for
 * its price. An untimed one is free. */
static void event_schedule(CUevent handle, const struct slot *slot, struct truth_row *row)
{
	struct event *event = object_find(handle, OBJECT_EVENT);

	if (!event)
		return;
	if (event->is_timed) {
		row->kind = "event";
		row->start_ns = MAX(slot->submit_ns + settings.latency_ns, slot->after_ns);
		row->end_ns = row->start_ns + settings.event_device_ns;
	}
	event->is_recorded = true;
	event->capture_id = 0;
	event->stamp_ns = row->start_ns;
	event->done_ns = row->end_ns;
}

static int64_t event_done_ns(CUevent handle)
{
	const struct event *event = object_find(handle, OBJECT_EVENT);

	return event ? event->done_ns : 0;
}

int64_t work_schedule(const struct work *work, const struct slot *slot)
{
	int64_t gap_ns = slot->graph_launch ? settings.graph_gap_ns : settings.gap_ns;
	struct truth_row row = {
		.device = work->device,
		.start_ns = MAX(slot->submit_ns + settings.latency_ns, slot->after_ns + gap_ns),
		.end_ns = slot->after_ns,
	};

	switch (work->type) {
	case CU_GRAPH_NODE_TYPE_KERNEL:
		core_has_faulted |= ++kernels_run == settings.faulty_kernel;
		row.kind = "kernel";
		row.name = work->launch.entry->name;
		row.end_ns = row.start_ns + launch_duration_ns(&work->launch);
		break;
	case CU_GRAPH_NODE_TYPE_MEMCPY:
		copy_schedule(&work->copy, slot, &row);
		break;
	case CU_GRAPH_NODE_TYPE_MEMSET:
		row.kind = "memset";
		row.bytes = work->fill.width * work->fill.elementSize * work->fill.height;
		row.end_ns =
			row.start_ns + settings.kernel_ns + row.bytes * 1000 / device_peak_mb_s();
		break;
	case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
		event_schedule(work->event, slot, &row);
		break;
	case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
		row.end_ns = event_done_ns(work->event);
		break;
	case CU_GRAPH_NODE_TYPE_HOST:
		core_wait(row.start_ns);
		core_call_back(work->host.function, work->host.data);
		return core_now_ns();
	case CU_GRAPH_NODE_TYPE_GRAPH:
		return graph_schedule(work->child, slot);
	}
	if (row.kind) {
		truth_add(&row, slot);
		core_trace(&row, slot, work->launch.grid);
		activity_add(row.device, row.kind, row.start_ns, row.end_ns, row.bytes);
	}
	return MAX(row.end_ns, slot->after_ns);
}
