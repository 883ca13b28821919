/* A format that a run's timeline is written in, a piece at a time and in no strict order. */
#pragma once

#include "analysis/report.h"
#include "analysis/run.h"
#include "energy/energy.h"
#include "export/output.h"

struct export_name {
	uint32_t id; /* dense, from 1 */
	char *text;
	char *spelling; /* the exporter may set it, for its own use; it is freed with the name */
};

/* Calls and operations are numbered from 1 across the export. Times are on their process's clock.
 */
struct export_call {
	uint64_t id;
	const struct export_name *name;
	uint32_t thread;
	int64_t begin_ns, end_ns;
};

struct export_work {
	uint64_t id;
	const struct op *op;
	const struct export_name *name;
	const struct device *device;
	/* Shared by all that one call submitted: the call's id, though the call may not be known.
	 */
	uint64_t submission;
	const struct export_call *call; /* NULL if it is not */
	bool measured;			/* see work_is_measured() */
};

struct export_range {
	struct export_name *name;
	enum range_kind kind;
	uint32_t thread;
	int64_t begin_ns, end_ns;
	bool nests; /* among its thread's others */
};

/* A stretch of one process's time. */
struct export_span {
	int64_t from_ns, to_ns;
};

static inline bool span_meets(struct export_span span, int64_t from_ns, int64_t to_ns)
{
	return from_ns < span.to_ns && to_ns > span.from_ns;
}

/* All that comes between two calls of `process` belongs to the first one's process. */
struct exporter {
	void (*name)(struct exporter *exporter, struct export_name *name);
	void (*process)(struct exporter *exporter, const struct process *process);
	void (*call)(struct exporter *exporter, const struct export_call *call);
	void (*work)(struct exporter *exporter, const struct export_work *work);
	void (*range)(struct exporter *exporter, const struct export_range *range);
	/* Each window, step or not. */
	void (*window)(struct exporter *exporter, const struct step *step);
	/* Adds what is known only at the end. `spans` has what was chosen of each process. */
	bool (*finish)(struct exporter *exporter, const struct report *report, const GArray *spans,
		       GError **error);
	void (*free)(struct exporter *exporter);
};

/* NULL on failure. The output must outlive the exporter. */
typedef struct exporter *exporter_maker(struct output *output, GError **error);

exporter_maker perfetto_exporter_new, sqlite_exporter_new;

/* Whether the op's start_ns and end_ns are its own times. If not, only its bounds are known. */
bool work_is_measured(const struct op *op);
/* "kernel", "graph", "upload" and so on. */
const char *work_kind_name(const struct op *op);
/* Of a copy or a memset; -1 for other work, and where a trace has none. */
int64_t work_bytes(const struct op *op);

typedef void power_sink(void *data, size_t process, const struct power_track *track,
			int64_t from_ns, const struct power_point *point);

/* Tells each stretch between two readings of the sensors that reaches into its process's span. */
void export_power(const struct run *run, const GArray *spans, power_sink *sink, void *data);
