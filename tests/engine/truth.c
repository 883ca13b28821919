#include "truth.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

static void write_count(FILE *file, const char *name, uint64_t count)
{
	fprintf(file, ", \"%s\": %" PRIu64, name, count);
}

static void write_time(FILE *file, const char *name, int64_t ns)
{
	if (ns)
		write_count(file, name, ns);
	else
		fprintf(file, ", \"%s\": null", name);
}

static void write_work(FILE *file, const struct work *work)
{
	write_count(file, "kernels", work->kernels);
	write_count(file, "kernel_ns", work->kernel_ns);
	write_count(file, "copies", work->copies);
	write_count(file, "weight_bytes", work->weight_bytes);
	write_count(file, "streamed_bytes", work->streamed_bytes);
}

static void write_step(FILE *file, const struct step *step)
{
	fprintf(file, "\n  {\"phase\": \"%s\"", step->is_prefill ? "prefill" : "decode");
	write_count(file, "request", step->request);
	write_count(file, "tokens", step->tokens);
	write_count(file, "outputs", step->outputs);
	write_time(file, "submit_ns", step->submit_ns);
	write_time(file, "wait_ns", step->wait_ns);
	write_time(file, "result_ns", step->result_ns);
	write_work(file, &step->work);
	fputc('}', file);
}

static void write_worker(FILE *file, const struct worker *worker)
{
	fprintf(file, "\n {\"device\": %d", worker->device);
	write_count(file, "launch_calls", worker->launch_calls);
	write_count(file, "graph_launch_calls", worker->graph_launch_calls);
	write_count(file, "checksum", worker->checksum);
	write_work(file, &worker->total);
	fputs(", \"steps\": [", file);
	for (size_t i = 0; i < worker->step_count; i++) {
		fputs(i ? "," : "", file);
		write_step(file, &worker->steps[i]);
	}
	fputs("]}", file);
}

void truth_write(const struct options *options, const struct worker *workers)
{
	FILE *file;

	if (!options->truth)
		return;
	file = fopen(options->truth, "we");
	if (!file)
		err(1, "%s", options->truth);
	fprintf(file, "{\"api\": \"%s\", \"devices\": [", gpu_api);
	for (size_t i = 0; i < options->threads; i++) {
		fputs(i ? "," : "", file);
		write_worker(file, &workers[i]);
	}
	fputs("]}\n", file);
	if (ferror(file) || fclose(file) != 0)
		err(1, "%s", options->truth);
}

static void summarize_steps(const struct worker *worker)
{
	size_t prefill_tokens = 0, decode_tokens = 0;
	int64_t decode_ns = 0;

	for (const struct step *step = worker->steps; step < worker->steps + worker->step_count;
	     step++) {
		if (step->is_prefill) {
			prefill_tokens += step->tokens;
		} else {
			decode_tokens += step->tokens;
			decode_ns += step->result_ns - step[-1].result_ns;
		}
	}
	printf("%zu prompt tokens, %zu decode tokens", prefill_tokens, decode_tokens);
	if (decode_ns)
		printf(" at %.1f tokens/s", 1e9 * decode_tokens / decode_ns);
	fputs(", ", stdout);
}

void truth_summarize(const struct options *options, const struct worker *workers)
{
	for (const struct worker *worker = workers; worker < workers + options->threads; worker++) {
		printf("%s device %d: ", gpu_api, worker->device);
		if (worker->step_count)
			summarize_steps(worker);
		printf("%" PRIu64 " kernels, checksum %016" PRIx64 "\n", worker->total.kernels,
		       worker->checksum);
	}
}
