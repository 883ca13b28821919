/* Collects a tracer's calls and device operations, in any order, and plays them back as records. */
#pragma once

#include "read/source.h"

struct traced_call {
	const char *name; /* from trace_intern() */
	uint64_t correlation;
	int64_t begin_ns, end_ns;
	uint32_t thread;
};

struct traced_op {
	const char *name;     /* of a kernel, from trace_intern() */
	uint64_t correlation; /* 0 if no call is known */
	int64_t start_ns, duration_ns;
	uint64_t bytes;
	uint32_t device, stream;
	uint32_t grid[3], block[3];
	uint8_t type;	   /* RECORD_LAUNCH, RECORD_COPY or RECORD_MEMSET */
	uint8_t direction; /* enum direction */
	bool pageable;
};

struct trace;

/* Reads the file into the trace. */
typedef bool trace_loader(struct trace *trace, const char *path, GError **error);

/* The file is loaded when the first record is asked for. */
struct source *trace_source_new(const char *path, trace_loader *load);

const char *trace_intern(struct trace *trace, const char *text);
void trace_add_call(struct trace *trace, const struct traced_call *call);
void trace_add_op(struct trace *trace, const struct traced_op *op);
void trace_name_device(struct trace *trace, uint32_t ordinal, const char *name);
void trace_set_cut_short(struct trace *trace);
