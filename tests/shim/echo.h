/* An echo library has every hooked function of one API. Each does nothing but note that it was
 * called, and with what. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct echo {
	const char *symbol;
	uint64_t digest; /* of the arguments */
	int calls;
	int errno_seen;
	int status; /* what the functions return */
};

/* They leave this in errno. */
#define ECHO_ERRNO 4242

struct echo *echo_state(void);

static inline uint64_t echo_digest(uint64_t digest, const void *argument, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		digest = digest * 1099511628211 + ((const uint8_t *)argument)[i] + 1;
	return digest;
}

#define ECHO_DIGEST_PAIR(type, name) (digest = echo_digest(digest, &name, sizeof(name)))
