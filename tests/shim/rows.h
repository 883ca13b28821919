/* Expands ROW(symbol, query, version, per_thread, kind, parameters...) for every recorded hook of
 * the API that ROWS_DRIVER, ROWS_RUNTIME or ROWS_HIP names. A row whose parameters depend on the
 * library's version goes to ROW_WIDEST, and an unrecorded one to ROW_WATCHED. */
#include "gputap/abi.h"
#include "gputap/parameters.h"

#ifndef ROW_WIDEST
#define ROW_WIDEST ROW
#endif
#ifndef ROW_WATCHED
#define ROW_WATCHED(...)
#endif

#define ROWS_ONE(symbol, base, per_thread, row, query, version, kind, description, ...)            \
	row(symbol, query, version, per_thread, kind, __VA_ARGS__)

#ifdef ROWS_DRIVER
#define HOOK(name, suffix, version, twin, ...)                                                     \
	WITH_TWIN(ROWS_ONE, name##suffix, twin, ROW, name, version, __VA_ARGS__)
#define WATCH(name, suffix, version, ...)                                                          \
	ROWS_ONE(name##suffix, , false, ROW_WATCHED, name, version, , __VA_ARGS__)
#include "gputap/hooks-cuda-driver.h"
#else
#define HOOK(symbol, twin, ...) WITH_TWIN(ROWS_ONE, symbol, twin, ROW, symbol, 0, __VA_ARGS__)
#define HOOK_WHOLE HOOK
#define HOOK_WIDEST(symbol, twin, ...)                                                             \
	WITH_TWIN(ROWS_ONE, symbol, twin, ROW_WIDEST, symbol, 0, __VA_ARGS__)
#define WATCH(symbol, twin, ...)                                                                   \
	WITH_TWIN(ROWS_ONE, symbol, twin, ROW_WATCHED, symbol, 0, , __VA_ARGS__)
#ifdef ROWS_RUNTIME
#include "gputap/hooks-cuda-runtime.h"
#else
#include "gputap/hooks-hip.h"
#endif
#endif
