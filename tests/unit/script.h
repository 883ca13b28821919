/* Feeds made-up records to the analyzer. Times are in microseconds. */
#pragma once

#include "analysis/process.h"

enum { COMPUTE_STREAM = 1, COPY_STREAM = 2 };

struct script {
	struct roles *roles;
	struct run_options options;
	struct kernel_table kernels;
	struct process *process;
	GArray *windows;     /* struct window, of the steps; without their ops */
	int64_t now_us;	     /* when the next call begins */
	int64_t call_us;     /* how long it takes; 1 at first */
	uint64_t call_flags; /* of script_place()'s calls */
	int64_t marks;
	uint64_t placed_bytes;
};

void script_init(struct script *script);
void script_finish(struct script *script);
void script_clear(struct script *script);

void script_launch(struct script *script, uint64_t kernel, uint64_t blocks);
/* A launch whose arguments are known: `pointer`, and no other. */
void script_launch_on(struct script *script, uint64_t kernel, uint64_t blocks, uint64_t pointer);
/* Uploads into a new allocation, and returns its address. */
uint64_t script_place(struct script *script, uint64_t bytes);
void script_copy(struct script *script, uint64_t stream, enum direction direction, uint64_t bytes);
void script_event(struct script *script, enum record_type type, uint64_t stream, uint64_t event);
void script_sync(struct script *script, uint64_t stream, int64_t until_us);
/* The device's clock runs with the host's. */
void script_mark(struct script *script, uint64_t stream, int64_t fires_us);
/* The same in two parts. The first returns the mark's serial. */
int64_t script_unread_mark(struct script *script, uint64_t stream);
void script_read_mark(struct script *script, int64_t serial, int64_t fires_us);
void script_loss(struct script *script);
