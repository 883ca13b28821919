/* The part of cuBLAS's ABI that the simulator implements. Nothing is computed. */
#pragma once

#include <cuda.h>

typedef enum {
	CUBLAS_STATUS_SUCCESS = 0,
	CUBLAS_STATUS_NOT_INITIALIZED = 1,
	CUBLAS_STATUS_INVALID_VALUE = 7,
	CUBLAS_STATUS_EXECUTION_FAILED = 13,
} cublasStatus_t;

typedef struct cublasContext *cublasHandle_t;

enum { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum { CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT };
enum { CUDA_R_32F = 0, CUDA_R_16F = 2, CUDA_R_16BF = 14 };
enum { CUBLAS_COMPUTE_16F = 64, CUBLAS_COMPUTE_32F = 68 };
enum { CUBLAS_GEMM_DEFAULT = -1 };

#define SIM_GEMM cublasHandle_t handle, int op_a, int op_b, int m, int n, int k

cublasStatus_t cublasCreate_v2(cublasHandle_t *);
cublasStatus_t cublasDestroy_v2(cublasHandle_t);
cublasStatus_t cublasSetStream_v2(cublasHandle_t, CUstream);
cublasStatus_t cublasGetStream_v2(cublasHandle_t, CUstream *);
cublasStatus_t cublasSetMathMode(cublasHandle_t, int);
const char *cublasGetStatusString(cublasStatus_t);
cublasStatus_t cublasSgemm_v2(SIM_GEMM, const float *alpha, const float *a, int lda, const float *b,
			      int ldb, const float *beta, float *c, int ldc);
cublasStatus_t cublasGemmEx(SIM_GEMM, const void *alpha, const void *a, int type_a, int lda,
			    const void *b, int type_b, int ldb, const void *beta, void *c,
			    int type_c, int ldc, int compute, int algorithm);
cublasStatus_t cublasGemmBatchedEx(SIM_GEMM, const void *alpha, const void *const a[], int type_a,
				   int lda, const void *const b[], int type_b, int ldb,
				   const void *beta, void *const c[], int type_c, int ldc,
				   int batches, int compute, int algorithm);
cublasStatus_t cublasGemmStridedBatchedEx(SIM_GEMM, const void *alpha, const void *a, int type_a,
					  int lda, long long stride_a, const void *b, int type_b,
					  int ldb, long long stride_b, const void *beta, void *c,
					  int type_c, int ldc, long long stride_c, int batches,
					  int compute, int algorithm);
cublasStatus_t cublasStrsmBatched(cublasHandle_t handle, int side, int fill, int op, int diagonal,
				  int m, int n, const float *alpha, const float *const a[], int lda,
				  float *const b[], int ldb, int batches);
