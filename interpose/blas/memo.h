/* Remembers two numbers for a key, without a lock. Its size is fixed: it forgets when crowded. */
#pragma once

#include <stdint.h>

struct memo {
	uint64_t first, second;
};

void memo_set(uint64_t key, struct memo memo);
/* Zeros if the key is not known. */
struct memo memo_get(uint64_t key);
/* Frees the key's place. */
void memo_drop(uint64_t key);
