#include "render/step-rows.h"

#include "render/split-cells.h"

const struct column step_columns[] = {
	{"pid", "PID", CELL_INTEGER, 0},
	{"lane", NULL, CELL_INTEGER, 0},
	{"index", "STEP", CELL_INTEGER, 0},
	{"phase", "PHASE", CELL_TEXT, 0},
	{"tokens", "TOKENS", CELL_NUMBER, UNIT_COUNT},
	{"outputs", "OUTPUTS", CELL_NUMBER, UNIT_COUNT},
	{"warmup", "WARMUP", CELL_FLAG, 0},
	{"start_ns", NULL, CELL_INTEGER, 0},
	{"end_ns", NULL, CELL_INTEGER, 0},
	{NULL, "AT", CELL_NUMBER, UNIT_SECONDS},
	SPLIT_COLUMNS,
	{"kernels", "KERNELS", CELL_INTEGER, 0},
	{"weight_bytes", "WEIGHTS", CELL_NUMBER, UNIT_BYTES},
	{"basis", "BASIS", CELL_TEXT, 0},
	{"reason", NULL, CELL_TEXT, 0},
	{"sequences", NULL, CELL_NUMBER, UNIT_COUNT},
	{"speculative", NULL, CELL_FLAG, 0},
	{"phase_basis", NULL, CELL_TEXT, 0},
	{"ttft", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"compute_kernels", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"compute_collective", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"copy_wait_same_stream", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"copy_wait_cross_stream", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"copy_wait_blocking", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"copy_wait_peer", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"host_launch", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"host_graph_build", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"host_allocation", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"host_sync", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"host_turnaround", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"host_dispatch", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"host_peer_wait", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"host_other", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"ledger_basis", NULL, CELL_TEXT, 0},
};

const size_t step_column_count = G_N_ELEMENTS(step_columns);

union cell *step_cells(const struct step *step)
{
	const struct window *window = step->window;
	const int64_t *detail_ns = step->split->detail_ns;
	bool sampled = split_is_sampled(step->split, PART_COMPUTE) ||
		       split_is_sampled(step->split, PART_HOST);
	const union cell cells[] = {
		{.integer = step->engine->process->pid},
		{.integer = step->engine->lane},
		{.integer = step->index},
		{.text = phase_name(window->phase)},
		{.number = window->tokens ? (double)window->tokens : NAN},
		{.number = window->tokens ? (double)window->outputs : NAN},
		{.flag = window->warmup},
		{.integer = window->start_ns},
		{.integer = window->end_ns},
		{.number = (window->start_ns - step->engine->first_ns) / 1e9},
		SPLIT_CELLS(step->split),
		{.integer = step->kernels.total},
		{.number = step->weight_bytes ? (double)step->weight_bytes : NAN},
		{.text = basis_name(window_is_sharp(window) ? BASIS_MEASURED : BASIS_ESTIMATED)},
		{.text = doubt_reason(window->doubt)},
		{.number = window_batch(window) ? (double)window_batch(window) : NAN},
		{.flag = window->speculative},
		{.text = basis_name(window->declared ? BASIS_DECLARED : BASIS_INFERRED)},
		{.number = step->ttft_ns ? step->ttft_ns / 1e9 : NAN},
		{.number = detail_ns[DETAIL_KERNELS] / 1e9},
		split_collective_cell(step->split),
		{.number = detail_ns[DETAIL_SAME_STREAM] / 1e9},
		{.number = detail_ns[DETAIL_CROSS_STREAM] / 1e9},
		{.number = detail_ns[DETAIL_BLOCKING] / 1e9},
		{.number = detail_ns[DETAIL_PEER_COPY] / 1e9},
		{.number = detail_ns[DETAIL_LAUNCH] / 1e9},
		{.number = detail_ns[DETAIL_GRAPH_BUILD] / 1e9},
		{.number = detail_ns[DETAIL_ALLOCATION] / 1e9},
		{.number = detail_ns[DETAIL_SYNC] / 1e9},
		{.number = detail_ns[DETAIL_TURNAROUND] / 1e9},
		{.number = detail_ns[DETAIL_DISPATCH] / 1e9},
		{.number = detail_ns[DETAIL_PEER_WAIT] / 1e9},
		{.number = detail_ns[DETAIL_HOST_CODE] / 1e9},
		{.text = basis_name(sampled ? BASIS_SAMPLED : BASIS_MEASURED)},
	};

	return g_memdup2(cells, sizeof(cells));
}
