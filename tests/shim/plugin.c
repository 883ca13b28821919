/* With RUNTIME_STATUS, a runtime whose calls return that; without, a plugin that uses one. */
#include <dlfcn.h>

int cudaDeviceSynchronize(void);
int cudaGetLastError(void);
int plugin_run(void);

#ifdef RUNTIME_STATUS
int cudaDeviceSynchronize(void)
{
	return RUNTIME_STATUS;
}

int cudaGetLastError(void)
{
	return RUNTIME_STATUS;
}
#else
int plugin_run(void)
{
	/* Only a lookup from this object's own scope finds its symbols. */
	if (!dlsym(RTLD_DEFAULT, "plugin_run") || !dlsym(RTLD_NEXT, "cudaGetLastError"))
		return -1;
	return 100 * cudaDeviceSynchronize() + cudaGetLastError();
}
#endif
