/* The functions that an adapter calls for the recorder. A list of them is a macro that applies its
 * argument to (member, symbol, parameters...). */
#pragma once

#include "hook/hook.h"

#define LIBRARY_MEMBER(member, symbol, ...) int (*member)(__VA_ARGS__);
#define LIBRARY_LOAD(member, symbol, ...) LIBRARY_FIND(library.member, symbol);
#define LIBRARY_FIND(pointer, symbol)                                                              \
	shared_store(pointer, (__typeof__(pointer))library_function(function, #symbol))

/* Calls a member of `library`, and fails if this version of the library lacks it. */
#define ASK(member, ...) CALL_IF_PRESENT(library.member, __VA_ARGS__)
