/* Devices and contexts. Neither is ever freed; a context that ends is marked so, and its handle
 * gets a new one if it comes back. */
#pragma once

#include "recorder/pool.h"
#include "recorder/thread.h"
#include "recorder/timer.h"
#include "recorder/vendor.h"

struct device {
	struct device *next;
	const struct vendor_api *vendor;
	uint32_t id;
	int ordinal;
	bool defined;
	struct device_facts facts;
};

struct context {
	struct context *next;
	const struct vendor_api *vendor;
	void *handle;	       /* NULL stands in for the context of a runtime that has no driver */
	struct device *device; /* may be NULL */
	struct stream *legacy;
	uint64_t identity;
	uint32_t id;
	bool live;
	bool defined;
	bool created; /* seen to be made as one that is not primary */
	bool green;

	/* Work that was submitted up to these times is known to be finished. */
	uint64_t synced_ticks;
	uint64_t blocking_synced_ticks;

	struct pool pool;
	struct timer timer; /* the collector's */
};

/* The newest context; `next` leads to the rest, ended ones too. */
struct context *contexts_first(void);

struct context *context_find(const struct vendor_api *vendor, void *handle);

/* The library's number for the context, or 0. Unlike a handle, it is never used again. */
uint64_t context_identity(const struct vendor_api *vendor, void *handle);

/* Finds a context that the library vouches for, or makes it. NULL if it has been destroyed, or
 * there is no memory. */
struct context *context_obtain(const struct vendor_api *vendor, void *handle);

/* NULL if the thread has none. */
struct context *context_current(struct thread *thread, const struct vendor_api *vendor);

/* Puts the definition in the log unless it is there. False if the ring was full. */
bool context_define(struct thread *thread, struct context *context);

/* For the child of a fork. */
void contexts_forget(void);
