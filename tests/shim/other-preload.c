/* Another tool. It wraps a driver call, which it finds by the library's handle, and one of the C
 * library's, which it finds as the next. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

int cuCtxSynchronize(void);

int cuCtxSynchronize(void)
{
	int (*real)(void) =
		dlsym(dlopen("libecho-driver.so", RTLD_NOW | RTLD_NOLOAD), "cuCtxSynchronize");

	puts("the other tool saw it");
	return real();
}

int pthread_barrier_init(pthread_barrier_t *barrier, const pthread_barrierattr_t *attr,
			 unsigned count)
{
	__typeof__(pthread_barrier_init) *next = dlsym(RTLD_NEXT, "pthread_barrier_init");

	puts("the other tool saw a barrier");
	return next == pthread_barrier_init ? -1 : next(barrier, attr, count);
}
