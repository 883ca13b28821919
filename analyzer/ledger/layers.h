/* What a ledger holds: ledger_add() paints it, and ledger_take() sweeps it. */
#pragma once

#include "ledger/host.h"
#include "ledger/stall.h"

/* Each layer is a set of times at which one thing held. */
enum layer {
	KERNEL_SURE,
	KERNEL_OPEN,  /* the bounds of one that was not timed */
	KERNEL_NEAR,  /* and of one that was */
	KERNEL_WORKS, /* a timed one, from its likeliest start to its likeliest end */
	KERNEL_WAITS, /* likewise a collective or a spin */
	COPY_SURE,    /* an awaited copy */
	COPY_AWAITED, /* from its likeliest start to its likeliest end */
	COPY_MAYBE,
	COPY_BLURRED,
	COPY_IN_GRAPH, /* a graph with kernels and large copies, or one that a trace left out */
	WORK_SURE,
	WORK_PENDING, /* a stream had something that it had not reached */
	WORK_QUEUED,  /* from the return of its call to the end of work that was timed */
	PEER_WORKS,
	HOLD_MAYBE,
	MARK_DELAYS, /* a kernel */
	MARK_ON_DEVICE,
	MARK_ON_HOST,
	LAYER_COUNT,
};

struct ledger {
	struct spans layer[LAYER_COUNT];
	struct host host;
	struct stall_queue stalls;
};
