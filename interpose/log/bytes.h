/* A growing buffer and a bounded cursor. Both remember a failure, so callers check once, last. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "logs and rings are little-endian");

struct buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed;
};

struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

/* Makes room for `bytes` more, without changing the size. */
bool buffer_reserve(struct buffer *buffer, size_t bytes);
void buffer_put(struct buffer *buffer, const void *data, size_t bytes);
void buffer_put_varint(struct buffer *buffer, uint64_t number);
void buffer_clear(struct buffer *buffer);
void buffer_release(struct buffer *buffer);

static inline void buffer_put_byte(struct buffer *buffer, uint8_t byte)
{
	if (buffer->size < buffer->capacity || buffer_reserve(buffer, 1))
		buffer->data[buffer->size++] = byte;
}

/* The next `bytes` as a cursor of their own; an empty, failed one if there are fewer. */
struct cursor cursor_take(struct cursor *cursor, uint64_t bytes);

static inline uint8_t cursor_get_byte(struct cursor *cursor)
{
	if (__builtin_expect(cursor->at < cursor->end, 1))
		return *cursor->at++;
	cursor->failed = true;
	return 0;
}

static inline uint64_t cursor_get_varint(struct cursor *cursor)
{
	uint64_t number = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_get_byte(cursor);

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	cursor->failed = true;
	return 0;
}

static inline uint64_t zigzag_fold(uint64_t number)
{
	return (number << 1) ^ -(number >> 63);
}

static inline uint64_t zigzag_unfold(uint64_t number)
{
	return (number >> 1) ^ -(number & 1);
}
