/* How much one process may have of the things that the analysis keeps. docs/limits.md lists them.
 */
#pragma once

#include "analysis/process.h"

#define LANE_LIMIT 4096
/* So many records cannot take a process far past a limit. */
#define LIMITS_PERIOD_RECORDS 1024

/* Fails if the process is past one. */
bool limits_check(const struct process *process, const char *path, GError **error);
