/* What a process's records define: its kernels, devices, contexts and streams. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "gputap/record.h"
#include "timeline/clock.h"
#include "timeline/courier.h"
#include "timeline/roles.h"

/* Costs above this are no measurement. */
#define COST_LIMIT_NS 100000000

struct kernel {
	uint32_t index; /* dense, from 0 */
	unsigned roles; /* a bit for each enum role */
	char *name;	/* as recorded */
};

static inline bool kernel_has_role(const struct kernel *kernel, enum role role)
{
	return kernel->roles >> role & 1;
}

/* It spends its time waiting for other devices or the host, as far as its name says. */
static inline bool kernel_waits(const struct kernel *kernel)
{
	return kernel->roles & (1 << ROLE_COLLECTIVE | 1 << ROLE_SPIN);
}

struct device {
	uint32_t index; /* dense, from 0 */
	char *name;
	uint64_t pci_address;
	uint32_t vendor, ordinal;
	uint32_t processors; /* 0 if not known */
	uint64_t memory_bytes, memory_clock_khz, memory_bus_bits;
	uint64_t memory_bytes_per_s; /* the peak, where a trace gives it; else 0 */
	bool used;
};

static inline bool device_is_simulated(const struct device *device)
{
	return strstr(device->name, "simulated");
}

struct stream;

struct context {
	struct device *device;
	int64_t mark_cost_ns, mark_host_ns;
	char apart[CACHE_LINE_BYTES];
	struct device_clock clock;
	GPtrArray *unfinished;	/* streams with work that no sync has covered */
	struct stream *legacy;	/* once it has had an op */
	uint64_t blocking_tail; /* the latest `tail` of the streams that are ordered against it */
};

struct stream {
	struct context *context;
	uint32_t index; /* dense, from 0 */
	enum stream_kind kind;
	char apart[CACHE_LINE_BYTES];
	uint64_t tail; /* number of its latest op; 0 for none */
	bool unfinished;
	char apart_from_next[CACHE_LINE_BYTES];
};

#define REGISTER_SMALL_IDS 4096

struct catalog_register {
	GPtrArray *entries;		 /* in order of first mention */
	void *small[REGISTER_SMALL_IDS]; /* by id */
	GHashTable *large;
};

/* NULL if the id is not known. */
static inline void *register_find(const struct catalog_register *known, uint64_t id)
{
	return id < REGISTER_SMALL_IDS ? known->small[id]
				       : g_hash_table_lookup(known->large, GSIZE_TO_POINTER(id));
}

struct catalog {
	struct catalog_register kernels, streams, contexts, devices;
	GHashTable *call_names; /* id -> name */
	const struct roles *roles;
	struct courier *courier;
};

/* The catalog must be all zeros. */
void catalog_init(struct catalog *catalog, const struct roles *roles, struct courier *courier);
void catalog_clear(struct catalog *catalog);

/* Takes any record that defines or names a device, a context, a stream or a name. */
void catalog_define(struct catalog *catalog, const struct record *record);

/* An id whose definition was lost gets a blank entry, so these never fail. */
struct kernel *catalog_look_up_kernel(struct catalog *catalog, uint64_t id);
struct stream *catalog_look_up_stream(struct catalog *catalog, uint64_t id);
struct context *catalog_context(struct catalog *catalog, uint64_t id);
struct device *catalog_device(struct catalog *catalog, uint64_t id);
void catalog_use_device(struct catalog *catalog, struct device *device);
/* NULL if it is not known. */
const char *catalog_call_name(const struct catalog *catalog, uint64_t id);

/* Every launch needs these two. */
static inline struct kernel *catalog_kernel(struct catalog *catalog, uint64_t id)
{
	struct kernel *kernel = register_find(&catalog->kernels, id);

	return kernel ? kernel : catalog_look_up_kernel(catalog, id);
}

static inline struct stream *catalog_stream(struct catalog *catalog, uint64_t id)
{
	struct stream *stream = register_find(&catalog->streams, id);

	return stream ? stream : catalog_look_up_stream(catalog, id);
}

/* Its name, or what its size shows it to be if the driver gave it none. */
const char *device_model(const struct device *device);

static inline const struct context *op_context(const struct op *op, const struct catalog *catalog)
{
	return ((const struct stream *)catalog->streams.entries->pdata[op->stream])->context;
}
