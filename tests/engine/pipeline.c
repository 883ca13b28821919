/* Uploads, processes and downloads video frames, two at a time on three streams. */
#include "programs.h"

#define WIDTH 1920
#define HEIGHT 1080
#define RAW_BYTES ((size_t)WIDTH * HEIGHT * 2)
#define IMAGE_BYTES ((size_t)WIDTH * HEIGHT * 3)

struct frame {
	uint32_t *captured, *shown;
	void *raw, *colour, *sharp, *mapped;
	struct gpu_event *uploaded, *processed, *downloaded;
};

static void frame_init(struct frame *frame, struct worker *worker)
{
	frame->captured = worker_alloc_pinned(worker, RAW_BYTES);
	frame->shown = worker_alloc_pinned(worker, IMAGE_BYTES);
	frame->raw = worker_alloc_device(worker, RAW_BYTES);
	frame->colour = worker_alloc_scratch(worker, IMAGE_BYTES);
	frame->sharp = worker_alloc_scratch(worker, IMAGE_BYTES);
	frame->mapped = worker_alloc_scratch(worker, IMAGE_BYTES);
	frame->uploaded = worker_create_event(worker);
	frame->processed = worker_create_event(worker);
	frame->downloaded = worker_create_event(worker);
}

static void filter(struct worker *worker, enum kernel kernel, void *out, const void *in,
		   size_t bytes)
{
	struct kernel_call call = {
		.kernel = kernel,
		.grid = {blocks_for(WIDTH, 16), blocks_for(HEIGHT, 16), 1},
		.activation_bytes = (kernel == KERNEL_CONVOLVE ? 25 : 1) * IMAGE_BYTES,
		.out = out,
		.in = in,
		.data = {in, bytes},
	};

	worker_launch(worker, call);
}

static void frame_submit(struct frame *frame, struct worker *worker, struct gpu_stream *up,
			 struct gpu_stream *down)
{
	worker_copy(worker, frame->raw, frame->captured, RAW_BYTES, GPU_UPLOAD, up);
	gpu_event_record(frame->uploaded, up);
	gpu_stream_wait(worker->stream, frame->uploaded);
	filter(worker, KERNEL_DEBAYER, frame->colour, frame->raw, RAW_BYTES);
	filter(worker, KERNEL_CONVOLVE, frame->sharp, frame->colour, IMAGE_BYTES);
	filter(worker, KERNEL_TONE_MAP, frame->mapped, frame->sharp, IMAGE_BYTES);
	gpu_event_record(frame->processed, worker->stream);
	gpu_stream_wait(down, frame->processed);
	worker_copy(worker, frame->shown, frame->mapped, IMAGE_BYTES, GPU_READ_BACK, down);
	gpu_event_record(frame->downloaded, down);
}

void pipeline_run(struct worker *worker)
{
	struct gpu_stream *up = worker_create_stream(worker), *down = worker_create_stream(worker);
	size_t count = worker->options->generate;
	struct frame frames[2];

	worker->stream = worker_create_stream(worker);
	frame_init(&frames[0], worker);
	frame_init(&frames[1], worker);
	for (size_t i = 0; i < count + 2; i++) {
		struct frame *frame = &frames[i % 2];

		if (i >= 2) {
			gpu_event_sync(frame->downloaded);
			worker_note_result(worker, frame->shown[0]);
		}
		if (i < count) {
			host_data_fill(frame->captured, RAW_BYTES, i);
			frame_submit(frame, worker, up, down);
		}
	}
}
