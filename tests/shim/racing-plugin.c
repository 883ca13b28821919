/* A plugin that reaches the driver only as it comes and goes. */
#include "racing.h"

__attribute__((constructor)) static void come(void)
{
	racing_enter("constructor");
}

__attribute__((destructor)) static void go(void)
{
	cuCtxSynchronize();
}
