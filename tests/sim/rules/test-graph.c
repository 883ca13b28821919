/* Capture's rules, and graphs. */

#include "gpu.h"

#define GLOBAL CU_STREAM_CAPTURE_MODE_GLOBAL
#define LOCAL CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
#define RELAXED CU_STREAM_CAPTURE_MODE_RELAXED

static CUgraph capture_chain(const struct gpu *gpu, int kernels, int64_t hours)
{
	CUgraph graph;

	OK(cuStreamBeginCapture_v2(gpu->a, GLOBAL));
	while (kernels--)
		OK(gpu_launch(gpu, gpu->a, hours));
	OK(cuStreamEndCapture(gpu->a, &graph));
	return graph;
}

static int replay(const struct gpu *gpu, CUgraphExec exec)
{
	OK(cuGraphLaunch(exec, gpu->a));
	return gpu_drain();
}

static void begin_with_fork(const struct gpu *gpu)
{
	OK(cuStreamBeginCapture_v2(gpu->a, GLOBAL) || gpu_launch(gpu, gpu->a, 1));
	OK(cuEventRecord(gpu->event, gpu->a) || cuStreamWaitEvent(gpu->b, gpu->event, 0));
	OK(gpu_launch(gpu, gpu->a, 2) || gpu_launch(gpu, gpu->b, 2));
}

GPU_TEST(branches_run_side_by_side_and_only_when_launched)
{
	CUgraphExec exec;
	CUgraph graph;
	size_t nodes, edges;

	begin_with_fork(gpu);
	OK(cuEventRecord(gpu->event, gpu->b) || cuStreamWaitEvent(gpu->a, gpu->event, 0));
	OK(cuMemcpyDtoHAsync_v2(gpu->pinned, gpu->device, 3, gpu->a));
	OK(cuStreamEndCapture(gpu->a, &graph));
	g_assert_cmpint(gpu_drain(), ==, 0);
	OK(cuGraphGetNodes(graph, NULL, &nodes) || cuGraphGetEdges(graph, NULL, NULL, &edges));
	g_assert_true(nodes == 4 && edges == 4);

	OK(cuGraphInstantiateWithFlags(&exec, graph, 0) || cuGraphDestroy(graph));
	OK(cuMemcpyHtoD_v2(gpu->device, "ab", 3));
	g_assert_cmpint(replay(gpu, exec), ==, 3);
	g_assert_cmpstr(gpu->pinned, ==, "ab");
	g_assert_cmpint(fixture_row(0).graph, >, 0);
	g_assert_cmpint(fixture_row(0).graph, ==, fixture_row(3).graph);
	g_assert_cmpint(fixture_row(4).graph, ==, 0);
}

GPU_TEST(a_fork_must_be_joined)
{
	CUgraph graph;

	begin_with_fork(gpu);
	FAILS(cuStreamEndCapture(gpu->a, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
	g_assert_null(graph);
	OK(cuStreamSynchronize(gpu->b));
}

#define ASSERT_BREAKS(stream, mode, call, error)                                                   \
	do {                                                                                       \
		unsigned misuses = fixture_misuse_count();                                         \
		OK(cuStreamBeginCapture_v2(stream, mode));                                         \
		FAILS(call, error);                                                                \
		FAILS(gpu_launch(gpu, stream, 1), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);          \
		FAILS(cuStreamEndCapture(stream, &(CUgraph){0}),                                   \
		      CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);                                      \
		g_assert_cmpuint(fixture_misuse_count(), ==, misuses + 1);                         \
	} while (0)

GPU_TEST(conflicts_break_a_capture_of_any_mode)
{
	ASSERT_BREAKS(gpu->a, RELAXED, cuStreamQuery(gpu->a),
		      CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	ASSERT_BREAKS(gpu->a, RELAXED, cuCtxSynchronize(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	ASSERT_BREAKS(CU_STREAM_PER_THREAD, RELAXED, gpu_launch(gpu, NULL, 1),
		      CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
	OK(cuEventRecord(gpu->event, gpu->b));
	ASSERT_BREAKS(gpu->a, RELAXED, cuStreamWaitEvent(gpu->a, gpu->event, 0),
		      CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
	ASSERT_BREAKS(gpu->a, RELAXED,
		      cuEventRecord(gpu->event, gpu->a) ?: cuEventQuery(gpu->event),
		      CUDA_ERROR_CAPTURED_EVENT);
	ASSERT_BREAKS(gpu->a, LOCAL, cuMemAlloc_v2(&gpu->device, 1),
		      CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	FAILS(cuStreamBeginCapture_v2(NULL, GLOBAL), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

struct poll {
	CUevent event;
	int mode;
};

static void *poll_in_mode(void *data)
{
	struct poll *poll = data;

	OK(cuThreadExchangeStreamCaptureMode(&poll->mode));
	cuEventQuery(poll->event);
	return NULL;
}

GPU_TEST(another_thread_breaks_a_capture_only_if_both_are_global)
{
	for (int capture = GLOBAL; capture <= RELAXED; capture++) {
		for (int thread = GLOBAL; thread <= RELAXED; thread++) {
			OK(cuStreamBeginCapture_v2(gpu->a, capture));
			g_thread_join(g_thread_new(NULL, poll_in_mode,
						   &(struct poll){gpu->event, thread}));
			FAILS(cuStreamEndCapture(gpu->a, &(CUgraph){0}),
			      capture == GLOBAL && thread == GLOBAL
				      ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
				      : CUDA_SUCCESS);
		}
	}
}

GPU_TEST(an_update_needs_the_same_shape)
{
	CUgraphExecUpdateResultInfo info;
	CUgraphExec exec;

	OK(cuGraphInstantiateWithFlags(&exec, capture_chain(gpu, 2, 1), 0));
	OK(cuGraphExecUpdate_v2(exec, capture_chain(gpu, 2, 3), &info));
	FAILS(cuGraphExecUpdate_v2(exec, capture_chain(gpu, 3, 5), &info),
	      CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
	g_assert_cmpint(info.result, ==, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
	g_assert_cmpint(replay(gpu, exec), ==, 6);
}

GPU_TEST(an_executable_is_a_copy)
{
	CUgraph graph = capture_chain(gpu, 1, 1);
	CUDA_KERNEL_NODE_PARAMS launch;
	int64_t ns = 4 * HOUR_NS;
	CUgraphNode node;
	CUgraphExec exec;

	OK(cuGraphGetNodes(graph, &node, &(size_t){1}) ||
	   cuGraphKernelNodeGetParams_v2(node, &launch));
	g_assert_true(launch.func == gpu->wait && *(int64_t *)launch.kernelParams[0] == HOUR_NS);
	OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
	launch.kernelParams = (void *[]){&ns};
	OK(cuGraphKernelNodeSetParams_v2(node, &launch));
	g_assert_cmpint(replay(gpu, exec), ==, 1);
	OK(cuGraphExecKernelNodeSetParams_v2(exec, node, &launch));
	g_assert_cmpint(replay(gpu, exec), ==, 4);
	OK(cuGraphNodeSetEnabled(exec, node, 0));
	g_assert_cmpint(replay(gpu, exec), ==, 0);
}

GPU_TEST(edges_order_children_and_cycles_are_refused)
{
	CUgraph graph, child = capture_chain(gpu, 2, 1);
	CUgraphNode nodes[2];
	CUgraphExec exec;

	OK(cuGraphCreate(&graph, 0));
	for (int i = 0; i < 2; i++)
		OK(cuGraphAddChildGraphNode(&nodes[i], graph, NULL, 0, child));
	OK(cuGraphAddDependencies(graph, &nodes[1], &nodes[0], 1));
	OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
	g_assert_cmpint(replay(gpu, exec), ==, 4);
	OK(cuGraphAddDependencies(graph, &nodes[0], &nodes[1], 1));
	FAILS(cuGraphInstantiateWithFlags(&exec, graph, 0), CUDA_ERROR_INVALID_VALUE);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	GPU_ADD(branches_run_side_by_side_and_only_when_launched);
	GPU_ADD(a_fork_must_be_joined);
	GPU_ADD(conflicts_break_a_capture_of_any_mode);
	GPU_ADD(another_thread_breaks_a_capture_only_if_both_are_global);
	GPU_ADD(an_update_needs_the_same_shape);
	GPU_ADD(an_executable_is_a_copy);
	GPU_ADD(edges_order_children_and_cycles_are_refused);
	return fixture_run();
}
