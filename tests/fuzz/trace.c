/* An input is another profiler's trace, or the files of a set of rocprofv3's. */
#include <stdio.h>

#include "fuzz.h"

void test_trace(const GPtrArray *files)
{
	static char *const names[] = {"1_kernel_trace.csv", "1_agent_info.csv",
				      "1_hip_api_trace.csv", "1_marker_api_trace.csv",
				      "1_memory_copy_trace.csv"};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (i < files->len)
			file_save(names[i], file_at(files, i));
		else
			remove(names[i]);
	run_check(files, names[0], NULL);
}
