// Reads a known number of bytes from device memory, for the sensors to be held against.
// Usage: load DUTY_PERCENT PERIOD_MS. Says "ready", and runs until its input is closed.
#include "lab.cuh"

#include <poll.h>

constexpr size_t PIECE_BYTES = size_t(1) << 30;
constexpr size_t MOST_PIECES = 8;

__global__ void read_all(const uint4 *words, size_t count, unsigned *out)
{
	unsigned sum = 0;

	for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count;
	     i += gridDim.x * blockDim.x) {
		uint4 word = words[i];

		sum += word.x ^ word.y ^ word.z ^ word.w;
	}
	if (sum == 1)
		*out = sum;
}

static bool is_input_open()
{
	pollfd input = {0, POLLIN, 0};

	return poll(&input, 1, 0) == 0;
}

int main(int argc, char **argv)
{
	if (argc != 3 || atoi(argv[1]) < 1 || atoi(argv[2]) < 1)
		errx(2, "usage: load DUTY_PERCENT PERIOD_MS");
	int64_t period_ns = atoi(argv[2]) * 1000000L, busy_ns = period_ns * atoi(argv[1]) / 100;
	size_t free_bytes, total_bytes;
	std::vector<double> launch_ns;
	char *memory;

	CHECK(cudaMemGetInfo(&free_bytes, &total_bytes));
	size_t pieces = std::clamp<size_t>(free_bytes / 2 / PIECE_BYTES, 1, MOST_PIECES);

	CHECK(cudaMalloc(&memory, pieces * PIECE_BYTES));
	CHECK(cudaMemset(memory, 0x5a, pieces * PIECE_BYTES));
	auto read_piece = [&] {
		read_all<<<8192, 256>>>((uint4 *)(memory + launch_ns.size() % pieces * PIECE_BYTES),
					PIECE_BYTES / sizeof(uint4), (unsigned *)memory);
	};

	read_piece();
	CHECK(cudaDeviceSynchronize());
	puts("ready");
	fflush(stdout);

	int64_t start_ns = host_ns(), period_start_ns = start_ns;

	do {
		do {
			launch_ns.push_back(time_ns(read_piece));
			CHECK(cudaDeviceSynchronize());
		} while (host_ns() < period_start_ns + busy_ns);
		sleep_until(period_start_ns += period_ns);
	} while (is_input_open());
	CHECK(cudaGetLastError());
	report("bytes_per_s", 1e9 * launch_ns.size() * PIECE_BYTES / (host_ns() - start_ns));
	report("launch_p99_ns", quantile(launch_ns, 0.99));
	return 0;
}
