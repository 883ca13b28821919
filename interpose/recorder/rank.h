/* The process's place among those that a job launcher started. */
#pragma once

#include <stdint.h>

struct rank {
	uint32_t index;
	uint32_t count; /* 0 if no job launcher gave them */
};

struct rank rank_find(void);
