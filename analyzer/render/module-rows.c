/* The tables of modules, layers and conversions. */
#include "gputap/order.h"
#include "kernels/figures.h"
#include "render/sheet.h"

#define SUM_COLUMNS(name_key, name_title, name_type)                                               \
	{"phase", "PHASE", CELL_TEXT, 0}, {name_key, name_title, name_type, 0},                    \
		{"calls", "CALLS", CELL_INTEGER, 0}, {"time", "TOTAL", CELL_NUMBER, UNIT_SECONDS}, \
		{"time_low", NULL, CELL_NUMBER, UNIT_SECONDS},                                     \
		{"time_high", NULL, CELL_NUMBER, UNIT_SECONDS},                                    \
		{"time_per_step", "PER STEP", CELL_NUMBER, UNIT_SECONDS},                          \
		{"share", "SHARE", CELL_NUMBER, UNIT_RATIO},                                       \
		{"weight_bytes_per_step", "WEIGHTS", CELL_NUMBER, UNIT_BYTES},                     \
		{"bandwidth", "RATE", CELL_NUMBER, UNIT_BYTES_PER_S},                              \
		{"coverage", NULL, CELL_NUMBER, UNIT_RATIO}, {"basis", NULL, CELL_TEXT, 0},        \
		{"reason", NULL, CELL_TEXT, 0},                                                    \
	{                                                                                          \
		NULL, "BASIS", CELL_TEXT, 0                                                        \
	}

/* A layer's row goes on with the time per step of its parts. */
#define LAYER_PARTS 3

static const struct column module_columns[] = {SUM_COLUMNS("module", "MODULE", CELL_TEXT)};
static const struct column conversion_columns[] = {
	SUM_COLUMNS("conversion", "CONVERSION", CELL_TEXT),
};
static const struct column layer_columns[] = {
	SUM_COLUMNS("layer", "LAYER", CELL_INTEGER),
	{"attention_per_step", "ATTENTION", CELL_NUMBER, UNIT_SECONDS},
	{"mlp_per_step", "MLP", CELL_NUMBER, UNIT_SECONDS},
	{"norm_per_step", "NORM", CELL_NUMBER, UNIT_SECONDS},
};

struct item {
	union cell name;
	struct kernel_sum sum, parts[LAYER_PARTS];
};

/* Appends the items of one phase. */
typedef void item_lister(GArray *items, const struct breakdown *breakdown);

static int item_compare(const void *first, const void *second)
{
	const struct kernel_sum *a = &((const struct item *)first)->sum;
	const struct kernel_sum *b = &((const struct item *)second)->sum;
	double a_ns = a->low_ns + a->high_ns, b_ns = b->low_ns + b->high_ns;

	return a_ns != b_ns ? ORDER(b_ns, a_ns) : ORDER(b->bytes, a->bytes);
}

static void add_item(struct rows *rows, enum phase phase, const struct breakdown *breakdown,
		     const struct item *item)
{
	const struct kernel_sum *sum = &item->sum;
	struct kernel_sum all = breakdown_module(breakdown, MODULE_COUNT);
	struct figure time = kernel_sum_time(sum);
	const char *basis = basis_name(time.basis);
	/* Calls that no sample stands for would be missing from a time per step. */
	double steps = breakdown->steps, timed_steps = steps * kernel_sum_coverage(sum);
	const union cell cells[] = {
		{.text = phase_name(phase)},
		item->name,
		{.integer = sum->calls},
		{.number = time.value},
		{.number = time.low},
		{.number = time.high},
		{.number = time.value / timed_steps},
		{.number = all.in_graphs ? NAN : time.value / kernel_sum_time(&all).value},
		{.number = kernel_sum_bytes(sum) / steps},
		{.number = kernel_sum_bytes_per_s(sum)},
		{.number = kernel_sum_coverage(sum)},
		{.text = basis},
		{.text = time.reason},
		{.text = time.reason ? time.reason : basis},
		{.number = kernel_sum_time(&item->parts[0]).value / timed_steps},
		{.number = kernel_sum_time(&item->parts[1]).value / timed_steps},
		{.number = kernel_sum_time(&item->parts[2]).value / timed_steps},
	};

	if (sum->calls)
		rows_add(rows, cells);
}

static void fill_with(struct rows *rows, const struct section *section, item_lister *list)
{
	for (size_t i = 0; i < STEP_PHASES; i++) {
		enum phase phase = phases_by_interest[i];
		g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(struct item));
		struct breakdown breakdown;

		breakdown_of_engines(&breakdown, section->engines, phase);
		list(items, &breakdown);
		g_array_sort(items, item_compare);
		for (size_t j = 0; j < items->len; j++)
			add_item(rows, phase, &breakdown, &g_array_index(items, struct item, j));
		breakdown_clear(&breakdown);
	}
}

static void list_modules(GArray *items, const struct breakdown *breakdown)
{
	for (int module = 0; module < MODULE_COUNT && breakdown_is_placed(breakdown); module++) {
		struct item item = {
			.name.text = module_name(module),
			.sum = breakdown_module(breakdown, module),
		};

		g_array_append_val(items, item);
	}
}

static void list_layers(GArray *items, const struct breakdown *breakdown)
{
	for (size_t layer = 1; layer < breakdown->layers->len; layer++) {
		struct item item = {
			.name.integer = layer - 1,
			.parts = {*breakdown_at(breakdown, layer, MODULE_ATTENTION),
				  *breakdown_at(breakdown, layer, MODULE_MLP),
				  *breakdown_at(breakdown, layer, MODULE_NORM)},
		};

		kernel_sum_add(&item.parts[1], breakdown_at(breakdown, layer, MODULE_MOE));
		for (int module = 0; module < MODULE_COUNT; module++)
			kernel_sum_add(&item.sum, breakdown_at(breakdown, layer, module));
		g_array_append_val(items, item);
	}
}

static void list_conversions(GArray *items, const struct breakdown *breakdown)
{
	for (int kind = 0; kind < CONVERSION_COUNT; kind++) {
		struct item item = {
			.name.text = role_name(CONVERSION_FIRST + kind),
			.sum = breakdown->conversions[kind],
		};

		g_array_append_val(items, item);
	}
}

#define SHEET(name, heading, on_screen)                                                            \
	static void fill_##name(struct rows *rows, G_GNUC_UNUSED const struct report *report,      \
				const struct section *section)                                     \
	{                                                                                          \
		fill_with(rows, section, list_##name##s);                                          \
	}                                                                                          \
	const struct sheet name##_sheet = {                                                        \
		.key = #name "s",                                                                  \
		.title = heading,                                                                  \
		.columns = name##_columns,                                                         \
		.column_count = G_N_ELEMENTS(name##_columns),                                      \
		.per_section = true,                                                               \
		.screen_rows = on_screen,                                                          \
		.json_rows = 64,                                                                   \
		.fill = fill_##name,                                                               \
	}

SHEET(module, "Modules", 4);
SHEET(layer, "Layers", 0);
SHEET(conversion, "Format conversions", 0);
