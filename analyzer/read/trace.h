/* What a reader fills: a tracer's calls, device operations and ranges, in any order. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "gputap/record.h"

/* Of a name of any kind. Longer ones are cut; a record holds no more. */
#define TRACE_NAME_LIMIT_BYTES 65535

/* A call and its operations share a correlation id, which is 0 where none is known. Names come
 * from trace_intern(). Times are within DECIMAL_LIMIT. */
struct traced_call {
	const char *name;
	uint64_t correlation;
	int64_t begin_ns, end_ns;
	uint32_t thread;
	uint32_t flags; /* FLAG_FAILED, or FLAG_QUERY with or without FLAG_NOT_READY */
};

struct traced_op {
	const char *name; /* of a kernel */
	uint64_t correlation;
	int64_t start_ns, duration_ns; /* the second is negative if it was not timed */
	union {
		struct {
			uint32_t grid[3], block[3]; /* zeros if not known */
		};
		uint64_t bytes;
		uint64_t graph; /* the tracer's id */
	};
	uint32_t device, stream;
	uint32_t thread;   /* 0 if only its call tells */
	uint8_t type;	   /* RECORD_LAUNCH, _COPY, _MEMSET, _GRAPH_LAUNCH or _HOLD */
	uint8_t direction; /* enum direction */
	bool pageable : 1;
	bool inexact : 1; /* `bytes` is rounded, or 0 for not known */
};

/* Tells a process's streams apart, in a hash table. */
static inline void *traced_op_stream_key(const struct traced_op *op)
{
	return GSIZE_TO_POINTER((uint64_t)op->device << 32 | op->stream);
}

/* The stream or event that a sync, a wait or an event record is about. */
struct traced_target {
	uint64_t correlation;
	uint64_t event; /* 0 if none */
	uint32_t device, stream;
	bool has_stream;
};

struct traced_range {
	const char *name;
	int64_t begin_ns, end_ns;
	uint32_t thread;
	enum range_kind kind;
};

struct traced_device {
	const char *name;
	uint64_t field[RECORD_FIELDS]; /* enum device_field */
};

struct traced_process {
	uint32_t pid;
	GArray *calls, *ops, *targets, *ranges;
	/* Of struct traced_op: the grid, size or direction that a call asked for. It completes the
	 * op of the same type and correlation id. */
	GArray *requests;
	GHashTable *devices; /* the ops' device number -> struct traced_device */
};

struct trace {
	GPtrArray *processes;
	GPtrArray *notes;
	enum vendor vendor; /* 0 if only the calls' names tell */
	int64_t epoch_ns;   /* the real time of time 0; 0 if not known */
	int64_t rank;	    /* -1 if not known */
	uint32_t world_size;
	const char *host; /* may be NULL */
	bool cut_short;
	bool merged; /* of the traces of several ranks */
	/* Only its rank and times are wanted: a reader may stop early at a rank of several. */
	bool surveying;
	bool mending;	   /* its JSON has turned out not to be valid */
	bool omits_graphs; /* if any ran, neither their launches nor their work is in the file */
	int64_t room;	   /* for so many more entries */

	GStringChunk *texts;
	GString *scratch;
	GHashTable *by_key;
};

/* Reads a file into the trace. */
typedef bool trace_loader(struct trace *trace, const char *path, GError **error);

struct trace *trace_new(void);
void trace_free(struct trace *trace);

/* Makes room for the entries of one more file. */
void trace_expect_file(struct trace *trace, const char *path);
/* A reader calls this for each row or event that it may keep. False past a limit: the reader then
 * stops as if the file had ended, and trace_load() fails. */
bool trace_admit(struct trace *trace);

/* Runs the loader, drops the operations that have no valid time, and takes the rank from the file's
 * name if the file has none. */
bool trace_load(struct trace *trace, trace_loader *load, const char *path, GError **error);

/* `text` need not be terminated. Equal texts give the same pointer, until the trace is freed. */
const char *trace_intern(struct trace *trace, const char *text, size_t length);

/* Makes the process if its key is new. */
struct traced_process *trace_process(struct trace *trace, uint64_t key, uint32_t pid);
/* The same for a rank of a merged trace, by its label. It shares the devices of process 0. */
struct traced_process *trace_merged_process(struct trace *trace, const char *label, size_t length);
/* Makes the device if its number is new. */
struct traced_device *traced_process_device(struct traced_process *process, uint32_t number);
/* Where all its listed devices are alike, so are those that only its operations name. On ROCm these
 * are numbered among the processors and hidden cards, and a list of properties is not. */
void traced_process_describe_unlisted(struct traced_process *process);
/* Gives back the memory of its calls, operations and ranges. */
void traced_process_drop(struct traced_process *process);

/* Takes a range as NVTX, ROCTx or a profiler's annotation names it; `range` has times and thread.
 */
void trace_add_annotation(struct trace *trace, struct traced_process *process, const char *text,
			  size_t length, struct traced_range range);

/* Turns a grid that counts work-items, as HSA's do, into one that counts blocks. */
void traced_op_count_blocks(struct traced_op *op);
