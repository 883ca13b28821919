#include "steps/flag.h"

#include "steps/beats.h"
#include "steps/rows.h"

/* Drawing a sample and testing it take no more launches. */
#define TEST_LAUNCHES 48
#define ID_BYTES 8
#define IDS_MAX_ROWS 1024

static bool has_grid(const struct op *ops, size_t first, size_t end, uint32_t blocks)
{
	for (size_t i = first; i < end; i++)
		if (ops[i].kind == OP_KERNEL && ops[i].launch.blocks == blocks)
			return true;
	return false;
}

/* Ids are tested by a few kernels; a check of the odds is followed by more of the sampler. */
static size_t next_read_back(const struct op *ops, size_t last, size_t read, size_t end)
{
	bool waited = ops[read].flags & OP_BLOCKING || op_is_uncalled(&ops[read]), samples = false;
	size_t launches = 0;

	for (size_t i = read + 1; i < end && launches <= TEST_LAUNCHES; i++) {
		const struct op *op = &ops[i];

		if (op->kind == OP_UPLOAD || op_opens_graph(op) || (op_launches(op) && !waited))
			break;
		if (op->kind == OP_READ_BACK)
			return launches > 1 && op->stream == ops[read].stream &&
					       (ops[read].copy.bytes == 1 ? samples
									  : op->copy.bytes == 1)
				       ? i
				       : NO_OP;
		waited |= op->kind == OP_SYNC;
		launches += op->kind == OP_KERNEL;
		samples |= op->kind == OP_KERNEL && op->launch.flat &&
			   op->launch.blocks >= VOCABULARY_BLOCKS &&
			   has_grid(ops, last + 1, read, op->launch.blocks);
	}
	return NO_OP;
}

static bool may_lead_on(const struct op *op)
{
	return op->kind == OP_READ_BACK &&
	       (op->copy.bytes == 1 || (op->copy.bytes && op->copy.bytes % ID_BYTES == 0 &&
					op->copy.bytes / ID_BYTES <= IDS_MAX_ROWS));
}

size_t flag_find(const struct op *ops, size_t last, size_t output, size_t end)
{
	size_t flag = output;

	for (size_t read = output; read != NO_OP && may_lead_on(&ops[read]);
	     read = next_read_back(ops, last, read, end))
		flag = ops[read].copy.bytes == 1 ? read : flag;
	return flag;
}
