/* Threads that gputap starts in its host. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* pthread_create() of a thread with every signal blocked, so that it takes none of the host's. */
int own_thread_start(pthread_t *id, void *(*run)(void *), void *data);

/* Gives the calling thread an empty descriptor table of its own: in a shared one, the host could
 * close a descriptor and reuse its number between an open and a write. False before Linux 5.9. */
bool own_thread_unshare_descriptors(void);
