/* Prints what a vendor's own runtime returns, call by call. The test builds it against that
 * vendor's headers, with USE_HIP for HIP. It needs no GPU, and is as right with one. */
#include <errno.h>
#include <stdio.h>

#if defined(USE_HIP)
#include <hip/hip_runtime_api.h>
#define API(name) hip##name
#else
#include <cuda_runtime_api.h>
#define API(name) cuda##name
#endif

#define SHOW(name, ...)                                                                            \
	do {                                                                                       \
		errno = 0;                                                                         \
		int status = API(name)(__VA_ARGS__);                                               \
		int left = errno;                                                                  \
		printf("%s %d last %d errno %d\n", #name, status, API(PeekAtLastError)(), left);   \
	} while (0)

int main(void)
{
	dim3 one = {1, 1, 1};
	API(Stream_t) stream = NULL;
	void *memory = NULL;
	char host[8] = "";
	int count;

	SHOW(GetDeviceCount, &count);
	SHOW(Malloc, &memory, sizeof(host));
	SHOW(StreamCreate, &stream);
	SHOW(GetLastError);
	SHOW(Memcpy, memory, host, sizeof(host), API(MemcpyHostToDevice));
	SHOW(MemsetAsync, memory, 0, sizeof(host), stream);
	SHOW(LaunchKernel, (const void *)main, one, one, NULL, 0, stream);
	SHOW(StreamSynchronize, stream);
	SHOW(DeviceSynchronize);
	SHOW(Free, memory);
	SHOW(DeviceReset);
	SHOW(GetLastError);
	SHOW(GetLastError);
	return 0;
}
