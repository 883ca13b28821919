/* Conjugate gradients on the legacy stream. Like a decode loop it reads the same uploaded data in
 * every round and ends the round with a small read-back, but it is no LLM. */
#include "programs.h"

#define UNKNOWNS ((size_t)1 << 19)
#define ENTRIES_PER_ROW 7
#define VECTOR_BYTES (UNKNOWNS * sizeof(double))

static struct range upload(struct worker *worker, size_t bytes)
{
	void *host = worker_alloc_heap(worker, bytes);
	void *device = worker_alloc_device(worker, bytes);

	host_data_fill(host, bytes, bytes);
	worker_copy(worker, device, host, bytes, GPU_UPLOAD, NULL);
	return (struct range){device, bytes};
}

static struct kernel_call on_vector(enum kernel kernel, void *out, const void *in,
				    const void *vector)
{
	return (struct kernel_call){
		.kernel = kernel,
		.grid = {blocks_for(UNKNOWNS, KERNEL_BLOCK_SIZE), 1, 1},
		.activation_bytes = VECTOR_BYTES,
		.out = out,
		.in = in,
		.data = {vector, VECTOR_BYTES},
	};
}

void solver_run(struct worker *worker)
{
	struct range values = upload(worker, UNKNOWNS * ENTRIES_PER_ROW * sizeof(double));
	struct range columns = upload(worker, UNKNOWNS * ENTRIES_PER_ROW * sizeof(uint32_t));
	void *residual = (void *)upload(worker, VECTOR_BYTES).start;
	void *solution = worker_alloc_scratch(worker, VECTOR_BYTES);
	void *direction = worker_alloc_device(worker, VECTOR_BYTES);
	void *product = worker_alloc_scratch(worker, VECTOR_BYTES);
	void *step_size = worker_alloc_scratch(worker, sizeof(double));
	void *norm = worker_alloc_scratch(worker, sizeof(double));
	struct kernel_call spmv = on_vector(KERNEL_SPMV, product, direction, NULL);

	spmv.data = values;
	spmv.fused.data = columns;
	worker_copy(worker, direction, residual, VECTOR_BYTES, GPU_ON_DEVICE, NULL);
	for (size_t round = 0; round < worker->options->generate; round++) {
		uint32_t words[2] = {0};

		worker_launch(worker, spmv);
		worker_launch(worker, on_vector(KERNEL_DOT, step_size, direction, product));
		worker_launch(worker, on_vector(KERNEL_AXPY, solution, step_size, direction));
		worker_launch(worker, on_vector(KERNEL_AXPY, residual, step_size, product));
		worker_launch(worker, on_vector(KERNEL_DOT, norm, residual, residual));
		worker_copy(worker, words, norm, sizeof(words), GPU_READ_BACK, NULL);
		worker_note_result(worker, words[0]);
		worker_launch(worker, on_vector(KERNEL_AXPY, direction, norm, residual));
	}
	worker_copy(worker, worker_alloc_heap(worker, VECTOR_BYTES), solution, VECTOR_BYTES,
		    GPU_READ_BACK, NULL);
}
