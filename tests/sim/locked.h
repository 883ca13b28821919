/* TSan cannot see GLib's locks. */
#pragma once

#include <pthread.h>

static inline void locked_release(pthread_mutex_t **held)
{
	pthread_mutex_unlock(*held);
}

/* Holds the mutex until the end of the block. */
#define LOCKED(mutex)                                                                              \
	__attribute__((cleanup(locked_release))) pthread_mutex_t *held = (mutex);                  \
	pthread_mutex_lock(held)
