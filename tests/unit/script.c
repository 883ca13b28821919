#include "script.h"

#define DEVICE_ZERO_NS 777000000
#define DEVICE_BASE 0x100000

static void add(struct script *script, struct record record, const uint64_t *field)
{
	record.thread = 1;
	record.field = field;
	record.text = "";
	timeline_add(process_timeline(script->process), &record);
}

#define FIELDS(...) ((const uint64_t[RECORD_FIELDS]){__VA_ARGS__})

static struct record call(struct script *script, enum record_type type)
{
	int64_t begin_ns = script->now_us * 1000;

	script->now_us += script->call_us;
	return (struct record){.type = type, .begin_ns = begin_ns, .end_ns = script->now_us * 1000};
}

static void take_step(void *data, const struct step *step)
{
	g_array_append_vals(((struct script *)data)->windows, step->window, 1);
}

void script_init(struct script *script)
{
	*script = (struct script){
		.call_us = 1,
		.options = {.sink = take_step, .data = script},
		.roles = roles_new(NULL, NULL),
		.windows = g_array_new(FALSE, FALSE, sizeof(struct window)),
	};
	kernel_table_init(&script->kernels, script->roles);
	script->process = process_new(
		&(struct engine_setup){.kernels = &script->kernels, .options = &script->options});
	add(script, (struct record){.type = RECORD_ANCHOR, .value = DEVICE_ZERO_NS}, FIELDS(0));
}

void script_finish(struct script *script)
{
	process_finish(script->process);
}

void script_clear(struct script *script)
{
	process_free(script->process);
	kernel_table_clear(&script->kernels);
	roles_free(script->roles);
	g_array_unref(script->windows);
}

void script_launch(struct script *script, uint64_t kernel, uint64_t blocks)
{
	add(script, call(script, RECORD_LAUNCH),
	    FIELDS(0, COMPUTE_STREAM, FLAG_OPAQUE, kernel, blocks, 1, 1));
}

void script_launch_on(struct script *script, uint64_t kernel, uint64_t blocks, uint64_t pointer)
{
	struct record record = call(script, RECORD_LAUNCH);

	record.pointers = &pointer;
	record.pointer_count = 1;
	add(script, record, FIELDS(0, COMPUTE_STREAM, 0, kernel, blocks, 1, 1));
}

uint64_t script_place(struct script *script, uint64_t bytes)
{
	uint64_t address = DEVICE_BASE + script->placed_bytes;

	script->placed_bytes += bytes;
	add(script, call(script, RECORD_ALLOC),
	    FIELDS(0, 0, script->call_flags, MEMORY_ON_DEVICE, address, bytes));
	add(script, call(script, RECORD_COPY),
	    FIELDS(0, COMPUTE_STREAM, script->call_flags, DIRECTION_UPLOAD, bytes, address));
	return address;
}

void script_copy(struct script *script, uint64_t stream, enum direction direction, uint64_t bytes)
{
	add(script, call(script, RECORD_COPY), FIELDS(0, stream, 0, direction, bytes));
}

void script_event(struct script *script, enum record_type type, uint64_t stream, uint64_t event)
{
	add(script, call(script, type), FIELDS(0, stream, 0, event));
}

void script_sync(struct script *script, uint64_t stream, int64_t until_us)
{
	struct record record = call(script, RECORD_SYNC);

	script->now_us = MAX(script->now_us, until_us);
	record.end_ns = script->now_us * 1000;
	add(script, record, FIELDS(0, stream, 0, SCOPE_STREAM));
}

int64_t script_unread_mark(struct script *script, uint64_t stream)
{
	struct record record = call(script, RECORD_MARK);

	record.serial = ++script->marks;
	add(script, record, FIELDS(0, stream));
	return record.serial;
}

void script_read_mark(struct script *script, int64_t serial, int64_t fires_us)
{
	struct record record = {.type = RECORD_MARK_TIME, .serial = serial};

	record.value = DEVICE_ZERO_NS + fires_us * 1000;
	record.begin_ns = record.end_ns = fires_us * 1000 + 50000000;
	add(script, record, FIELDS(0));
}

void script_mark(struct script *script, uint64_t stream, int64_t fires_us)
{
	script_read_mark(script, script_unread_mark(script, stream), fires_us);
}

void script_loss(struct script *script)
{
	add(script, (struct record){.type = RECORD_LOSS, .value = 1}, FIELDS(LOSS_RING_FULL));
}
