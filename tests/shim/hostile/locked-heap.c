/* An allocator that a fork's child cannot use until fork() has returned, as one whose own handler
 * runs last. It exits where the real one would hang. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
void __libc_free(void *ptr);

static __thread __attribute__((tls_model("initial-exec"))) pid_t forking_parent;

static void take_lock(void)
{
	if (forking_parent && forking_parent != getpid())
		_exit(9);
}

pid_t fork(void)
{
	pid_t (*next)(void) = (pid_t(*)(void))dlsym(RTLD_NEXT, "fork");

	forking_parent = getpid();

	pid_t child = next();

	forking_parent = 0;
	return child;
}

void *malloc(size_t size)
{
	take_lock();
	return __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	take_lock();
	return __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	take_lock();
	return __libc_realloc(ptr, size);
}

void free(void *ptr)
{
	take_lock();
	__libc_free(ptr);
}
