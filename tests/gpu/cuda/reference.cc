// Named in CUDA_INJECTION64_PATH, writes CUPTI's timeline of a process to
// $REFERENCE_OUT/PID.tsv in the format of the simulator's truth, so that one reader serves both.
// CUPTI does not say when an operation became ready, so that is given as its start.
#include "tracing.h"

#include <cinttypes>
#include <cstdio>
#include <ctime>
#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include <err.h>
#include <unistd.h>

struct operation {
	const char *kind, *name;
	uint32_t device, stream, call, graph;
	uint64_t start_ns, end_ns, bytes;
};

// Never destroyed: CUPTI's thread may deliver records while the process exits.
static struct timeline {
	std::mutex lock;
	std::vector<operation> operations;
	std::unordered_map<uint32_t, uint64_t> call_ns;
	std::unordered_set<std::string> names;
	pid_t owner = getpid();
} &timeline = *new struct timeline;

template <typename Record>
static void add(const Record *record, const char *kind, uint64_t bytes, const char *name = "")
{
	timeline.operations.push_back({kind, timeline.names.insert(name).first->c_str(),
				       record->deviceId, record->streamId, record->correlationId,
				       record->graphId, record->start, record->end, bytes});
}

static const char *copy_kind(uint8_t kind)
{
	if (kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD)
		return "upload";
	return kind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH ? "read_back" : "on_device";
}

static void on_activity(const CUpti_Activity *record)
{
	auto kernel = (const CUpti_ActivityKernel9 *)record;
	auto copy = (const CUpti_ActivityMemcpy5 *)record;
	auto fill = (const CUpti_ActivityMemset4 *)record;
	auto call = (const CUpti_ActivityAPI *)record;
	std::lock_guard<std::mutex> guard(timeline.lock);

	if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
		add(kernel, "kernel", 0, kernel->name ? kernel->name : "");
	else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
		add(copy, copy_kind(copy->copyKind), copy->bytes);
	else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
		add(fill, "memset", fill->bytes);
	else if (record->kind == CUPTI_ACTIVITY_KIND_DRIVER ||
		 record->kind == CUPTI_ACTIVITY_KIND_RUNTIME)
		timeline.call_ns.emplace(call->correlationId, call->start);
}

static uint64_t monotonic_minus_cupti_ns()
{
	timespec now;
	uint64_t cupti_ns;

	cuptiGetTimestamp(&cupti_ns);
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec - cupti_ns;
}

static uint64_t offset_ns;

static void write_operations(FILE *file)
{
	fputs("kind\tdevice\tstream\tsubmit_ns\tready_ns\tstart_ns\tend_ns\tbytes\tgraph\tname\n",
	      file);
	for (const operation &op : timeline.operations) {
		auto call = timeline.call_ns.find(op.call);
		uint64_t submit_ns = call == timeline.call_ns.end() ? op.start_ns : call->second;

		fprintf(file, "%s\t%u\t%u", op.kind, op.device, op.stream);
		for (uint64_t ns : {submit_ns, op.start_ns, op.start_ns, op.end_ns})
			fprintf(file, "\t%" PRIu64, ns + offset_ns);
		fprintf(file, "\t%" PRIu64 "\t%u\t%s\n", op.bytes, op.graph, op.name);
	}
}

// An incomplete timeline is no reference, so none is written.
static void finish()
{
	if (getpid() != timeline.owner)
		return;
	cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	if (dropped_records)
		return warnx("reference: CUPTI dropped %zu records", dropped_records.load());

	std::lock_guard<std::mutex> guard(timeline.lock);
	std::string path = getenv("REFERENCE_OUT") + ("/" + std::to_string(getpid()) + ".tsv");
	FILE *file = fopen(path.c_str(), "w");

	if (!file)
		return warn("reference: %s", path.c_str());
	write_operations(file);
	if (ferror(file) | fclose(file))
		unlink(path.c_str());
}

extern "C" int InitializeInjection()
{
	if (!getenv("REFERENCE_OUT"))
		return 1;
	CUptiResult status = cuptiActivityRegisterCallbacks(give_buffer, take_buffer);

	for (CUpti_ActivityKind kind :
	     {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
	      CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_RUNTIME})
		if (status == CUPTI_SUCCESS)
			status = cuptiActivityEnable(kind);
	if (status != CUPTI_SUCCESS) {
		warnx("reference: CUPTI: %s", describe(status));
		return 1;
	}
	offset_ns = monotonic_minus_cupti_ns();
	atexit(finish);
	return 1;
}
