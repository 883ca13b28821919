/* A table row lists a function's parameters as (type, name) pairs. These make C of the list. */
#pragma once

#define UNWRAP(...) __VA_ARGS__
#define PAIR_DECLARATION(type, name) type name
#define PAIR_NAME(type, name) name

#define PARAMETERS(...) PAIRS_EACH(PAIR_DECLARATION, void, __VA_ARGS__)
#define ARGUMENTS(...) PAIRS_EACH(PAIR_NAME, , __VA_ARGS__)

/* Applies `f` to each pair, or gives `none` if there are no pairs. */
#define PAIRS_EACH(f, none, ...)                                                                   \
	PAIRS_PICK(__VA_ARGS__ __VA_OPT__(, ) PAIRS_15, PAIRS_14, PAIRS_13, PAIRS_12, PAIRS_11,    \
		   PAIRS_10, PAIRS_9, PAIRS_8, PAIRS_7, PAIRS_6, PAIRS_5, PAIRS_4, PAIRS_3,        \
		   PAIRS_2, PAIRS_1, PAIRS_0)                                                      \
	(f, none, __VA_ARGS__)
#define PAIRS_PICK(_1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, picked, ...)  \
	picked
#define PAIRS_0(f, none, ...) none
#define PAIRS_1(f, none, pair) f pair
#define PAIRS_2(f, none, pair, ...) f pair, PAIRS_1(f, none, __VA_ARGS__)
#define PAIRS_3(f, none, pair, ...) f pair, PAIRS_2(f, none, __VA_ARGS__)
#define PAIRS_4(f, none, pair, ...) f pair, PAIRS_3(f, none, __VA_ARGS__)
#define PAIRS_5(f, none, pair, ...) f pair, PAIRS_4(f, none, __VA_ARGS__)
#define PAIRS_6(f, none, pair, ...) f pair, PAIRS_5(f, none, __VA_ARGS__)
#define PAIRS_7(f, none, pair, ...) f pair, PAIRS_6(f, none, __VA_ARGS__)
#define PAIRS_8(f, none, pair, ...) f pair, PAIRS_7(f, none, __VA_ARGS__)
#define PAIRS_9(f, none, pair, ...) f pair, PAIRS_8(f, none, __VA_ARGS__)
#define PAIRS_10(f, none, pair, ...) f pair, PAIRS_9(f, none, __VA_ARGS__)
#define PAIRS_11(f, none, pair, ...) f pair, PAIRS_10(f, none, __VA_ARGS__)
#define PAIRS_12(f, none, pair, ...) f pair, PAIRS_11(f, none, __VA_ARGS__)
#define PAIRS_13(f, none, pair, ...) f pair, PAIRS_12(f, none, __VA_ARGS__)
#define PAIRS_14(f, none, pair, ...) f pair, PAIRS_13(f, none, __VA_ARGS__)
#define PAIRS_15(f, none, pair, ...) f pair, PAIRS_14(f, none, __VA_ARGS__)

/* Runs of parameters that many functions share. Handles of every kind are `void *`. */
/* clang-format off */
#define STREAM (void *, stream)
#define EVENT (void *, event)
#define FLAGS (unsigned, flags)
#define BYTES (size_t, bytes)
#define KIND (int, kind)
#define RESULT (void **, result)
#define EXECUTABLE_NODE (void *, executable), (void *, node)
#define TO_FROM (void *, to), (const void *, from)
#define AREA (size_t, width), (size_t, height)
#define PITCHED_TO (void *, to), (size_t, to_pitch)
#define PITCHED_FROM (const void *, from), (size_t, from_pitch)
#define ARRAY_AT (void *, array), (size_t, x), (size_t, y)
#define SYMBOL_LAUNCH(shared_type) \
	(const void *, function), (struct dim3, grid), (struct dim3, block), (void **, arguments), \
	(shared_type, shared_bytes), STREAM
#define HANDLE_LAUNCH(shared_type) \
	(void *, function), (unsigned, grid_x), (unsigned, grid_y), (unsigned, grid_z), \
	(unsigned, block_x), (unsigned, block_y), (unsigned, block_z), \
	(shared_type, shared_bytes), STREAM, (void **, arguments)
#define COPY_LISTS \
	(void *, to), (void *, from), (size_t *, bytes), (size_t, count), (void *, attributes), \
	(size_t *, attribute_starts), (size_t, attribute_count)
#define CAPTURE_TO_GRAPH \
	STREAM, (void *, graph), (const void *, nodes), (const void *, edges), (size_t, count), \
	(int, mode)
#define INSTANTIATE_WITH_LOG \
	RESULT, (void *, graph), (void **, bad_node), (char *, log), (size_t, log_bytes)
/* clang-format on */

/* Expands `f(symbol, base, per_thread, ...)` for a row's symbol, and for its twin if it has one. */
#define WITH_TWIN(f, symbol, twin, ...) WITH_TWIN_EXPANDED(f, symbol, twin, __VA_ARGS__)
#define WITH_TWIN_EXPANDED(f, symbol, twin, ...)                                                   \
	f(symbol, symbol, false, __VA_ARGS__) TWIN##twin(f, symbol##twin, symbol, true, __VA_ARGS__)
#define TWINNONE(f, ...)
#define TWIN_ptds(f, ...) f(__VA_ARGS__)
#define TWIN_ptsz(f, ...) f(__VA_ARGS__)
#define TWIN_spt(f, ...) f(__VA_ARGS__)
