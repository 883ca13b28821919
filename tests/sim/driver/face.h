/* How the driver's entry points are defined: each is one expression, evaluated under the lock. */
#pragma once

#include "core/core.h"

#define CALL(name, parameters, expression)                                                         \
	CUresult name parameters                                                                   \
	{                                                                                          \
		__attribute__((cleanup(core_leave))) CUresult entered = core_enter(#name);         \
		return entered ? entered : (expression);                                           \
	}

#define FLAVOUR(name, default_stream, parameters, expression)                                      \
	CALL(name, parameters, ({                                                                  \
		     CUstream stream_zero __attribute__((unused)) = default_stream;                \
		     expression;                                                                   \
	     }))

/* Defines both flavours. In the expression, ON(stream) is the stream that the caller meant. */
#define TWIN(name, twin, parameters, expression)                                                   \
	FLAVOUR(name, CU_STREAM_LEGACY, parameters, expression)                                    \
	FLAVOUR(name##twin, CU_STREAM_PER_THREAD, parameters, expression)
#define ON(stream) ((stream) ? (stream) : stream_zero)

#define UNUSED __attribute__((unused))

CUresult copy_from_3d(struct copy *copy, const CUDA_MEMCPY3D *from);
