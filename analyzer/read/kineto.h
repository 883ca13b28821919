/* The PyTorch profiler's JSON, plain or gzipped. Only kernels, copies, memsets and API calls are
 * taken from it. */
#pragma once

#include "read/source.h"

struct source *kineto_open(const char *path);
