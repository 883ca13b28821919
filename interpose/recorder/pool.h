/* A context's marks: the spare ones, and those on their way to the collector. The lock is never
 * held across a call to the library. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "recorder/gauge.h"

struct context;

struct mark {
	struct mark *next;
	void *event;
	struct stream *stream;
	int64_t serial;
	/* Set on a mark that directly follows another, to measure what one costs. */
	uint64_t twin_begin_ticks; /* before the other was submitted */
	uint64_t twin_end_ticks;   /* after this one was */
};

struct pool {
	pthread_mutex_t lock;
	struct mark *spare;
	struct mark *submitted; /* newest first */
	uint32_t spare_count;
	uint32_t total_count;
	int twins_wanted;
	int kernel_twins_wanted; /* kept from a model's loading, whose copies leave a stream idle */
	bool used;
	struct gauge host_cost;
	struct gauge device_cost;
};

/* A spare mark, or a new one. NULL if too many are unread or the library refuses. */
struct mark *pool_take(struct context *context);
void pool_give_back(struct pool *pool, struct mark *mark);
void pool_submit(struct pool *pool, struct mark *mark);

/* The submitted marks, oldest first. */
struct mark *pool_take_submitted(struct pool *pool);

/* Makes spare marks ahead of need. */
void pool_stock(struct context *context);

/* Frees the spare marks of a context that has ended and taken their events with it. */
void pool_drop(struct pool *pool);
