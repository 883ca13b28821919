/* libcublas. Like the real one it has its own link to the driver, and launches through that: one
 * kernel a call, with the operands as parameters and a block for each tile of the result. */

#include <cublas_v2.h>
#include <stdbool.h>
#include <stdlib.h>

#include "link.h"

#define TILE 64
#define THREADS 256
#define SHARED_BYTES (32 << 10)
#define UNUSED __attribute__((unused))

#define ENTRY(name)                                                                                \
	".entry " name "(.param .u64 a, .param .u64 b, .param .u64 c, .param .u32 m,"              \
	" .param .u32 n, .param .u32 k) { ret; }\n"

enum routine { GEMM, GEMM_BATCHED, GEMM_STRIDED, TRSM_BATCHED, ROUTINES };

static const char *const names[] = {
	"sim_gemm_64x64",
	"sim_gemm_batched_64x64",
	"sim_gemm_strided_64x64",
	"sim_trsm_batched_64x64",
};

static const char ptx[] = ".version 8.0\n" ENTRY("sim_gemm_64x64") ENTRY("sim_gemm_batched_64x64")
	ENTRY("sim_gemm_strided_64x64") ENTRY("sim_trsm_batched_64x64");

struct cublasContext {
	CUstream stream;
	CUlibrary library;
	CUkernel kernels[ROUTINES];
};

cublasStatus_t cublasCreate_v2(cublasHandle_t *out)
{
	if (!out)
		return CUBLAS_STATUS_INVALID_VALUE;

	struct cublasContext *handle = calloc(1, sizeof *handle);
	if (!handle || link_enter() ||
	    driver_legacy.cuLibraryLoadData(&handle->library, ptx, NULL, NULL, 0, NULL, NULL, 0)) {
		free(handle);
		return CUBLAS_STATUS_NOT_INITIALIZED;
	}
	for (int i = 0; i < ROUTINES; i++)
		driver_legacy.cuLibraryGetKernel(&handle->kernels[i], handle->library, names[i]);
	*out = handle;
	return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t handle_check(cublasHandle_t handle)
{
	return handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
	cublasStatus_t status = handle_check(handle);

	if (handle)
		driver_legacy.cuLibraryUnload(handle->library);
	free(handle);
	return status;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, CUstream stream)
{
	if (handle)
		handle->stream = stream;
	return handle_check(handle);
}

cublasStatus_t cublasGetStream_v2(cublasHandle_t handle, CUstream *stream)
{
	if (!stream)
		return CUBLAS_STATUS_INVALID_VALUE;
	if (handle)
		*stream = handle->stream;
	return handle_check(handle);
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, UNUSED int mode)
{
	return handle_check(handle);
}

const char *cublasGetStatusString(cublasStatus_t status)
{
	switch (status) {
	case CUBLAS_STATUS_SUCCESS:
		return "success";
	case CUBLAS_STATUS_NOT_INITIALIZED:
		return "not initialized";
	case CUBLAS_STATUS_INVALID_VALUE:
		return "invalid value";
	case CUBLAS_STATUS_EXECUTION_FAILED:
		return "launch failed";
	}
	return "unknown status";
}

static cublasStatus_t launch(cublasHandle_t handle, enum routine routine, const void *a,
			     const void *b, const void *c, int m, int n, int k, int batches)
{
	void *arguments[] = {&a, &b, &c, &m, &n, &k};

	if (m < 0 || n < 0 || k < 0 || batches < 0)
		return CUBLAS_STATUS_INVALID_VALUE;
	if (!handle || !m || !n || !batches)
		return handle_check(handle);
	if (link_enter() ||
	    driver_legacy.cuLaunchKernel((CUfunction)handle->kernels[routine], (m - 1) / TILE + 1,
					 (n - 1) / TILE + 1, batches, THREADS, 1, 1, SHARED_BYTES,
					 handle->stream, arguments, NULL))
		return CUBLAS_STATUS_EXECUTION_FAILED;
	return CUBLAS_STATUS_SUCCESS;
}

/* Scalars, types and strides would only matter to the arithmetic. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

cublasStatus_t cublasSgemm_v2(SIM_GEMM, const float *alpha, const float *a, int lda, const float *b,
			      int ldb, const float *beta, float *c, int ldc)
{
	return launch(handle, GEMM, a, b, c, m, n, k, 1);
}

cublasStatus_t cublasGemmEx(SIM_GEMM, const void *alpha, const void *a, int type_a, int lda,
			    const void *b, int type_b, int ldb, const void *beta, void *c,
			    int type_c, int ldc, int compute, int algorithm)
{
	return launch(handle, GEMM, a, b, c, m, n, k, 1);
}

cublasStatus_t cublasGemmBatchedEx(SIM_GEMM, const void *alpha, const void *const a[], int type_a,
				   int lda, const void *const b[], int type_b, int ldb,
				   const void *beta, void *const c[], int type_c, int ldc,
				   int batches, int compute, int algorithm)
{
	return launch(handle, GEMM_BATCHED, a, b, c, m, n, k, batches);
}

cublasStatus_t cublasGemmStridedBatchedEx(SIM_GEMM, const void *alpha, const void *a, int type_a,
					  int lda, long long stride_a, const void *b, int type_b,
					  int ldb, long long stride_b, const void *beta, void *c,
					  int type_c, int ldc, long long stride_c, int batches,
					  int compute, int algorithm)
{
	return launch(handle, GEMM_STRIDED, a, b, c, m, n, k, batches);
}

cublasStatus_t cublasStrsmBatched(cublasHandle_t handle, int side, int fill, int op, int diagonal,
				  int m, int n, const float *alpha, const float *const a[], int lda,
				  float *const b[], int ldb, int batches)
{
	return launch(handle, TRSM_BATCHED, a, b, b, m, n, side == CUBLAS_SIDE_LEFT ? m : n,
		      batches);
}
