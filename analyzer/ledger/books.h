/* Keeps an engine's ledgers: its own, and one for each of its devices if it has several. */
#pragma once

#include "ledger/ledger.h"
#include "ledger/shapes.h"

/* One window's ledger. */
struct statement {
	struct split split;
	struct period period;
	const struct stall *stalls; /* the copies over a link that ended in it, in that order */
	size_t stall_count;
	struct shape_list shapes;
	int64_t starved_ns; /* host time from its first kernel's call on */
	int64_t mark_ns;    /* what a mark cost the device of late; 0 if not known */
};

/* What one device's windows add up to. */
struct device_books {
	uint16_t device;
	int64_t since_ns; /* a window that is over by then came before its first work */
	struct split splits[PHASE_COUNT];
	struct ledger *ledger; /* NULL while it is the only device */
};

#define BOOKS_SITES 256

struct books {
	GArray *devices; /* struct device_books */

	/* Until books_finish() */
	struct ledger *ledger;
	struct shapes shapes;
	int sole_device;   /* -1 if there is none, or several */
	int64_t closed_ns; /* the end of the latest window */
	int64_t mark_ns;
	struct {
		uint64_t key;
		uint32_t site;
	} sites[BOOKS_SITES]; /* the latest, by kind of copy */
};

void books_init(struct books *books);
void books_finish(struct books *books);
void books_clear(struct books *books);

void books_add_elsewhere(struct books *books, const struct op *op);

static inline void books_add(struct books *books, const struct op *op)
{
	if (books->sole_device < 0 || (op_in_stream(op) && op->device != books->sole_device))
		books_add_elsewhere(books, op);
	if (op->kind == OP_MARK && op->mark.cost_ns)
		books->mark_ns = op->mark.cost_ns;
	ledger_add(books->ledger, op);
}

/* Fills in a statement for each of up to WINDOW_GROUP windows. They hold until the books change.
 * `hook_ns` is what the shim adds to a call. */
void books_close(struct books *books, const struct window *windows, size_t count, int64_t hook_ns,
		 struct statement *statements);
