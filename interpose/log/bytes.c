#include "log/bytes.h"

#include <stdlib.h>
#include <string.h>

bool buffer_reserve(struct buffer *buffer, size_t bytes)
{
	if (buffer->data && bytes <= buffer->capacity - buffer->size)
		return true;

	size_t capacity = buffer->size + bytes + buffer->size / 2 + 256;
	uint8_t *data = realloc(buffer->data, capacity);

	if (!data) {
		buffer->failed = true;
		return false;
	}
	buffer->data = data;
	buffer->capacity = capacity;
	return true;
}

void buffer_put(struct buffer *buffer, const void *data, size_t bytes)
{
	if (bytes == 0 || !buffer_reserve(buffer, bytes))
		return;
	memcpy(buffer->data + buffer->size, data, bytes);
	buffer->size += bytes;
}

void buffer_put_varint(struct buffer *buffer, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		buffer_put_byte(buffer, number | 0x80);
	buffer_put_byte(buffer, number);
}

void buffer_clear(struct buffer *buffer)
{
	buffer->size = 0;
	buffer->failed = false;
}

void buffer_release(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}

struct cursor cursor_take(struct cursor *cursor, uint64_t bytes)
{
	struct cursor part = {cursor->at, cursor->at, false};

	if (bytes > (uint64_t)(cursor->end - cursor->at))
		part.failed = cursor->failed = true;
	else
		part.end = cursor->at += bytes;
	return part;
}
