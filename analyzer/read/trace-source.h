/* Another profiler's file as a source of records. */
#pragma once

#include "read/source.h"
#include "read/trace.h"

/* The file is loaded when its first process is asked for. */
struct source *trace_source_new(const char *path, trace_loader *load);
