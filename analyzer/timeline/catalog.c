#include "timeline/catalog.h"

/* Costs above this are no measurement. */
#define COST_LIMIT_NS 100000000

static void kernel_free(void *data)
{
	struct kernel *kernel = data;

	g_free(kernel->name);
	g_free(kernel);
}

static void device_free(void *data)
{
	struct device *device = data;

	g_free(device->name);
	g_free(device);
}

static void context_free(void *data)
{
	struct context *context = data;

	device_clock_clear(&context->clock);
	g_ptr_array_unref(context->unfinished);
	g_free(context);
}

void catalog_init(struct catalog *catalog)
{
	*catalog = (struct catalog){
		.kernels = g_ptr_array_new_with_free_func(kernel_free),
		.streams = g_ptr_array_new_with_free_func(g_free),
		.contexts = g_ptr_array_new_with_free_func(context_free),
		.devices = g_ptr_array_new_with_free_func(device_free),
		.kernel_ids = g_hash_table_new(NULL, NULL),
		.stream_ids = g_hash_table_new(NULL, NULL),
		.context_ids = g_hash_table_new(NULL, NULL),
		.device_ids = g_hash_table_new(NULL, NULL),
	};
}

void catalog_clear(struct catalog *catalog)
{
	g_ptr_array_unref(catalog->kernels);
	g_ptr_array_unref(catalog->streams);
	g_ptr_array_unref(catalog->contexts);
	g_ptr_array_unref(catalog->devices);
	g_hash_table_unref(catalog->kernel_ids);
	g_hash_table_unref(catalog->stream_ids);
	g_hash_table_unref(catalog->context_ids);
	g_hash_table_unref(catalog->device_ids);
}

static void *entry_add(GPtrArray *entries, GHashTable *ids, uint64_t id, size_t size)
{
	void *entry = g_malloc0(size);

	g_ptr_array_add(entries, entry);
	g_hash_table_insert(ids, GSIZE_TO_POINTER(id), entry);
	return entry;
}

struct kernel *catalog_kernel(struct catalog *catalog, uint64_t id)
{
	struct kernel *kernel = g_hash_table_lookup(catalog->kernel_ids, GSIZE_TO_POINTER(id));

	if (!kernel) {
		kernel = entry_add(catalog->kernels, catalog->kernel_ids, id, sizeof(*kernel));
		kernel->index = catalog->kernels->len - 1;
		kernel->name = g_strdup_printf("(unnamed kernel %" G_GUINT64_FORMAT ")", id);
	}
	return kernel;
}

struct device *catalog_device(struct catalog *catalog, uint64_t id)
{
	struct device *device = g_hash_table_lookup(catalog->device_ids, GSIZE_TO_POINTER(id));

	if (!device) {
		device = entry_add(catalog->devices, catalog->device_ids, id, sizeof(*device));
		device->name = g_strdup("unnamed GPU");
	}
	return device;
}

struct context *catalog_context(struct catalog *catalog, uint64_t id)
{
	struct context *context = g_hash_table_lookup(catalog->context_ids, GSIZE_TO_POINTER(id));

	if (!context) {
		context = entry_add(catalog->contexts, catalog->context_ids, id, sizeof(*context));
		context->device = catalog_device(catalog, 0);
		context->unfinished = g_ptr_array_new();
		device_clock_init(&context->clock);
	}
	return context;
}

struct stream *catalog_stream(struct catalog *catalog, uint64_t id)
{
	struct stream *stream = g_hash_table_lookup(catalog->stream_ids, GSIZE_TO_POINTER(id));

	if (!stream) {
		stream = entry_add(catalog->streams, catalog->stream_ids, id, sizeof(*stream));
		stream->index = catalog->streams->len - 1;
		stream->context = catalog_context(catalog, 0);
		stream->kind = STREAM_NON_BLOCKING;
	}
	return stream;
}

static void name_set(char **name, const char *text)
{
	if (*text) {
		g_free(*name);
		*name = g_strdup(text);
	}
}

static void define_device(struct catalog *catalog, const struct record *record)
{
	struct device *device = catalog_device(catalog, record->field[DEVICE_ID]);

	name_set(&device->name, record->text);
	device->vendor = record->field[DEVICE_VENDOR];
	device->ordinal = record->field[DEVICE_ORDINAL];
	device->pci_address = record->field[DEVICE_PCI_ADDRESS];
	device->memory_bytes = record->field[DEVICE_MEMORY_BYTES];
	device->memory_clock_khz = record->field[DEVICE_MEMORY_CLOCK_KHZ];
	device->memory_bus_bits = record->field[DEVICE_MEMORY_BUS_BITS];
}

static void define_stream(struct catalog *catalog, const uint64_t *field)
{
	struct stream *stream = catalog_stream(catalog, field[STREAM_ID]);

	if (stream->unfinished)
		return;
	stream->context = catalog_context(catalog, field[STREAM_CONTEXT]);
	stream->kind = MIN(field[STREAM_KIND], STREAM_PER_THREAD);
}

void catalog_define(struct catalog *catalog, const struct record *record)
{
	const uint64_t *field = record->field;

	switch (record->type) {
	case RECORD_KERNEL_NAME:
		name_set(&catalog_kernel(catalog, field[NAME_ID])->name, record->text);
		break;
	case RECORD_DEVICE:
		define_device(catalog, record);
		break;
	case RECORD_CONTEXT:
		catalog_context(catalog, field[CONTEXT_ID])->device =
			catalog_device(catalog, field[CONTEXT_DEVICE]);
		break;
	case RECORD_STREAM:
		define_stream(catalog, field);
		break;
	case RECORD_CALIBRATION:
		catalog_context(catalog, field[CALIBRATION_CONTEXT])->mark_cost_ns =
			MIN(field[CALIBRATION_MARK_DEVICE_NS], COST_LIMIT_NS);
		catalog->hook_cost_ns = MIN(field[CALIBRATION_HOOK_NS], COST_LIMIT_NS);
		break;
	default:
		break;
	}
}
