// What CUPTI costs while it is on, and what stays afterwards. Each case needs a fresh process.
// Usage: tracing-cost off|graphs|kernels|lingering REPEATS
#include "lab.cuh"
#include "tracing.h"

#include <mutex>
#include <string>

#define CHECK_CUPTI(call)                                                                          \
	do {                                                                                       \
		CUptiResult status_ = (call);                                                      \
		if (status_ != CUPTI_SUCCESS)                                                      \
			errx(1, "%s: %s", #call, describe(status_));                               \
	} while (0)

constexpr int KERNELS = 400;

static std::mutex traced_lock;
static std::vector<double> traced_ns;

static void on_activity(const CUpti_Activity *record)
{
	auto kernel = (const CUpti_ActivityKernel9 *)record;
	std::lock_guard<std::mutex> guard(traced_lock);

	if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
		traced_ns.push_back(kernel->end - kernel->start);
}

static void CUPTIAPI on_callback(void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *)
{
}

static CUpti_SubscriberHandle attach(CUpti_ActivityKind kind)
{
	CUpti_SubscriberHandle subscriber;

	CHECK_CUPTI(cuptiSubscribe(&subscriber, on_callback, nullptr));
	CHECK_CUPTI(cuptiActivityRegisterCallbacks(give_buffer, take_buffer));
	CHECK_CUPTI(cuptiActivityEnable(kind));
	return subscriber;
}

struct workload {
	const ruler &rule;
	int64_t kernel_ns;
	unsigned blocks;
	cudaStream_t stream = create_stream();
	cudaGraphExec_t graph = capture(stream, [this] { submit(); });

	void submit() const
	{
		for (int i = 0; i < KERNELS; i++)
			rule.launch(stream, i, kernel_ns, blocks);
	}

	void measure(const char *state, bool as_graph) const
	{
		int64_t ns = 0;

		for (int round = 0; round < 2; round++) // the first pays for any change of state
			ns = time_ns([&] {
				if (as_graph)
					CHECK(cudaGraphLaunch(graph, stream));
				else
					submit();
				CHECK(cudaStreamSynchronize(stream));
			});
		begin_case("%s %s blocks=%u", state, as_graph ? "graph" : "eager", blocks);
		report("ns_per_kernel", 1.0 * ns / KERNELS);
	}

	void measure(const char *state) const
	{
		measure(state, false);
		measure(state, true);
	}

	void report_duration_error() const
	{
		std::vector<stamp> stamps = rule.read();
		std::vector<double> ruler_ns;

		for (int i = 0; i < KERNELS; i++)
			ruler_ns.push_back(stamps[i].end_ns - stamps[i].start_ns);
		CHECK_CUPTI(cuptiActivityFlushAll(0));
		std::lock_guard<std::mutex> guard(traced_lock);

		report("records_per_kernel", traced_ns.size() / (2.0 * KERNELS));
		if (!traced_ns.empty())
			report("traced_minus_ruler_ns",
			       quantile(traced_ns, 0.5) - quantile(ruler_ns, 0.5));
		traced_ns.clear();
	}
};

static void cost(const ruler &rule, const std::string &level, int repeats)
{
	if (level != "off")
		attach(level == "graphs" ? CUPTI_ACTIVITY_KIND_GRAPH_TRACE
					 : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
	for (const workload &work : {workload{rule, 2000, 1}, workload{rule, 20000, 10000}})
		for (int i = 0; i < 2 * repeats; i++) {
			work.measure(level.c_str(), i % 2);
			if (level == "kernels")
				work.report_duration_error();
		}
}

static void lingering(const ruler &rule, int repeats)
{
	const CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
	workload work{rule, 2000, 1};
	CUpti_SubscriberHandle subscriber;
	auto enter = [&](const char *state, auto change) {
		begin_case("%s", state);
		report("switch_ns", time_ns(change));
		work.measure(state);
	};

	for (int i = 0; i < 10; i++)
		work.measure("never-attached");
	for (int i = 0; i < repeats; i++) {
		enter("on", [&] { subscriber = attach(kind); });
		enter("disabled", [&] {
			CHECK_CUPTI(cuptiActivityDisable(kind));
			CHECK_CUPTI(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
		});
		enter("unsubscribed", [&] { CHECK_CUPTI(cuptiUnsubscribe(subscriber)); });
		enter("finalized", [&] { CHECK_CUPTI(cuptiFinalize()); });
	}
}

int main(int argc, char **argv)
{
	std::string level = argc == 3 && atoi(argv[2]) > 0 ? argv[1] : "";

	if (level == "lingering")
		lingering(ruler(), atoi(argv[2]));
	else if (level == "off" || level == "graphs" || level == "kernels")
		cost(ruler(), level, atoi(argv[2]));
	else
		errx(2, "usage: tracing-cost off|graphs|kernels|lingering REPEATS");
	return 0;
}
