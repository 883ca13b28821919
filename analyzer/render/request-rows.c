/* The tables of requests and of batch sizes. */
#include "analysis/process.h"
#include "energy/energy.h"
#include "gputap/order.h"
#include "render/sheet.h"
#include "requests/batches.h"
#include "requests/requests.h"

static const struct column request_columns[] = {
	{"pid", NULL, CELL_INTEGER, 0},
	{"lane", NULL, CELL_INTEGER, 0},
	{"index", "REQUEST", CELL_INTEGER, 0},
	{"start_ns", NULL, CELL_INTEGER, 0},
	{"end_ns", NULL, CELL_INTEGER, 0},
	{NULL, "AT", CELL_NUMBER, UNIT_SECONDS},
	{"time", "TIME", CELL_NUMBER, UNIT_SECONDS},
	{"overlapped", "OVERLAPPED", CELL_FLAG, 0},
	{"sequences", NULL, CELL_NUMBER, UNIT_COUNT},
	{"max_batch_size", "BATCH", CELL_NUMBER, UNIT_COUNT},
	{"prompt_tokens", "PROMPT", CELL_NUMBER, UNIT_COUNT},
	{"mixed_tokens", NULL, CELL_NUMBER, UNIT_COUNT},
	{"decode_tokens", "DECODED", CELL_NUMBER, UNIT_COUNT},
	{"ttft", "TTFT", CELL_NUMBER, UNIT_SECONDS},
	{"decode_tokens_per_s", "TOKENS/S", CELL_NUMBER, UNIT_TOKENS_PER_S},
	{"energy", "ENERGY", CELL_NUMBER, UNIT_JOULES},
	{"energy_low", NULL, CELL_NUMBER, UNIT_JOULES},
	{"energy_high", NULL, CELL_NUMBER, UNIT_JOULES},
	{"energy_basis", "ENERGY BASIS", CELL_TEXT, 0},
	{"reason", "NOTE", CELL_TEXT, 0},
};

static double known_if(bool known, double value)
{
	return known ? value : NAN;
}

static const char *request_reason(const struct request *request)
{
	if (request->overlapped)
		return "several requests, which cannot be told apart";
	if (request->headless)
		return "its prompt came before the recording";
	if (request->uncounted)
		return "not all its steps' tokens are known";
	return request->speculative ? "accepted tokens cannot be seen" : NULL;
}

static void add_request(struct rows *rows, const struct run *run, const struct engine *engine,
			uint64_t index, const struct request *request)
{
	bool alone = !request->overlapped && !request->headless, counted = !request->uncounted;
	bool decoded = counted && !request->speculative;
	struct figure energy = energy_of_stretch(run, engine, request->start_ns, request->end_ns);
	const union cell cells[] = {
		{.integer = engine->process->pid},
		{.integer = engine->lane},
		{.integer = index},
		{.integer = request->start_ns},
		{.integer = request->end_ns},
		{.number = (request->start_ns - engine->first_ns) / 1e9},
		{.number = (request->end_ns - request->start_ns) / 1e9},
		{.flag = request->overlapped},
		{.number = known_if(alone && request->sequences, request->sequences)},
		{.number = known_if(request->most_batch, request->most_batch)},
		{.number = known_if(counted && !request->headless, request->prompt_tokens)},
		{.number = known_if(counted, request->mixed_tokens)},
		{.number = known_if(decoded, request->decode_tokens)},
		{.number = known_if(alone && request->ttft_ns, request->ttft_ns / 1e9)},
		{.number = known_if(decoded && request->decode_ns,
				    request->decode_tokens * 1e9 / request->decode_ns)},
		{.number = energy.value},
		{.number = energy.low},
		{.number = energy.high},
		{.text = isnan(energy.value) ? NULL : basis_name(energy.basis)},
		{.text = request_reason(request)},
	};

	rows_add(rows, cells);
}

static void fill_requests(struct rows *rows, const struct report *report,
			  const struct section *section)
{
	for (size_t i = 0; i < section->engines->len; i++) {
		uint64_t dropped;
		const GArray *list = requests_of(section->engines->pdata[i], &dropped);

		for (size_t j = 0; j < list->len && rows->count < rows->limit; j++)
			add_request(rows, report->run, section->engines->pdata[i], dropped + j,
				    &g_array_index(list, struct request, j));
	}
}

const struct sheet request_sheet = {
	.key = "requests",
	.title = "Requests",
	.columns = request_columns,
	.column_count = G_N_ELEMENTS(request_columns),
	.per_section = true,
	.json_rows = 32,
	.fill = fill_requests,
};

static const struct column size_columns[] = {
	{"batch_size", "DECODE BATCH", CELL_INTEGER, 0},
	{"steps", "STEPS", CELL_INTEGER, 0},
	{"timed_steps", NULL, CELL_INTEGER, 0},
	{"step_time_p50", "STEP P50", CELL_NUMBER, UNIT_SECONDS},
	{"step_time_p99", "STEP P99", CELL_NUMBER, UNIT_SECONDS},
	{"tokens_per_s", "TOKENS/S", CELL_NUMBER, UNIT_TOKENS_PER_S},
};

static int size_compare(const void *first, const void *second)
{
	const struct batch_size *a = first, *b = second;

	return ORDER(b->steps, a->steps);
}

static void fill_sizes(struct rows *rows, G_GNUC_UNUSED const struct report *report,
		       const struct section *section)
{
	g_autoptr(GArray) sizes = batch_sizes_of(section->engines);
	bool speculative = metrics_find(section->metrics, "decode", "accepted_tokens");

	if (sizes->len > rows->limit)
		g_array_sort(sizes, size_compare);
	for (size_t i = 0; i < sizes->len; i++) {
		const struct batch_size *size = &g_array_index(sizes, struct batch_size, i);
		const union cell cells[] = {
			{.integer = size->size},
			{.integer = size->steps},
			{.integer = size->timed.steps},
			{.number = durations_percentile_ns(&size->times, 0.5) / 1e9},
			{.number = durations_percentile_ns(&size->times, 0.99) / 1e9},
			{.number = known_if(!speculative && size->timed.ns,
					    size->timed.tokens * 1e9 / size->timed.ns)},
		};

		rows_add(rows, cells);
	}
}

const struct sheet batch_size_sheet = {
	.key = "batch_sizes",
	.title = "Decode by batch size",
	.columns = size_columns,
	.column_count = G_N_ELEMENTS(size_columns),
	.per_section = true,
	.screen_rows = 4,
	.screen_least = 2,
	.json_rows = 256,
	.fill = fill_sizes,
};

static const struct column span_columns[] = {
	{"pid", NULL, CELL_INTEGER, 0},		 {"lane", NULL, CELL_INTEGER, 0},
	{"start_ns", NULL, CELL_INTEGER, 0},	 {"end_ns", NULL, CELL_INTEGER, 0},
	{NULL, "AT", CELL_NUMBER, UNIT_SECONDS}, {"time", "TIME", CELL_NUMBER, UNIT_SECONDS},
	{"steps", "STEPS", CELL_INTEGER, 0},	 {"mean", "MEAN BATCH", CELL_NUMBER, UNIT_COUNT},
	{"least", "LEAST", CELL_INTEGER, 0},	 {"most", "MOST", CELL_INTEGER, 0},
};

static void fill_spans(struct rows *rows, G_GNUC_UNUSED const struct report *report,
		       const struct section *section)
{
	for (size_t i = 0; i < section->engines->len; i++) {
		const struct engine *engine = section->engines->pdata[i];
		const GArray *spans = batch_spans_of(engine);

		for (size_t j = 0; j < spans->len; j++) {
			const struct batch_span *span = &g_array_index(spans, struct batch_span, j);
			const union cell cells[] = {
				{.integer = engine->process->pid},
				{.integer = engine->lane},
				{.integer = span->start_ns},
				{.integer = span->end_ns},
				{.number = (span->start_ns - engine->first_ns) / 1e9},
				{.number = (span->end_ns - span->start_ns) / 1e9},
				{.integer = span->steps},
				{.number = (double)span->sequences / span->steps},
				{.integer = span->least},
				{.integer = span->most},
			};

			rows_add(rows, cells);
		}
	}
}

const struct sheet batch_span_sheet = {
	.key = "batch_size_over_time",
	.title = "Batch size over time",
	.columns = span_columns,
	.column_count = G_N_ELEMENTS(span_columns),
	.per_section = true,
	.json_rows = BATCH_SPAN_LIMIT,
	.fill = fill_spans,
};
