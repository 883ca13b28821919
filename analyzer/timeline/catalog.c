#include "timeline/catalog.h"

#include <math.h>

#include "gputap/sensors.h"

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

static void register_init(struct catalog_register *known, GDestroyNotify entry_free)
{
	known->entries = g_ptr_array_new_with_free_func(entry_free);
	known->large = g_hash_table_new(NULL, NULL);
}

static void register_clear(struct catalog_register *known)
{
	g_ptr_array_unref(known->entries);
	g_hash_table_unref(known->large);
}

static void *register_add(struct catalog *catalog, struct catalog_register *known, uint64_t id,
			  size_t size)
{
	void *entry = g_malloc0(size);

	courier_wait(catalog->courier);
	g_ptr_array_add(known->entries, entry);
	if (id < REGISTER_SMALL_IDS)
		known->small[id] = entry;
	else
		g_hash_table_insert(known->large, GSIZE_TO_POINTER(id), entry);
	return entry;
}

void catalog_init(struct catalog *catalog, const struct roles *roles, struct courier *courier)
{
	catalog->roles = roles;
	catalog->courier = courier;
	catalog->call_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	register_init(&catalog->kernels, kernel_free);
	register_init(&catalog->streams, g_free);
	register_init(&catalog->contexts, context_free);
	register_init(&catalog->devices, device_free);
}

void catalog_clear(struct catalog *catalog)
{
	g_hash_table_unref(catalog->call_names);
	register_clear(&catalog->kernels);
	register_clear(&catalog->streams);
	register_clear(&catalog->contexts);
	register_clear(&catalog->devices);
}

struct kernel *catalog_look_up_kernel(struct catalog *catalog, uint64_t id)
{
	struct kernel *kernel = register_find(&catalog->kernels, id);

	if (!kernel) {
		kernel = register_add(catalog, &catalog->kernels, id, sizeof(*kernel));
		kernel->index = catalog->kernels.entries->len - 1;
		kernel->name = g_strdup_printf("(unnamed kernel %" G_GUINT64_FORMAT ")", id);
	}
	return kernel;
}

struct device *catalog_device(struct catalog *catalog, uint64_t id)
{
	struct device *device = register_find(&catalog->devices, id);

	if (!device) {
		device = register_add(catalog, &catalog->devices, id, sizeof(*device));
		device->index = catalog->devices.entries->len - 1;
		device->name = g_strdup("unnamed GPU");
	}
	return device;
}

struct context *catalog_context(struct catalog *catalog, uint64_t id)
{
	struct context *context = register_find(&catalog->contexts, id);

	if (!context) {
		context = register_add(catalog, &catalog->contexts, id, sizeof(*context));
		context->device = catalog_device(catalog, 0);
		context->unfinished = g_ptr_array_new();
		device_clock_init(&context->clock);
	}
	return context;
}

struct stream *catalog_look_up_stream(struct catalog *catalog, uint64_t id)
{
	struct stream *stream = register_find(&catalog->streams, id);

	if (!stream) {
		stream = register_add(catalog, &catalog->streams, id, sizeof(*stream));
		stream->index = catalog->streams.entries->len - 1;
		stream->context = catalog_context(catalog, 0);
		stream->kind = STREAM_NON_BLOCKING;
	}
	return stream;
}

void catalog_use_device(struct catalog *catalog, struct device *device)
{
	courier_wait(catalog->courier);
	device->used = true;
}

const char *catalog_call_name(const struct catalog *catalog, uint64_t id)
{
	return g_hash_table_lookup(catalog->call_names, GSIZE_TO_POINTER(id));
}

static void name_set(char **name, const char *text)
{
	if (*text) {
		g_free(*name);
		*name = g_strdup(text);
	}
}

static void define_kernel(struct catalog *catalog, const struct record *record)
{
	struct kernel *kernel = catalog_kernel(catalog, record->field[NAME_ID]);

	name_set(&kernel->name, record->text);
	kernel->roles = roles_of(catalog->roles, kernel->name);
}

static void define_device(struct catalog *catalog, const struct record *record)
{
	struct device *device = catalog_device(catalog, record->field[DEVICE_ID]);

	name_set(&device->name, record->text);
	device->vendor = record->field[DEVICE_VENDOR];
	device->ordinal = record->field[DEVICE_ORDINAL];
	device->processors = record->field[DEVICE_PROCESSORS];
	device->pci_address = record->field[DEVICE_PCI_ADDRESS];
	device->memory_bytes = record->field[DEVICE_MEMORY_BYTES];
	device->memory_clock_khz = record->field[DEVICE_MEMORY_CLOCK_KHZ];
	device->memory_bus_bits = record->field[DEVICE_MEMORY_BUS_BITS];
	device->memory_bytes_per_s = record->field[DEVICE_MEMORY_BYTES_PER_S];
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

	if (record->type <= RECORD_STREAM)
		courier_wait(catalog->courier);
	switch (record->type) {
	case RECORD_CALL_NAME:
		g_hash_table_insert(catalog->call_names, GSIZE_TO_POINTER(field[NAME_ID]),
				    g_strdup(record->text));
		break;
	case RECORD_KERNEL_NAME:
		define_kernel(catalog, record);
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
	/* What other threads will look up has to be there. */
	case RECORD_CALIBRATION:
		catalog_context(catalog, field[CALIBRATION_CONTEXT]);
		break;
	case RECORD_ANCHOR:
		catalog_context(catalog, field[CLOCK_CONTEXT]);
		break;
	case RECORD_SENSOR:
		if (field[SENSOR_SOURCE] != SOURCE_RAPL)
			catalog_device(catalog, field[SENSOR_DEVICE]);
		break;
	default:
		break;
	}
}

/* Without its table of names, as in many containers, ROCm calls every card this or nothing. The
 * memory and the compute units still tell the Instinct cards apart. */
#define UNNAMED "^(AMD Radeon Graphics|unnamed GPU)$"

const char *device_model(const struct device *device)
{
	static const struct {
		const char *name;
		uint32_t processors, gib;
	} instincts[] = {
		{"MI355X", 256, 288}, {"MI325X", 304, 256}, {"MI300X", 304, 192},
		{"MI250X", 110, 64},  {"MI250", 104, 64},   {"MI100", 120, 32},
	};

	if (device->vendor != VENDOR_HIP ||
	    !g_regex_match_simple(UNNAMED, device->name, G_REGEX_RAW, 0))
		return device->name;
	for (size_t i = 0; i < G_N_ELEMENTS(instincts); i++)
		if (device->processors == instincts[i].processors &&
		    llround(device->memory_bytes / 0x1p30) == instincts[i].gib)
			return instincts[i].name;
	return device->name;
}
