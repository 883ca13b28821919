#pragma once

#include <stdbool.h>

/* Where the vendors' rules differ. CUDA's are the default. */
struct vendor {
	void *extra_end;
	int warp_size;
	bool polls_ignore_capture_mode;
};
extern struct vendor vendor;
