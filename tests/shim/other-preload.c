/* Another tool, which wraps a driver call and finds the real one by the library's handle. */
#include <dlfcn.h>
#include <stdio.h>

int cuCtxSynchronize(void);

int cuCtxSynchronize(void)
{
	int (*real)(void) =
		dlsym(dlopen("libecho-driver.so", RTLD_NOW | RTLD_NOLOAD), "cuCtxSynchronize");

	puts("the other tool saw it");
	return real();
}
