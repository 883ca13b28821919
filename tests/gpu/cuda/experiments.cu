// What marks cost and what they disturb. Usage: experiments NAME REPEATS
#include "lab.cuh"

#include <atomic>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <thread>

// Long enough for the host to queue a whole block of work behind it.
constexpr int64_t GATE_NS = 4000000;

static std::vector<int> shuffled(int count)
{
	static std::mt19937 random;
	std::vector<int> order(count);

	std::iota(order.begin(), order.end(), 0);
	std::shuffle(order.begin(), order.end(), random);
	return order;
}

struct mark_bench {
	static constexpr int KERNELS = 200;
	ruler rule;
	cudaStream_t stream = create_stream();
	std::vector<cudaEvent_t> timed = create_events(KERNELS);
	std::vector<cudaEvent_t> untimed = create_events(KERNELS, cudaEventDisableTiming);

	// Runs kernels, or launches of a graph, on a backed-up stream; returns the device's time.
	double run(int64_t kernel_ns, cudaGraphExec_t graph, const cudaEvent_t *marks, int every)
	{
		int64_t record_ns = 0;

		rule.launch(stream, KERNELS, GATE_NS);
		for (int i = 0; i < KERNELS; i++) {
			if (graph)
				CHECK(cudaGraphLaunch(graph, stream));
			else
				rule.launch(stream, i, kernel_ns);
			if (marks && i % every == 0)
				record_ns +=
					time_ns([&] { CHECK(cudaEventRecord(marks[i], stream)); });
		}
		rule.launch(stream, KERNELS + 1, 0);
		std::vector<stamp> stamps = rule.read();

		if (marks)
			report("host_ns_per_mark", 1.0 * record_ns * every / KERNELS);
		if (marks == timed.data() && every == 1 && !graph)
			for (int i = 1; i < KERNELS; i += 10)
				report_bias(timed[i - 1], timed[i], stamps[i]);
		return stamps[KERNELS + 1].start_ns - stamps[KERNELS].end_ns;
	}

	void report_bias(cudaEvent_t before, cudaEvent_t after, stamp kernel)
	{
		report("pair_bias_ns",
		       elapsed_ns(before, after) - (kernel.end_ns - kernel.start_ns));
	}

	void compare(int64_t kernel_ns, cudaGraphExec_t graph)
	{
		const int spacings[] = {1, 10, 100};
		double span_ns[7];
		auto begin = [&](int variant) {
			begin_case("%s kernel_us=%ld marks=%s every=%d", graph ? "graph" : "eager",
				   kernel_ns / 1000, variant < 3 ? "timed" : "untimed",
				   spacings[variant % 3]);
		};

		for (int variant : shuffled(7)) {
			const cudaEvent_t *marks[] = {timed.data(), untimed.data(), nullptr};

			begin(variant);
			span_ns[variant] =
				run(kernel_ns, graph, marks[variant / 3], spacings[variant % 3]);
		}
		for (int variant = 0; variant < 6; variant++) {
			begin(variant);
			report("device_ns_per_mark",
			       (span_ns[variant] - span_ns[6]) * spacings[variant % 3] / KERNELS);
		}
	}

	void bracket_idle(int64_t kernel_ns)
	{
		begin_case("idle kernel_us=%ld", kernel_ns / 1000);
		for (int i = 0; i < 10; i++) {
			CHECK(cudaEventRecord(timed[0], stream));
			rule.launch(stream, 0, kernel_ns);
			CHECK(cudaEventRecord(timed[1], stream));
			report_bias(timed[0], timed[1], rule.read()[0]);
		}
	}
};

static void mark_cost(int repeats)
{
	mark_bench bench;

	for (int64_t kernel_ns : {2000, 10000, 50000, 200000}) {
		cudaGraphExec_t graph = capture(
			bench.stream, [&] { bench.rule.launch(bench.stream, UNREAD, kernel_ns); });

		CHECK(cudaGraphLaunch(graph, bench.stream));
		for (int repeat = 0; repeat < repeats; repeat++) {
			bench.compare(kernel_ns, nullptr);
			bench.compare(kernel_ns, graph);
			bench.bracket_idle(kernel_ns);
		}
	}
}

static void read_marks(const std::vector<cudaEvent_t> &pair, int per_second,
		       std::atomic<bool> &stop, std::vector<double> &read_ns)
{
	if (!per_second)
		return;
	for (int64_t next = host_ns(); !stop; next += 1000000000 / per_second) {
		while (host_ns() < next)
			;
		read_ns.push_back(time_ns([&] {
			CHECK(cudaEventQuery(pair[1]));
			elapsed_ns(pair[0], pair[1]);
		}));
	}
}

static void collector(int repeats)
{
	const int rates[] = {0, 1000, 100000};
	ruler rule;
	cudaStream_t stream = create_stream();
	std::vector<cudaEvent_t> pair = create_events(2);

	for (cudaEvent_t event : pair)
		CHECK(cudaEventRecord(event, stream));
	CHECK(cudaStreamSynchronize(stream));
	for (int block : shuffled(3 * repeats)) {
		std::vector<double> launch_ns(20000), read_ns;
		std::atomic<bool> stop{false};
		std::thread reader([&] { read_marks(pair, rates[block % 3], stop, read_ns); });

		for (size_t i = 0; i < launch_ns.size(); i++) {
			launch_ns[i] = time_ns([&] { rule.launch(stream, UNREAD, 0); });
			if (i % 500 == 499) // before the queue fills and a launch blocks
				CHECK(cudaStreamSynchronize(stream));
		}
		stop = true;
		reader.join();
		begin_case("reads_per_s=%d", rates[block % 3]);
		report("launch_mean_ns",
		       std::accumulate(launch_ns.begin(), launch_ns.end(), 0.0) / launch_ns.size());
		report("launch_p99_ns", quantile(launch_ns, 0.99));
		if (!read_ns.empty())
			report("read_p50_ns", quantile(read_ns, 0.5));
	}
}

// Pairs of streams: one uploads; the other computes, waits for the upload and computes again.
struct overlap_bench {
	static constexpr int MOST_PAIRS = 16;
	static constexpr size_t MOST_BYTES = 128 << 20;
	enum marks { NEITHER, CONSUMER, BOTH };
	ruler rule;
	cudaStream_t gate = create_stream(), anchor = create_stream();
	cudaStream_t copier[MOST_PAIRS], consumer[MOST_PAIRS];
	std::vector<cudaEvent_t> copied = create_events(MOST_PAIRS + 1, cudaEventDisableTiming);
	std::vector<cudaEvent_t> arrived = create_events(MOST_PAIRS),
				 done = create_events(MOST_PAIRS);
	std::vector<cudaEvent_t> spare = create_events(2);
	char *host, *device;
	size_t bytes_per_ms;

	overlap_bench()
	{
		for (int i = 0; i < MOST_PAIRS; i++) {
			copier[i] = create_stream();
			consumer[i] = create_stream();
		}
		CHECK(cudaHostAlloc(&host, MOST_BYTES, 0));
		CHECK(cudaMalloc(&device, MOST_BYTES));
		for (cudaEvent_t event : spare) {
			CHECK(cudaMemcpyAsync(device, host, MOST_BYTES, cudaMemcpyHostToDevice,
					      gate));
			CHECK(cudaEventRecord(event, gate));
		}
		CHECK(cudaStreamSynchronize(gate));
		bytes_per_ms = MOST_BYTES * std::min(1.0, 1e6 / elapsed_ns(spare[0], spare[1]));
	}

	void submit_pair(int i, size_t bytes, int64_t compute_ns, int marked)
	{
		CHECK(cudaStreamWaitEvent(copier[i], copied[MOST_PAIRS]));
		CHECK(cudaMemcpyAsync(device + i * bytes, host, bytes, cudaMemcpyHostToDevice,
				      copier[i]));
		if (marked == BOTH)
			CHECK(cudaEventRecord(done[i], copier[i]));
		CHECK(cudaEventRecord(copied[i], copier[i]));
		CHECK(cudaStreamWaitEvent(consumer[i], copied[MOST_PAIRS]));
		rule.launch(consumer[i], 2 * i, compute_ns);
		if (marked != NEITHER)
			CHECK(cudaEventRecord(arrived[i], consumer[i]));
		CHECK(cudaStreamWaitEvent(consumer[i], copied[i]));
		rule.launch(consumer[i], 2 * i + 1, 10000);
	}

	void run(int pairs, int64_t compute_ns, int marked, bool is_anchored)
	{
		double span_ns = 0, ruler_wait_ns = 0, marks_wait_ns = 0;

		rule.launch(gate, UNREAD - 1, GATE_NS);
		CHECK(cudaEventRecord(copied[MOST_PAIRS], gate));
		for (int i = 0; i < pairs; i++) {
			submit_pair(i, bytes_per_ms / pairs / 256 * 256, compute_ns, marked);
			if (is_anchored && i == pairs / 2)
				CHECK(cudaEventRecord(spare[0], anchor));
		}
		std::vector<stamp> stamps = rule.read();

		for (int i = 0; i < pairs; i++) {
			span_ns =
				fmax(span_ns, stamps[2 * i + 1].end_ns - stamps[UNREAD - 1].end_ns);
			ruler_wait_ns += stamps[2 * i + 1].start_ns - stamps[2 * i].end_ns;
			if (marked == BOTH)
				marks_wait_ns += fmax(0, elapsed_ns(arrived[i], done[i]));
		}
		report("span_ns", span_ns);
		report("ruler_wait_ns", ruler_wait_ns / pairs);
		if (marked == BOTH)
			report("marks_wait_ns", marks_wait_ns / pairs);
	}
};

static void overlap(int repeats)
{
	const char *const marks[] = {"neither", "consumer", "both"};
	overlap_bench bench;

	for (int pairs : {1, 4, 16})
		for (int64_t compute_ns : {500000, 2000000})
			for (int variant : shuffled(6 * repeats)) {
				begin_case("streams=%d compute_us=%ld marks=%s anchor=%d",
					   2 * pairs, compute_ns / 1000, marks[variant % 3],
					   variant / 3 % 2);
				bench.run(pairs, compute_ns, variant % 3, variant / 3 % 2);
			}
}

// Returns the statuses of a call from another thread, and of ending the capture that it met.
static std::pair<int, int> call_beside_capture(const ruler &rule, int capture_mode, int caller_mode,
					       const std::function<cudaError_t()> &call)
{
	cudaStream_t stream = create_stream(cudaStreamDefault);
	cudaGraph_t graph = nullptr;
	cudaError_t call_status, end_status;

	CHECK(cudaStreamBeginCapture(stream, (cudaStreamCaptureMode)capture_mode));
	rule.launch(stream, UNREAD, 0);
	std::thread([&] {
		auto mode = (cudaStreamCaptureMode)caller_mode;

		CHECK(cudaThreadExchangeStreamCaptureMode(&mode));
		call_status = call();
	}).join();
	end_status = cudaStreamEndCapture(stream, &graph);
	cudaGetLastError();
	if (graph)
		CHECK(cudaGraphDestroy(graph));
	CHECK(cudaStreamDestroy(stream));
	return {call_status, end_status};
}

static void capture_safety(int)
{
	const char *const modes[] = {"global", "thread_local", "relaxed"};
	const char *ptx =
		".version 6.3\n.target sm_50\n.address_size 64\n.entry nothing()\n{ ret; }\n";
	ruler rule;
	cudaStream_t other = create_stream();
	std::vector<cudaEvent_t> events = create_events(4);
	cudaStreamCaptureStatus status;
	cudaLibrary_t library;
	void *memory;
	float ms;
	const std::map<std::string, std::function<cudaError_t()>> calls = {
		{"event_query", [&] { return cudaEventQuery(events[0]); }},
		{"event_sync", [&] { return cudaEventSynchronize(events[0]); }},
		{"elapsed_time", [&] { return cudaEventElapsedTime(&ms, events[0], events[1]); }},
		{"event_record", [&] { return cudaEventRecord(events[2], other); }},
		{"event_create", [&] { return cudaEventCreate(&events[3]); }},
		{"stream_query", [&] { return cudaStreamQuery(other); }},
		{"stream_sync", [&] { return cudaStreamSynchronize(other); }},
		{"device_sync", [&] { return cudaDeviceSynchronize(); }},
		{"legacy_record", [&] { return cudaEventRecord(events[2], nullptr); }},
		{"legacy_is_capturing", [&] { return cudaStreamIsCapturing(nullptr, &status); }},
		{"alloc", [&] { return cudaMalloc(&memory, 256); }},
		{"host_alloc", [&] { return cudaHostAlloc(&memory, 256, 0); }},
		{"module_load",
		 [&] { return cudaLibraryLoadData(&library, ptx, 0, 0, 0, 0, 0, 0); }},
	};

	CHECK(cudaEventRecord(events[0], other));
	CHECK(cudaEventRecord(events[1], other));
	for (const auto &[name, call] : calls)
		for (int pairing = 0; pairing < 9; pairing++) {
			CHECK(cudaDeviceSynchronize());
			auto statuses = call_beside_capture(rule, pairing / 3, pairing % 3, call);

			begin_case("%s capture=%s caller=%s", name.c_str(), modes[pairing / 3],
				   modes[pairing % 3]);
			report("call_status", statuses.first);
			report("end_capture_status", statuses.second);
		}
}

// Fits the host's clock to the device's, given host minus device time at each host time.
static void report_drift(const std::vector<double> &host, const std::vector<double> &offset)
{
	double host_mean = std::accumulate(host.begin(), host.end(), 0.0) / host.size();
	double offset_mean = std::accumulate(offset.begin(), offset.end(), 0.0) / host.size();
	double covariance = 0, variance = 0;
	std::vector<double> residual_ns;

	for (size_t i = 0; i < host.size(); i++) {
		covariance += (host[i] - host_mean) * (offset[i] - offset_mean);
		variance += (host[i] - host_mean) * (host[i] - host_mean);
	}
	for (size_t i = 0; i < host.size(); i++)
		residual_ns.push_back(fabs(offset[i] - offset_mean -
					   covariance / variance * (host[i] - host_mean)));
	report("drift_ppm", 1e6 * covariance / variance);
	report("residual_p50_ns", quantile(residual_ns, 0.5));
	report("residual_max_ns", quantile(residual_ns, 1));
}

// Ten anchors a second, for as many seconds as there are repeats.
static void clock_drift(int repeats)
{
	ruler rule;
	cudaStream_t stream = create_stream(), load = create_stream();
	std::vector<cudaEvent_t> anchors = create_events(10 * repeats);

	for (bool is_loaded : {false, true}) {
		std::vector<double> host, offset, width_ns;
		int64_t start_ns = host_ns();
		double device = 0;

		for (size_t i = 0; i < anchors.size(); i++) {
			int64_t before_ns, after_ns;

			for (int k = 0; is_loaded && k < 105; k++)
				rule.launch(load, UNREAD, 1000000);
			sleep_until(start_ns + (i + 1) * 100000000);
			for (int attempt = 0; attempt < 2; attempt++) { // the first wakes the path
				before_ns = host_ns();
				CHECK(cudaEventRecord(anchors[i], stream));
				while (cudaEventQuery(anchors[i]) == cudaErrorNotReady)
					;
				after_ns = host_ns();
			}
			device += i ? elapsed_ns(anchors[i - 1], anchors[i]) : 0;
			host.push_back((before_ns + after_ns) / 2 - start_ns);
			offset.push_back(host.back() - device);
			width_ns.push_back(after_ns - before_ns);
		}
		CHECK(cudaDeviceSynchronize());
		begin_case(is_loaded ? "loaded" : "idle");
		report("bracket_p50_ns", quantile(width_ns, 0.5));
		report_drift(host, offset);
	}
}

int main(int argc, char **argv)
{
	const std::map<std::string, void (*)(int)> experiments = {
		{"mark-cost", mark_cost},     {"collector", collector},
		{"overlap", overlap},	      {"capture-safety", capture_safety},
		{"clock-drift", clock_drift},
	};

	if (argc != 3 || !experiments.count(argv[1]) || atoi(argv[2]) < 1)
		errx(2, "usage: experiments NAME REPEATS");
	experiments.at(argv[1])(atoi(argv[2]));
	return 0;
}
