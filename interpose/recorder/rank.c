#include "recorder/rank.h"

#include <stdlib.h>
#include <string.h>

#include "recorder/shared.h"

static bool variable_number(const char *name, uint32_t *number)
{
	const char *text = getenv(name);
	size_t digits = text ? strspn(text, "0123456789") : 0;

	*number = digits ? strtoul(text, NULL, 10) : 0;
	return digits && digits < 10 && !text[digits];
}

/* The innermost launcher comes first: Slurm may start mpirun, and either may start torchrun. */
struct rank rank_find(void)
{
	static const char *const names[][2] = {
		{"RANK", "WORLD_SIZE"},
		{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
		{"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
		{"PMI_RANK", "PMI_SIZE"},
		{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
	};
	struct rank rank;

	/* The processes that a lone task starts are ranks of their own making. */
	for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
		if (variable_number(names[i][0], &rank.index) &&
		    variable_number(names[i][1], &rank.count) && rank.index < rank.count &&
		    rank.count > 1)
			return rank;
	return (struct rank){0};
}
