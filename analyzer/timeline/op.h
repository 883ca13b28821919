/* The timeline's unit: one call, or one piece of device work, with bounds on when it ran. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "gputap/record.h"
#include "timeline/label.h"

/* Parts what one thread keeps changing from what another reads. */
#define CACHE_LINE_BYTES 64

#define NEVER INT64_MAX
/* 73 years: sums of a few such times cannot overflow. */
#define TIME_LIMIT_NS (INT64_MAX / 4)

/* The longest pause between two ops of a backed-up stream. */
#define DISPATCH_GAP_NS 2000

/* Work reaches an idle stream at most this long after its call returns. */
#define LAUNCH_LATENCY_NS 8000
/* What a copy takes at most, apart from its bytes. */
#define COPY_SETUP_LIMIT_NS 20000
/* Marks or syncs on both sides leave each edge of an op this uncertain at most. */
#define TIMED_EDGE_NS 25000
#define TIMED_GRAPH_START_NS 100000 /* its call is longer */

/* Smaller copies are not worth a mark, and never hold up their call. */
#define SMALL_COPY_BYTES 65536
/* Smaller uploads are never streamed weights. */
#define STREAMED_MIN_BYTES 32768

/* A launch with more is treated as one whose arguments could not be read. */
#define OP_WEIGHTS 6

enum op_kind {
	/* Work on a device's processors */
	OP_KERNEL,
	OP_GRAPH,
	OP_MEMSET,
	OP_DEVICE_COPY,
	/* Copies over a link */
	OP_UPLOAD,
	OP_READ_BACK,
	OP_PEER_COPY,
	/* Other things in a stream */
	OP_HOLD,
	OP_WAIT,
	OP_RECORD,
	OP_MARK,
	/* In no stream */
	OP_SYNC,
	OP_CALL,
	OP_RANGE, /* a range with a label up to LABEL_EMIT begins or ends */
	OP_LOSS,  /* records are missing here */
};

enum op_flag {
	OP_TRACED = 1 << 0,  /* a tracer gave its start and end */
	OP_PINNED = 1 << 1,  /* a mark whose device time is known */
	OP_AWAITED = 1 << 2, /* a copy or a mark that a kernel or the host had to wait for */
	OP_UNBOUNDED =
		1 << 3,	      /* nothing shows that it ended; end_high_ns is the latest time seen */
	OP_BLOCKING = 1 << 4, /* its call returned after it ended */
	OP_OPAQUE = 1 << 5,   /* a launch whose pointers are not known */
	OP_LOAD = 1 << 6,     /* an upload of resident weights */
	OP_STREAMED = 1 << 7, /* an upload into a slot that weights pass through */
	OP_RESET = 1 << 8,    /* a memset of a whole allocation that kernels had used */
	OP_SETUP = 1 << 9,    /* makes or destroys a stream or a context */
	OP_NO_CALL = 1 << 10, /* gputap's own, implied, or a further part of a call */
	OP_PAGEABLE = 1 << 11,	  /* a copy whose call stages it */
	OP_WITH_COPIES = 1 << 12, /* a graph with large copies over a link inside */
	OP_ISOLATED = 1 << 13,	  /* its bounds hold no other work of its stream */
	OP_POLL = 1 << 14,	  /* a sync that only asked, and found the work done */
	OP_INEXACT = 1 << 15,	  /* a copy or memset whose bytes a trace rounded, or has not: 0 */
	OP_HOLD_TIMED = 1 << 16,  /* a copy whose waiter was seen to arrive and to go on */
	OP_TIMING = 1 << 17,	  /* a record of an event that keeps the time */
	OP_NEW_GRAPH = 1 << 18,	  /* the first launch of its version of a graph */
	OP_BRIEF = 1 << 19,	  /* a kernel that was over before the mark after it arrived */
	OP_COVERED = 1 << 20,	  /* a kernel within the bounds of an earlier one of its stream */
};

/* Who was the first to need a copy. */
enum waiter { WAITER_HOST, WAITER_OWN_STREAM, WAITER_OTHER_STREAM };

struct kernel;
struct graph;

struct launch {
	struct kernel *kernel;
	uint32_t blocks; /* of its grid; 0 if not known */
	uint16_t grid_x; /* 0 if not known, or too large */
	bool flat;	 /* the grid has one dimension */
	uint8_t weight_count;
	uint32_t operands;	     /* the id of all its pointers; see operands.h */
	uint32_t weight[OP_WEIGHTS]; /* ids in the process's struct memory */
	uint32_t reading;	     /* a hash of those and the kernel */
};

/* Times are on the host's clock. */
struct op {
	uint8_t kind;	     /* enum op_kind */
	uint8_t record_type; /* of its call; 0 if it has none */
	uint16_t call;	     /* its function; see catalog_call_name() */
	uint32_t flags;	     /* enum op_flag */
	uint32_t lane;	     /* ops of different lanes have no bearing on one another */
	uint32_t stream;
	uint32_t thread;
	uint32_t site;	 /* the id of its call's stack; 0 if none was taken */
	uint32_t range;	 /* what the ranges around its call say; see op_range() */
	uint16_t device; /* of its stream: an index into the catalog's devices */
	int64_t call_begin_ns, call_end_ns;

	int64_t start_low_ns, start_high_ns;
	int64_t end_low_ns, end_high_ns;
	int64_t start_ns, end_ns; /* the best values within those bounds */
	/* From these times to end_low_ns the stream was surely at work: on this op and others of
	 * its class (processors or link), and on anything at all. */
	int64_t busy_from_ns, active_from_ns;

	union {
		struct launch launch;
		struct graph *graph; /* a reference; NULL if the graph is not known */
		struct {
			uint64_t bytes;
			uint64_t host_address; /* 0 if not known */
			uint32_t upload;       /* id in the process's struct memory */
			uint8_t waiter;	       /* enum waiter */
			const struct kernel
				*held;	 /* the first that could not start before it; or NULL */
			int64_t hold_ns; /* the longest that its waiter can have stood still for it
					  */
		} copy;
		struct {
			int64_t low_ns, high_ns; /* for which its stream stood still */
			uint32_t stream;	 /* of the event; UINT32_MAX if it is not known */
			uint8_t work; /* the kind of op that the event followed; else OP_RECORD */
			bool timed;
		} wait;
		struct {
			int64_t device_ns;
			int64_t cost_ns; /* that it held up its stream; of OP_TIMING too */
		} mark;
		uint32_t purpose; /* of an OP_CALL from a RECORD_CALL: enum purpose */
		struct {
			struct label label;
			bool begins;
		} edge; /* of an OP_RANGE */
	};
};

static inline int64_t time_limited(int64_t time_ns)
{
	return CLAMP(time_ns, 0, TIME_LIMIT_NS);
}

static inline int64_t device_time_limited(int64_t time_ns)
{
	return CLAMP(time_ns, -TIME_LIMIT_NS, TIME_LIMIT_NS);
}

static inline bool op_computes(const struct op *op)
{
	return op->kind <= OP_DEVICE_COPY;
}

static inline bool op_launches(const struct op *op)
{
	return op->kind <= OP_GRAPH;
}

static inline bool op_crosses_link(const struct op *op)
{
	return op->kind >= OP_UPLOAD && op->kind <= OP_PEER_COPY;
}

/* An upload that is not known to stream weights. */
static inline bool op_is_plain_upload(const struct op *op)
{
	return op->kind == OP_UPLOAD && !(op->flags & OP_STREAMED);
}

static inline bool op_is_work(const struct op *op)
{
	return op->kind <= OP_PEER_COPY;
}

static inline bool op_in_stream(const struct op *op)
{
	return op->kind <= OP_MARK;
}

static inline bool op_is_staged(const struct op *op)
{
	return op->flags & OP_PAGEABLE && op->copy.bytes > SMALL_COPY_BYTES;
}

/* A call hands its work to the device as it returns, unless the work runs within it. */
static inline int64_t op_handed_over_ns(const struct op *op)
{
	return op->flags & OP_BLOCKING || op_is_staged(op) ? op->call_begin_ns : op->call_end_ns;
}

/* Its own start and end were seen, to within a fiftieth of its time or the limits above. */
static inline bool op_is_timed(const struct op *op)
{
	if (!(op->flags & OP_ISOLATED))
		return false;

	int64_t start_ns = op->start_high_ns - op->start_low_ns;
	int64_t end_ns = op->end_high_ns - op->end_low_ns;
	int64_t start_limit_ns = op->kind == OP_GRAPH ? TIMED_GRAPH_START_NS : TIMED_EDGE_NS;

	return (start_ns <= start_limit_ns && end_ns <= TIMED_EDGE_NS) ||
	       start_ns + end_ns <= (op->end_low_ns - op->start_high_ns) / 50;
}

/* Picks a value within the bounds of a small copy that nothing saw end: PCIe 4 x16. */
static inline int64_t copy_typical_ns(uint64_t bytes)
{
	return 2000 + bytes / 25;
}

static inline bool op_allocates(const struct op *op)
{
	return op->record_type == RECORD_ALLOC || op->record_type == RECORD_FREE;
}

static inline bool op_builds_graph(const struct op *op)
{
	return op->record_type == RECORD_CALL && op->purpose >= PURPOSE_CAPTURE_BEGIN &&
	       op->purpose <= PURPOSE_GRAPH_DESTROY;
}

/* For telling apart runs of ops. The first value may be an address or a small number too. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
	return ((hash ^ hash >> 29) + word * 0xd6e8feb86659fd93) * 0x9e3779b97f4a7c15 + 1;
}
