/* The functions that an adapter calls for the recorder. A list of them is a macro that applies its
 * argument to (member, symbol, parameters...). */
#pragma once

#include "hook/hook.h"

#define LIBRARY_MEMBER(member, symbol, ...) int (*member)(__VA_ARGS__);
#define LIBRARY_LOAD(member, symbol, ...)                                                          \
	library.member = (int (*)(__VA_ARGS__))library_function(function, #symbol);

/* Calls a member of `library`, and fails if this version of the library lacks it. */
#define ASK(member, ...)                                                                           \
	(likely(library.member) ? library.member(__VA_ARGS__) : STATUS_NOT_SUPPORTED)
