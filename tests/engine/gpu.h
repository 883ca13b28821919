/* What the sample engine asks of a vendor's API. A call that fails ends the program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct gpu_event;
struct gpu_function;
struct gpu_graph; /* executable */
struct gpu_module;
struct gpu_stream; /* non-blocking; NULL is the legacy stream */

/* Numbered as the runtimes do. */
enum gpu_direction { GPU_UPLOAD = 1, GPU_READ_BACK = 2, GPU_ON_DEVICE = 3 };

struct gpu_dim {
	unsigned x, y, z;
};

extern const char gpu_api[];

int gpu_count_devices(void);

/* The calls below act on the device that the calling thread has opened. */
void gpu_open(int device);
void gpu_close(int device);

struct gpu_module *gpu_module_load(const char *ptx);
struct gpu_function *gpu_module_find(struct gpu_module *module, const char *name);
void gpu_module_unload(struct gpu_module *module);
void gpu_launch(struct gpu_function *function, struct gpu_dim grid, unsigned block_size,
		void **arguments, struct gpu_stream *stream);

void *gpu_alloc(size_t bytes);
void gpu_free(void *memory);
void *gpu_alloc_pinned(size_t bytes);
void gpu_free_pinned(void *memory);
void gpu_zero(void *memory, size_t bytes, struct gpu_stream *stream);
/* Uses the blocking form of the call on the legacy stream. */
void gpu_copy(void *to, const void *from, size_t bytes, enum gpu_direction direction,
	      struct gpu_stream *stream);

struct gpu_stream *gpu_stream_create(void);
void gpu_stream_wait(struct gpu_stream *stream, struct gpu_event *event);
void gpu_stream_sync(struct gpu_stream *stream);
void gpu_stream_destroy(struct gpu_stream *stream);

struct gpu_event *gpu_event_create(bool is_timed);
void gpu_event_record(struct gpu_event *event, struct gpu_stream *stream);
void gpu_event_sync(struct gpu_event *event);
void gpu_event_destroy(struct gpu_event *event);

/* Unless it is thread-local, a capture forbids unsafe calls in every thread. */
void gpu_capture_begin(struct gpu_stream *stream, bool is_thread_local);
struct gpu_graph *gpu_capture_end(struct gpu_stream *stream);
void gpu_graph_launch(struct gpu_graph *graph, struct gpu_stream *stream);
void gpu_graph_destroy(struct gpu_graph *graph);
