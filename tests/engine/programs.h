/* What a worker can run. Each returns with the device idle, unless it is to be killed. */
#pragma once

#include "worker.h"

/* Returns early, wherever it is, after options->kill_after passes. */
void llm_run(struct worker *worker);
void solver_run(struct worker *worker);
void pipeline_run(struct worker *worker);
