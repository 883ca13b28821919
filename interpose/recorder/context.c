#include "recorder/context.h"

#include <stdlib.h>

#include "recorder/session.h"
#include "sensors/sensors.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct context *contexts;
static struct device *devices;
static uint32_t last_context_id;
static uint32_t last_device_id;

struct context *contexts_first(void)
{
	return shared_load(contexts);
}

struct context *context_find(const struct vendor_api *vendor, void *handle)
{
	for (struct context *context = contexts_first(); context; context = context->next)
		if (context->handle == handle && context->vendor == vendor &&
		    shared_load(context->live))
			return context;
	return NULL;
}

static struct device *device_obtain(const struct vendor_api *vendor, int ordinal)
{
	struct device *device = devices;

	while (device && (device->vendor != vendor || device->ordinal != ordinal))
		device = device->next;
	if (!device) {
		device = calloc(1, sizeof(*device));
		if (!device)
			return NULL;
		*device = (struct device){.next = devices, .vendor = vendor, .ordinal = ordinal};
		VENDOR_CALL(vendor, device_name, device->facts.name, sizeof(device->facts.name) - 1,
			    ordinal);
		VENDOR_CALL(vendor, device_bytes, &device->facts.memory_bytes, ordinal);
		vendor->device_describe(ordinal, &device->facts);
		devices = device;
	}
	if (!device->id)
		device->id = ++last_device_id;
	return device;
}

uint64_t context_identity(const struct vendor_api *vendor, void *handle)
{
	uint64_t identity;

	return handle && VENDOR_CALL(vendor, context_identity, handle, &identity) == 0 ? identity
										       : 0;
}

/* False if it has been destroyed: such a context stays current until its thread sets another. */
static bool context_describe(struct context *context)
{
	const struct vendor_api *vendor = context->vendor;
	void *previous;
	int ordinal;

	if (!context->handle || vendor->context_enter(context->handle, &previous) != 0)
		return true;

	int status = VENDOR_CALL(vendor, device_current, &ordinal);

	context->green = status == 0 && vendor_stream_is_green(vendor, NULL);
	vendor->context_leave(previous);
	if (status == 0) {
		context->device = device_obtain(vendor, ordinal);
		context->identity = context_identity(vendor, context->handle);
	}
	return status != STATUS_CONTEXT_DESTROYED;
}

static struct context *context_new(const struct vendor_api *vendor, void *handle)
{
	struct context draft = {.next = contexts,
				.vendor = vendor,
				.handle = handle,
				.live = true,
				.pool.lock = PTHREAD_MUTEX_INITIALIZER};
	int kept = vendor_error_keep(vendor);
	struct context *context = context_describe(&draft) ? malloc(sizeof(*context)) : NULL;

	vendor_error_restore(vendor, kept);
	if (!context)
		return NULL;
	*context = draft;
	context->id = ++last_context_id;
	shared_store(contexts, context);
	return context;
}

struct context *context_obtain(const struct vendor_api *vendor, void *handle)
{
	struct context *context = context_find(vendor, handle);

	if (context)
		return context;
	pthread_mutex_lock(&lock);
	context = context_find(vendor, handle);
	if (!context)
		context = context_new(vendor, handle);
	pthread_mutex_unlock(&lock);
	return context;
}

struct context *context_current(struct thread *thread, const struct vendor_api *vendor)
{
	void *handle = vendor->context_current();
	struct context *last = thread->context;

	if (likely(last && last->handle == handle && last->vendor == vendor &&
		   shared_load(last->live)))
		return last;
	return handle ? (thread->context = context_obtain(vendor, handle)) : NULL;
}

static bool device_define(struct thread *thread, struct device *device)
{
	const struct device_facts *facts = &device->facts;

	if (device->defined)
		return true;
	device->defined = thread_put(
		thread, (struct record){
				.type = RECORD_DEVICE,
				RECORD_FIELDS_ARE(device->id, device->vendor->id, device->ordinal,
						  facts->memory_bytes, facts->memory_clock_khz,
						  facts->memory_bus_bits, facts->processors,
						  facts->pci_address, facts->driver_version),
				.text = facts->name,
			});
	if (device->defined)
		sensors_follow(session.ring, device->id, device->vendor->id, facts->pci_address);
	return device->defined;
}

bool context_define(struct thread *thread, struct context *context)
{
	struct device *device = context->device;

	if (likely(shared_load(context->defined)))
		return true;
	pthread_mutex_lock(&lock);
	if (!context->defined && (!device || device_define(thread, device))) {
		struct record record = {.type = RECORD_CONTEXT,
					RECORD_FIELDS_ARE(context->id, device ? device->id : 0)};

		shared_store(context->defined, thread_put(thread, record));
	}
	pthread_mutex_unlock(&lock);
	return shared_load(context->defined);
}

void contexts_forget(void)
{
	pthread_mutex_init(&lock, NULL);
	for (struct context *context = contexts; context; context = context->next)
		context->live = false;
	for (struct device *device = devices; device; device = device->next) {
		device->id = 0;
		device->defined = false;
	}
	last_context_id = last_device_id = 0;
}
