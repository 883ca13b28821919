// What the experiments share. Their ruler is a kernel that stamps its own start and end with
// %globaltimer. They print samples, one a line: case, quantity and value, separated by tabs.
#pragma once

#include <algorithm>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <vector>

#include <err.h>

#define CHECK(call)                                                                                \
	do {                                                                                       \
		cudaError_t status_ = (call);                                                      \
		if (status_ != cudaSuccess)                                                        \
			errx(1, "%s: %s", #call, cudaGetErrorString(status_));                     \
	} while (0)

constexpr int STAMPS = 1024;
constexpr int UNREAD = STAMPS - 1; // the stamp for kernels whose times do not matter

struct stamp {
	int64_t start_ns, end_ns;
};

__device__ inline int64_t device_ns()
{
	int64_t now;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
	return now;
}

__global__ void hold(stamp *out, int64_t ns)
{
	if (blockIdx.x != 0 || threadIdx.x != 0)
		return;
	int64_t start = device_ns(), now = start;

	while (now - start < ns)
		now = device_ns();
	*out = {start, now};
}

inline int64_t host_ns()
{
	timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

inline void sleep_until(int64_t ns)
{
	timespec deadline = {ns / 1000000000, ns % 1000000000};

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr);
}

template <typename Action> int64_t time_ns(Action action)
{
	int64_t start = host_ns();

	action();
	return host_ns() - start;
}

inline double quantile(std::vector<double> values, double share)
{
	std::sort(values.begin(), values.end());
	return values.at(share * (values.size() - 1));
}

inline char current_case[128];

__attribute__((format(printf, 1, 2))) inline void begin_case(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(current_case, sizeof(current_case), format, arguments);
	va_end(arguments);
}

inline void report(const char *quantity, double value)
{
	printf("%s\t%s\t%.9g\n", current_case, quantity, value);
	fflush(stdout);
}

inline cudaStream_t create_stream(unsigned flags = cudaStreamNonBlocking)
{
	cudaStream_t stream;

	CHECK(cudaStreamCreateWithFlags(&stream, flags));
	return stream;
}

inline std::vector<cudaEvent_t> create_events(size_t count, unsigned flags = cudaEventDefault)
{
	std::vector<cudaEvent_t> events(count);

	for (cudaEvent_t &event : events)
		CHECK(cudaEventCreateWithFlags(&event, flags));
	return events;
}

inline double elapsed_ns(cudaEvent_t from, cudaEvent_t to)
{
	float ms;

	CHECK(cudaEventElapsedTime(&ms, from, to));
	return ms * 1e6;
}

template <typename Action> cudaGraphExec_t capture(cudaStream_t stream, Action action)
{
	cudaGraph_t captured;
	cudaGraphExec_t graph;

	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	action();
	CHECK(cudaStreamEndCapture(stream, &captured));
	CHECK(cudaGraphInstantiateWithFlags(&graph, captured, 0));
	CHECK(cudaGraphDestroy(captured));
	return graph;
}

struct ruler {
	stamp *stamps;

	ruler()
	{
		CHECK(cudaMalloc(&stamps, STAMPS * sizeof(stamp)));
		CHECK(cudaMemset(stamps, 0, STAMPS * sizeof(stamp)));
		launch(nullptr, UNREAD, 0); // loads the kernel
		CHECK(cudaDeviceSynchronize());
	}

	void launch(cudaStream_t stream, int index, int64_t ns, unsigned blocks = 1) const
	{
		hold<<<blocks, 32, 0, stream>>>(stamps + index, ns);
	}

	std::vector<stamp> read() const
	{
		std::vector<stamp> copy(STAMPS);

		CHECK(cudaGetLastError());
		CHECK(cudaDeviceSynchronize());
		CHECK(cudaMemcpy(copy.data(), stamps, STAMPS * sizeof(stamp),
				 cudaMemcpyDeviceToHost));
		return copy;
	}
};
