/* The records of a log: what the shim says and the analyzer hears. docs/log-format.md is the
 * specification. Every number here is on disk, so lists only ever grow at their end. */
#pragma once

#include <stdint.h>

/* A reader sees at least this many fields; those that the writer left off read as 0. */
#define RECORD_FIELDS 16

struct record {
	uint32_t type;	  /* enum record_type; unknown ones are to be skipped */
	uint32_t thread;  /* kernel thread id */
	int64_t begin_ns; /* CLOCK_MONOTONIC at the call's entry */
	int64_t end_ns;	  /* and at its return */
	/* Two numbers that change from one record to the next, where fields repeat. */
	int64_t serial;
	int64_t value;
	const uint64_t *field;
	const uint64_t *pointers; /* argument words that pointed into live device allocations */
	const char *text;	  /* NUL-terminated; never NULL */
	uint32_t field_count;
	uint32_t pointer_count;
	/* A reader's records that share one other than 0 differ only in thread, times, serial and
	 * value. Those that it gives close together have near ones. Writers ignore it. */
	uint64_t likeness;
};

/* Ids of calls, kernels, contexts, streams and graphs are small, start at 1, are unique in a log
 * and are defined before their first use. 0 is "none" or "not known". */
enum record_type {
	/* Definitions: types below 16, whose first field is an id. A later one with the same type
	 * and id replaces an earlier one. */
	RECORD_CALL_NAME = 1,	/* name_field; text: the API function */
	RECORD_KERNEL_NAME = 2, /* name_field; text: as the driver gave it, mangled */
	RECORD_DEVICE = 3,	/* device_field; text: the product name */
	RECORD_CONTEXT = 4,	/* context_field */
	RECORD_STREAM = 5,	/* stream_field */
	RECORD_GRAPH = 6,	/* graph_field; replaces the graph's nodes by those that follow */
	RECORD_RANGE_NAME = 7,	/* name_field; text: as the program gave it */
	RECORD_OBJECT = 8,	/* object_field; text: the path of a loaded ELF file */
	RECORD_STACK = 9,	/* stack_field; pointers: its frames, innermost first */

	/* Calls: call_field, then their own */
	RECORD_LAUNCH = 16,	  /* launch_field; pointers */
	RECORD_COPY = 17,	  /* copy_field */
	RECORD_MEMSET = 18,	  /* memset_field */
	RECORD_GRAPH_LAUNCH = 19, /* graph_launch_field */
	RECORD_HOLD = 20,	  /* holds its stream for a host function or a memory value */
	RECORD_EVENT_RECORD = 21, /* event_field */
	RECORD_EVENT_WAIT = 22,	  /* event_field */
	RECORD_SYNC = 23,	  /* sync_field */
	RECORD_ALLOC = 24,	  /* memory_field */
	RECORD_FREE = 25,	  /* memory_field; bytes is 0 for the whole allocation */
	RECORD_CALL = 26,	  /* other_field */

	/* Where a thread is in its program */
	RECORD_RANGE_BEGIN = 32, /* range_field; serial: 0 if it nests in its thread, else its id */
	RECORD_RANGE_END = 33,	 /* serial: likewise; 0 ends the thread's innermost range */
	RECORD_SITE = 34,	 /* site_field; the thread's next call was made from there */
	RECORD_HOST_USAGE = 35,	 /* usage_field; serial, value: minor, major page faults */

	/* What a library was told of the memory that the thread's next launch reads */
	RECORD_OPERANDS = 42, /* operands_field; pointers: where each operand starts */

	/* Device time. Each context has a device clock of its own, with an arbitrary zero. */
	RECORD_MARK = 48,	 /* call_field's stream; serial: unique in the log, rising */
	RECORD_MARK_TIME = 49,	 /* clock_field; serial: the mark's; value: device ns */
	RECORD_ANCHOR = 50,	 /* clock_field; value: device ns at some time in begin..end */
	RECORD_CALIBRATION = 51, /* calibration_field */
	RECORD_TRACED_CALL =
		52, /* serial: a FLAG_TRACED call's; the thread's next activities are its */
	RECORD_ACTIVITY = 53, /* activity_field; serial: its start in host ns; value: its ns */
	RECORD_DETAIL = 54,   /* detail_field; text: why CUPTI is not in use */

	/* The log itself */
	RECORD_LOSS = 64, /* loss_field; value: how many, since the last such record */
	RECORD_END = 65,  /* end_field; the log is whole */
	RECORD_GAP = 66,  /* gap_field; calls are left out here on purpose */
};

enum name_field { NAME_ID };

enum device_field {
	DEVICE_ID, /* starts at 1 */
	DEVICE_VENDOR,
	DEVICE_ORDINAL,
	DEVICE_MEMORY_BYTES,
	DEVICE_MEMORY_CLOCK_KHZ,
	DEVICE_MEMORY_BUS_BITS,
	DEVICE_PROCESSORS,
	DEVICE_PCI_ADDRESS, /* domain << 16 | bus << 8 | device << 3 */
	DEVICE_DRIVER_VERSION,
	DEVICE_MEMORY_BYTES_PER_S, /* the peak, from a tracer that gives no clock and bus */
};

enum vendor { VENDOR_CUDA = 1, VENDOR_HIP = 2 };

/* On HIP, a device between two resets is a context. */
enum context_field { CONTEXT_ID, CONTEXT_DEVICE };

enum stream_field { STREAM_ID, STREAM_CONTEXT, STREAM_KIND };

enum stream_kind {
	STREAM_BLOCKING = 0, /* ordered against the legacy stream */
	STREAM_NON_BLOCKING = 1,
	STREAM_LEGACY = 2,
	STREAM_PER_THREAD = 3, /* blocking too; each thread's has its own id */
};

/* An executable graph. Its nodes are launch, copy, memset and hold records with FLAG_NODE, from the
 * same thread, in an order that respects the edges and otherwise is the order of creation. A node
 * record that comes later replaces that one node. */
enum graph_field { GRAPH_ID, GRAPH_NODE_COUNT, GRAPH_FLAGS };

enum graph_flag {
	GRAPH_INCOMPLETE = 1 << 0, /* has nodes that could not be read, or conditional ones */
};

enum call_field {
	CALL_NAME, /* the outermost function that the program called */
	CALL_STREAM,
	CALL_FLAGS,
	CALL_FIELDS,
};

enum call_flag {
	FLAG_FAILED = 1 << 0,	 /* returned an error; did nothing */
	FLAG_CAPTURED = 1 << 1,	 /* went into a stream capture; did not run */
	FLAG_NODE = 1 << 2,	 /* no call: CALL_STREAM is a graph, and serial a node index */
	FLAG_BLOCKING = 1 << 3,	 /* its stream had finished it when the call returned */
	FLAG_PART = 1 << 4,	 /* a further record of a call that is counted already */
	FLAG_BLIND = 1 << 5,	 /* a runtime call with no driver call seen beneath it */
	FLAG_OPAQUE = 1 << 6,	 /* launch: the arguments could not be read */
	FLAG_PAGEABLE = 1 << 7,	 /* copy: its host side is not pinned */
	FLAG_QUERY = 1 << 8,	 /* sync: a poll, which does not block */
	FLAG_NOT_READY = 1 << 9, /* sync: a poll that found work unfinished */
	FLAG_DISABLED = 1 << 10, /* node: switched off */
	FLAG_TIMED = 1 << 11,	 /* a tracer timed it: serial is its start, value its ns */
	FLAG_RECAP = 1 << 12,	 /* from before a gap: it tells of memory, and counts as nothing */
	FLAG_TRACED = 1 << 13,	 /* serial is a tracer's number for it; its activities come later */
	FLAG_TIMING = 1 << 14,	 /* event record: the event was made with timing */
	FLAG_INEXACT = 1 << 15,	 /* copy, memset: a trace rounded its bytes, or has none: 0 */
	FLAG_AT_START =
		1 << 16, /* timed, with no call: its begin and end are to be read as its serial */
};

/* Grids count blocks, on every API. */
enum launch_field {
	LAUNCH_KERNEL = CALL_FIELDS,
	LAUNCH_GRID_X,
	LAUNCH_GRID_Y,
	LAUNCH_GRID_Z,
	LAUNCH_BLOCK_X,
	LAUNCH_BLOCK_Y,
	LAUNCH_BLOCK_Z,
	LAUNCH_SHARED_BYTES,
	/* Of a kernel that was timed inside a graph: that graph, and the index of its node */
	LAUNCH_GRAPH,
	LAUNCH_NODE,
};

enum copy_field {
	COPY_DIRECTION = CALL_FIELDS,
	COPY_BYTES,
	COPY_TO,
	COPY_FROM,
};

enum direction {
	DIRECTION_UNKNOWN = 0,
	DIRECTION_UPLOAD = 1,
	DIRECTION_READ_BACK = 2,
	DIRECTION_ON_DEVICE = 3,
	DIRECTION_PEER = 4,
	DIRECTION_ON_HOST = 5,
};

enum memset_field { MEMSET_BYTES = CALL_FIELDS, MEMSET_TO };

enum graph_launch_field { GRAPH_LAUNCH_GRAPH = CALL_FIELDS };

/* An event is known by its handle. A wait or a sync means the handle's latest record. */
enum event_field { EVENT_HANDLE = CALL_FIELDS };

enum sync_field {
	SYNC_SCOPE = CALL_FIELDS,
	SYNC_TARGET, /* an event's handle or a context's id; a stream is in CALL_STREAM */
};

enum sync_scope { SCOPE_STREAM = 0, SCOPE_EVENT = 1, SCOPE_CONTEXT = 2 };

enum memory_field {
	MEMORY_KIND = CALL_FIELDS,
	MEMORY_ADDRESS,
	MEMORY_BYTES,
	MEMORY_DEVICE,
};

enum memory_kind {
	MEMORY_ON_DEVICE = 0, /* mapped virtual memory and pools too */
	MEMORY_PINNED = 1,    /* allocated or registered */
	MEMORY_MANAGED = 2,
};

enum other_field {
	OTHER_PURPOSE = CALL_FIELDS,
	OTHER_GRAPH, /* the one that was destroyed */
};

enum purpose {
	PURPOSE_OTHER = 0,
	PURPOSE_STREAM_CREATE = 1,
	PURPOSE_STREAM_DESTROY = 2,
	PURPOSE_CONTEXT_CREATE = 3,
	PURPOSE_CONTEXT_DESTROY = 4,
	PURPOSE_CAPTURE_BEGIN = 5,
	PURPOSE_CAPTURE_END = 6,
	PURPOSE_GRAPH_INSTANTIATE = 7,
	PURPOSE_GRAPH_UPDATE = 8,
	PURPOSE_GRAPH_DESTROY = 9,
};

enum range_field { RANGE_NAME, RANGE_KIND };

enum range_kind {
	RANGE_ANNOTATION = 0, /* NVTX, ROCTx, or a profiler's user annotation */
	RANGE_MODULE = 1,     /* a framework's record of the module or function that it is in */
};

/* The build id's bytes fill the words in order, lowest byte first. */
enum object_field {
	OBJECT_ID,
	OBJECT_BUILD_ID_BYTES,
	OBJECT_BUILD_ID_0,
	OBJECT_BUILD_ID_1,
	OBJECT_BUILD_ID_2,
	OBJECT_BUILD_ID_3,
	/* What a file with no build id is known by; 0 if it may have changed since its loading. */
	OBJECT_FILE_BYTES,
	OBJECT_MODIFIED_NS,
};

/* A frame is an object's id, shifted by this, and the return address as that file numbers it. */
#define FRAME_OBJECT_SHIFT 48

enum stack_field { STACK_ID };

enum site_field { SITE_STACK };

#define OPERANDS_PER_RECORD 2

/* OPERANDS_BYTES and the field after it go with the pointers, in order. */
enum operands_field { OPERANDS_KIND, OPERANDS_BYTES };

enum operands_kind {
	OPERANDS_PRODUCT = 0,	 /* the two factors of a BLAS call */
	OPERANDS_BATCH = 1,	 /* likewise, of a batch of products */
	OPERANDS_TENSOR_MAP = 2, /* a tensor that was described; any later launch may read it */
};

/* All three counts are the program's so far. */
enum usage_field { USAGE_PREEMPTIONS /* involuntary context switches */ };

enum clock_field { CLOCK_CONTEXT };

/* What gputap itself costs, as last measured. 0 is "not measured". */
enum calibration_field {
	CALIBRATION_CONTEXT,
	CALIBRATION_HOOK_NS,	    /* host time that the shim adds to a call */
	CALIBRATION_MARK_HOST_NS,   /* host time to submit a mark */
	CALIBRATION_MARK_DEVICE_NS, /* time for which a mark holds up a busy stream */
};

/* A kernel, copy or memset as a tracer saw it run. */
enum activity_field {
	ACTIVITY_TYPE, /* RECORD_LAUNCH, RECORD_COPY or RECORD_MEMSET */
	ACTIVITY_KERNEL,
	ACTIVITY_GRID_X,
	ACTIVITY_GRID_Y,
	ACTIVITY_GRID_Z,
	ACTIVITY_DIRECTION,
	ACTIVITY_BYTES,
};

/* How every operation is timed from here on. The costs are totals so far. */
enum detail_field {
	DETAIL_TIMER,
	DETAIL_START_NS,    /* for which the program waited while CUPTI started */
	DETAIL_READ_NS,	    /* spent reading CUPTI's records */
	DETAIL_OVERHEAD_NS, /* that CUPTI reports as its own */
	DETAIL_DROPPED,	    /* records that CUPTI had no room or no time for */
};

enum detail_timer { TIMER_MARKS = 1, TIMER_CUPTI = 2 };

enum gap_field { GAP_CAUSE };

enum gap_cause {
	GAP_DELAY = 0,	  /* the recording starts here */
	GAP_DURATION = 1, /* and ends here */
	GAP_ROTATION = 2, /* what came before is in earlier files */
};

enum end_field { END_CAUSE };

enum end_cause {
	END_EXIT = 0,	/* the process closed its log in order */
	END_FOLDED = 1, /* it did not, and its ring was folded in afterwards */
};

enum loss_field { LOSS_CAUSE };

enum loss_cause {
	LOSS_RING_FULL = 0,    /* records dropped: no room in, or no ring for, the thread */
	LOSS_WRITE_FAILED = 1, /* a full ring while writes failed; damage, if converted */
	LOSS_MARK_UNREAD = 2,  /* marks whose device time was never read */
	LOSS_UNHOOKED = 3, /* entry points that the shim had to pass through unseen; text: which */
	LOSS_RECAP_FULL = 4, /* records from before a gap that there was no room to keep */
};
