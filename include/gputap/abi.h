/* The numbers and layouts of CUDA and HIP that gputap needs, so that it builds without their
 * headers. test_shim_abi.py holds them against those. First what the two have in common. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	STATUS_INVALID_VALUE = 1,
	STATUS_NOT_READY = 600,
	STATUS_CONTEXT_DESTROYED = 709,
	STATUS_NOT_SUPPORTED = 801,
	STATUS_CAPTURE_INVALIDATED = 901,
	STATUS_CAPTURE_UNJOINED = 904,

	STREAM_HANDLE_PER_THREAD = 2, /* 0 is the default stream, and 1 the legacy one */
	STREAM_FLAG_NON_BLOCKING = 1,
	EVENT_FLAG_NO_TIMING = 2,
	CAPTURE_MODE_RELAXED = 2,
	LOOKUP_FLAG_PER_THREAD = 2,
	EXTRA_BUFFER_POINTER = 1,
	EXTRA_BUFFER_SIZE = 2,
	OPERAND_POINTER = 1,
};

/* Any other kind is taken to leave the direction to the addresses. */
enum copy_kind {
	KIND_HOST_TO_HOST,
	KIND_HOST_TO_DEVICE,
	KIND_DEVICE_TO_HOST,
	KIND_DEVICE_TO_DEVICE,
};

/* As CUDA numbers them. */
enum memory_type {
	MEMORY_TYPE_HOST = 1,
	MEMORY_TYPE_DEVICE,
	MEMORY_TYPE_ARRAY,
	MEMORY_TYPE_UNIFIED,
};

/* From 5.3 on, HIP agrees up to NODE_TYPE_MEM_FREE. Before that it counts from 1. */
enum node_type {
	NODE_TYPE_KERNEL,
	NODE_TYPE_MEMCPY,
	NODE_TYPE_MEMSET,
	NODE_TYPE_HOST,
	NODE_TYPE_GRAPH,
	NODE_TYPE_EMPTY,
	NODE_TYPE_WAIT_EVENT,
	NODE_TYPE_EVENT_RECORD,
	NODE_TYPE_SEMAPHORE_SIGNAL,
	NODE_TYPE_SEMAPHORE_WAIT,
	NODE_TYPE_MEM_ALLOC,
	NODE_TYPE_MEM_FREE,
	NODE_TYPE_BATCH_MEM_OP,
};

struct dim3 {
	unsigned x, y, z;
};

/* cudaPos, cudaExtent */
struct size3 {
	size_t x, y, z;
};

/* cudaPitchedPtr */
struct pitched {
	void *pointer;
	size_t pitch;
	size_t width;
	size_t height;
};

/* CUipcMemHandle */
struct ipc_handle {
	char bytes[64];
};

/* The start of cudaLaunchConfig_t */
struct symbol_config {
	struct dim3 grid;
	struct dim3 block;
	size_t shared_bytes;
	void *stream;
};

/* CUlaunchAttribute */
struct launch_attribute {
	int id;
	union {
		int number;
		uint64_t room[8];
	} value;
};

/* CUlaunchConfig */
struct handle_config {
	struct dim3 grid;
	struct dim3 block;
	unsigned shared_bytes;
	void *stream;
	const struct launch_attribute *attributes;
	unsigned attribute_count;
};

/* CUDA_LAUNCH_PARAMS */
struct device_launch {
	void *function;
	struct dim3 grid;
	struct dim3 block;
	unsigned shared_bytes;
	void *stream;
	void **arguments;
};

/* cudaMemcpy3DParms */
struct copy_3d {
	void *from_array;
	struct size3 from_position;
	struct pitched from;
	void *to_array;
	struct size3 to_position;
	struct pitched to;
	struct size3 extent;
	int kind;
};

struct end_2d {
	size_t x_bytes;
	size_t y;
	int type;
	const void *host;
	uint64_t device;
	void *array;
	size_t pitch;
};

/* CUDA_MEMCPY2D */
struct copy_2d {
	struct end_2d from;
	struct end_2d to;
	size_t width_bytes;
	size_t height;
};

struct copy_operand {
	int type;
	uint64_t pointer;
	size_t unused[3];
};

/* CUDA_MEMCPY3D_BATCH_OP */
struct batched_copy_3d {
	struct copy_operand from;
	struct copy_operand to;
	struct size3 extent;
	int access_order;
	unsigned flags;
};

/* CUDA_MEMSET_NODE_PARAMS, and hipMemsetParams from 7.0 on */
struct memset_node {
	uint64_t to;
	size_t pitch;
	unsigned value;
	unsigned element_bytes;
	size_t width;
	size_t height;
};

/* CUDA alone */

enum {
	CUDA_NEWEST_VERSION = 13000, /* that the driver's table was checked against */
	CUDA_STATUS_NOT_INITIALIZED = 3,
	CUDA_STATUS_INSUFFICIENT_DRIVER = 35,
	CUDA_EXTRA_END = 0,
	CUDA_LAUNCH_OVERLAP = 6,
	CUDA_ATTRIBUTE_PROCESSORS = 16,
	CUDA_ATTRIBUTE_PCI_BUS = 33,
	CUDA_ATTRIBUTE_PCI_DEVICE = 34,
	CUDA_ATTRIBUTE_MEMORY_CLOCK = 36,
	CUDA_ATTRIBUTE_MEMORY_BUS = 37,
	CUDA_ATTRIBUTE_PCI_DOMAIN = 50,
	CUDA_POINTER_MEMORY_TYPE = 2,
	CUDA_EDGE_DATA_BYTES = 8,
};

struct cuda_end_3d {
	size_t x_bytes;
	size_t y;
	size_t z;
	size_t level;
	int type;
	const void *host;
	uint64_t device;
	void *array;
	void *context; /* in the peer form */
	size_t pitch;
	size_t height;
};

/* CUDA_MEMCPY3D, CUDA_MEMCPY3D_PEER */
struct cuda_copy_3d {
	struct cuda_end_3d from;
	struct cuda_end_3d to;
	struct size3 extent;
};

struct cuda_peer_end {
	void *array;
	struct size3 position;
	struct pitched pitched;
	int device;
};

/* cudaMemcpy3DPeerParms */
struct cuda_peer_copy_3d {
	struct cuda_peer_end from;
	struct cuda_peer_end to;
	struct size3 extent;
};

/* CUDA_KERNEL_NODE_PARAMS; the first version ends before `kernel`. */
struct cuda_kernel_node {
	void *function;
	struct dim3 grid;
	struct dim3 block;
	unsigned shared_bytes;
	void **arguments;
	void **extra;
	void *kernel;
	void *context;
};

/* The start of CUgraphNodeParams */
struct cuda_node {
	int type;
	int reserved[3];
	union {
		struct cuda_kernel_node kernel;
		struct {
			int flags[2];
			void *context;
			struct cuda_copy_3d copy;
		} memcpy;
		struct memset_node memset;
		void *graph;
	};
};

/* HIP alone. Its version is major * 10000000 + minor * 100000 + patch. */

enum {
	HIP_5_3 = 50300000,
	HIP_6_0 = 60000000,
	HIP_7_0 = 70000000,
	HIP_STATUS_NO_DEVICE = 100,
	HIP_EXTRA_END = 3,
	HIP_EVENT_NO_SYSTEM_FENCE = 0x20000000,
	HIP_ATTRIBUTE_MEMORY_BUS = 59,
	HIP_ATTRIBUTE_MEMORY_CLOCK = 60,
	HIP_ATTRIBUTE_PROCESSORS = 63,
	HIP_6_MEMORY_TYPE_ARRAY = 10,
};

/* hipLaunchParams */
struct hip_device_launch {
	void *function;
	struct dim3 grid;
	struct dim3 block;
	void **arguments;
	size_t shared_bytes;
	void *stream;
};

/* hipKernelNodeParams */
struct hip_kernel_node {
	struct dim3 block;
	void **extra;
	void *function;
	struct dim3 grid;
	void **arguments;
	unsigned shared_bytes;
};

/* hipMemsetParams */
union hip_memset_node {
	struct memset_node since_7;
	struct {
		uint64_t to;
		unsigned element_bytes;
		size_t height;
		size_t pitch;
		unsigned value;
		size_t width;
	} before_7;
};

/* HIP_MEMCPY3D, whose numbers are unsigned before 6.0 and size_t from then on */
#define HIP_COPY_3D(number)                                                                        \
	{                                                                                          \
		struct {                                                                           \
			number x_bytes, y, z, level;                                               \
			int type;                                                                  \
			const void *host;                                                          \
			uint64_t device;                                                           \
			void *array;                                                               \
			number pitch, height;                                                      \
		} from, to;                                                                        \
		number width_bytes, height, depth;                                                 \
	}

struct hip_5_copy_3d HIP_COPY_3D(unsigned);
struct hip_6_copy_3d HIP_COPY_3D(size_t);

/* The start of hipGraphNodeParams */
struct hip_node {
	int type;
	int reserved[3];
	union {
		struct hip_kernel_node kernel;
		struct {
			int flags[4];
			struct copy_3d copy;
		} memcpy;
		union hip_memset_node memset;
		void *graph;
	};
};
