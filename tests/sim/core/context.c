/* Devices and their contexts. A context's memory is never freed and its handle is used again, as a
 * real driver's is after a reset. */

#include "core.h"

#define STACK_MAX 64

static struct context *primaries[DEVICES_MAX];
static GSList *spares;
static __thread struct context *stack[STACK_MAX];
static __thread int depth;

CUresult device_check(int device)
{
	return device >= 0 && device < settings.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

/* Memory moves data on both edges of its clock. */
int64_t device_peak_mb_s(void)
{
	return MAX(1, 2 * settings.memory_clock_khz * settings.bus_bits / 8 / 1000);
}

CUresult device_get_attribute(int *value, int attribute, int device)
{
#define IS(name) [CU_DEVICE_ATTRIBUTE_##name]
	const int values[148] = {
		IS(MAX_THREADS_PER_BLOCK) = 1024,
		IS(MAX_BLOCK_DIM_X) = 1024,
		IS(MAX_BLOCK_DIM_Y) = 1024,
		IS(MAX_BLOCK_DIM_Z) = 64,
		IS(MAX_GRID_DIM_X) = INT32_MAX,
		IS(MAX_GRID_DIM_Y) = 65535,
		IS(MAX_GRID_DIM_Z) = 65535,
		IS(MAX_SHARED_MEMORY_PER_BLOCK) = 48 << 10,
		IS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) = 99 << 10,
		IS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) = 100 << 10,
		IS(MAX_REGISTERS_PER_BLOCK) = 65536,
		IS(MAX_THREADS_PER_MULTIPROCESSOR) = 1536,
		IS(WARP_SIZE) = vendor.warp_size,
		IS(CLOCK_RATE) = 2500000,
		IS(MULTIPROCESSOR_COUNT) = settings.sms,
		IS(MEMORY_CLOCK_RATE) = settings.memory_clock_khz,
		IS(GLOBAL_MEMORY_BUS_WIDTH) = settings.bus_bits,
		IS(L2_CACHE_SIZE) = 72 << 20,
		IS(PCI_BUS_ID) = DEVICE_PCI_BUS(device),
		IS(COMPUTE_CAPABILITY_MAJOR) = 8,
		IS(COMPUTE_CAPABILITY_MINOR) = 9,
		IS(ASYNC_ENGINE_COUNT) = 2,
		IS(CAN_MAP_HOST_MEMORY) = 1,
		IS(CONCURRENT_KERNELS) = 1,
		IS(UNIFIED_ADDRESSING) = 1,
		IS(MANAGED_MEMORY) = 1,
		IS(COOPERATIVE_LAUNCH) = 1,
		IS(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) = 1,
		IS(MEMORY_POOLS_SUPPORTED) = 1,
	};
#undef IS

	TRY(device_check(device));
	REQUIRE(attribute > 0 && attribute < (int)G_N_ELEMENTS(values));
	return GIVE(value, values[attribute]);
}

static struct context *context_new(void)
{
	return object_new(sizeof(struct context), OBJECT_CONTEXT, NULL, NULL);
}

static void context_activate(struct context *context, int device)
{
	static uint64_t last_id;

	context->device = device;
	context->id = ++last_id;
	context->is_active = true;
	context->peers = 0;
	context->thread_streams = g_hash_table_new(NULL, NULL);
	context->legacy = stream_new(context, true);
}

static void context_deactivate(struct context *context)
{
	core_wait(context->tail_ns);
	if (!context->is_active)
		return;
	context->is_active = false;
	object_destroy_owned(context);
	memory_free_owned(context);
	g_clear_pointer(&context->thread_streams, g_hash_table_unref);
}

static CUresult primary_find(int device, struct context **out)
{
	TRY(device_check(device));
	if (!primaries[device]) {
		primaries[device] = context_new();
		primaries[device]->is_primary = true;
	}
	*out = primaries[device];
	return CUDA_SUCCESS;
}

CUresult context_retain_primary(CUcontext *out, int device)
{
	struct context *context;

	REQUIRE(out);
	TRY(primary_find(device, &context));
	if (!context->is_active)
		context_activate(context, device);
	context->retains++;
	*out = (CUcontext)context;
	return CUDA_SUCCESS;
}

CUresult context_release_primary(int device)
{
	struct context *context;

	TRY(primary_find(device, &context));
	if (!context->retains)
		return core_misuse(CUDA_ERROR_INVALID_CONTEXT, "context not retained");
	if (--context->retains == 0)
		context_deactivate(context);
	return CUDA_SUCCESS;
}

CUresult context_reset_primary(int device)
{
	struct context *context;

	TRY(primary_find(device, &context));
	context_deactivate(context);
	return CUDA_SUCCESS;
}

CUresult context_primary_state(int device, unsigned *flags, int *active)
{
	struct context *context;

	TRY(primary_find(device, &context));
	TRY(GIVE(flags, 0));
	return GIVE(active, context->is_active);
}

CUresult context_create(CUcontext *out, int device)
{
	REQUIRE(out);
	TRY(device_check(device));

	struct context *context = spares ? spares->data : context_new();
	spares = g_slist_remove(spares, context);
	context_activate(context, device);
	*out = (CUcontext)context;
	return context_push(*out);
}

CUresult context_destroy(CUcontext handle)
{
	struct context *context;

	REQUIRE(handle);
	TRY(context_find(handle, &context));
	REQUIRE_OR(!context->is_primary, CUDA_ERROR_INVALID_CONTEXT);
	context_deactivate(context);
	spares = g_slist_prepend(spares, context);
	return context_current() == handle ? context_pop(NULL) : CUDA_SUCCESS;
}

CUcontext context_current(void)
{
	return depth ? (CUcontext)stack[depth - 1] : NULL;
}

CUresult context_find(CUcontext handle, struct context **out)
{
	*out = handle ? object_peek(handle, OBJECT_CONTEXT) : (void *)context_current();
	REQUIRE_OR(*out, CUDA_ERROR_INVALID_CONTEXT);
	if ((*out)->primary && (*out)->is_active)
		*out = (*out)->primary;
	return (*out)->is_active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_push(CUcontext handle)
{
	struct context *context = object_peek(handle, OBJECT_CONTEXT);

	REQUIRE_OR(context, CUDA_ERROR_INVALID_CONTEXT);
	REQUIRE_OR(depth < STACK_MAX, CUDA_ERROR_OUT_OF_MEMORY);
	if (context->primary)
		TRY(green_check_thread(context));
	stack[depth++] = context;
	return CUDA_SUCCESS;
}

CUresult context_pop(CUcontext *out)
{
	REQUIRE_OR(depth, CUDA_ERROR_INVALID_CONTEXT);
	if (out)
		*out = context_current();
	depth--;
	return CUDA_SUCCESS;
}

CUresult context_set_current(CUcontext handle)
{
	REQUIRE_OR(!handle || object_peek(handle, OBJECT_CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
	if (depth)
		depth--;
	return handle ? context_push(handle) : CUDA_SUCCESS;
}

CUresult context_synchronize(CUcontext handle)
{
	struct context *context;

	core_spend(settings.query_ns);
	TRY(context_find(handle, &context));

	struct capture *capture = capture_in_context(context, false);
	if (capture)
		return capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	core_wait(context->tail_ns);
	return CUDA_SUCCESS;
}

CUresult context_set_peer_access(CUcontext peer, bool enable)
{
	struct context *context, *other;

	TRY(context_find(NULL, &context));
	TRY(context_find(peer, &other));
	REQUIRE_OR(context->device != other->device, CUDA_ERROR_INVALID_DEVICE);

	unsigned bit = 1u << other->device;
	if (enable == !!(context->peers & bit))
		return enable ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
			      : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
	context->peers ^= bit;
	return CUDA_SUCCESS;
}
