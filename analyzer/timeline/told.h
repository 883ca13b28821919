/* Keeps what BLAS calls and tensor maps say of their operands until the launch that it is about. */
#pragma once

#include <glib.h>

#include "gputap/record.h"
#include "timeline/operands.h"

struct extent {
	uint64_t address, bytes;
	enum operands_kind kind;
};

/* What libraries were told ahead of a launch. */
struct told {
	uint32_t thread;
	uint32_t kernel; /* its id in the log, once the launch has been captured */
	uint32_t count;
	struct extent extent[OPERANDS_MOST / 2];
};

struct foresight {
	GArray *told;	 /* one for each thread that has a launch to come */
	GQueue captured; /* struct told, until their graph's nodes are read */
};

/* It must be all zeros. */
void foresight_init(struct foresight *all);
void foresight_clear(struct foresight *all);
/* As memory_foresee(). */
void foresight_add(struct foresight *all, const struct record *record);

/* For a thread's launch, and for a graph's node. Both leave `taken` alone if nothing was told. */
bool told_take(struct foresight *all, uint32_t thread, struct told *taken);
void captured_take(struct foresight *all, uint64_t kernel, struct told *taken);
