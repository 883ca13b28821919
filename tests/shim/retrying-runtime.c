/* A runtime that finds no context at its first try, makes one, and tries again. */
#include <unistd.h>

#include "echo.h"

#define INVALID_CONTEXT 201

int cuCtxSynchronize(void);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cudaDeviceSynchronize(void);

int cudaDeviceSynchronize(void)
{
	void *context = NULL;

	echo_state()->status = INVALID_CONTEXT;
	cuCtxSynchronize();
	echo_state()->status = 0;
	cuDevicePrimaryCtxRetain(&context, 0);

	int status = cuCtxSynchronize();

	usleep(2000);
	return status;
}
