#include "recorder/arguments.h"

#include <string.h>

#include "blas/tensor-map.h"
#include "recorder/memory.h"

/* A launch with more words than this takes the slow scan. */
static uint32_t quick_words = RING_MAX_POINTERS;

void arguments_expect_tensor_maps(void)
{
	shared_store(quick_words, TENSOR_MAP_WORDS - 1);
}

static bool expects_tensor_maps(void)
{
	return shared_load(quick_words) < TENSOR_MAP_WORDS;
}

static const char *extra_buffer(void *const *extra, uintptr_t end, uint32_t *bytes)
{
	const char *buffer = NULL;
	const size_t *size = NULL;

	for (; extra[0] && (uintptr_t)extra[0] != end; extra += 2) {
		if ((uintptr_t)extra[0] == EXTRA_BUFFER_POINTER)
			buffer = extra[1];
		else if ((uintptr_t)extra[0] == EXTRA_BUFFER_SIZE)
			size = extra[1];
		else
			break;
	}
	if (!buffer || !size || *size > MOST_PARAMETER_BYTES)
		return NULL;
	*bytes = *size;
	return buffer;
}

struct arguments arguments_locate_packed(struct kernel *kernel, void *const *extra, uintptr_t end)
{
	uint32_t bytes = 0;
	const char *buffer = extra_buffer(extra, end, &bytes);
	uint32_t count = kernel ? kernel->word_count : 0;

	if (!buffer || !kernel || kernel->opaque)
		return (struct arguments){
			.buffer = buffer, .word_count = bytes / 8, .opaque = !buffer};
	while (count && kernel->word[count - 1].packed_offset + 8u > bytes)
		count--;
	return (struct arguments){.places = kernel->word, .buffer = buffer, .word_count = count};
}

static uint64_t word_read(const void *parameter, size_t offset)
{
	uint64_t word;

	memcpy(&word, (const char *)parameter + offset, sizeof(word));
	return word;
}

/* The first word of a tensor map stands for the tensor's address. */
static uint64_t word_or_map(const void *parameter, size_t offset, bool may_be_map)
{
	uint64_t address = may_be_map && expects_tensor_maps()
				   ? tensor_map_address((const char *)parameter + offset)
				   : 0;

	return address ? address : word_read(parameter, offset);
}

/* A map is aligned in its parameter. The parameters start at no aligned address of the device, so
 * in a packed buffer it may lie anywhere. */
static bool place_may_start_map(const struct kernel_word *place)
{
	return place->offset % TENSOR_MAP_ALIGNMENT == 0 &&
	       place[TENSOR_MAP_WORDS - 1].parameter == place->parameter;
}

uint32_t arguments_scan_buffer(const struct kernel_word *places, uint32_t count, const char *buffer,
			       uint64_t *pointers)
{
	uint32_t found = 0;
	uint32_t hint;

	for (size_t i = 0; i < count && found < RING_MAX_POINTERS; i++) {
		size_t offset = places ? places[i].packed_offset : 8 * i;
		bool may_be_map = i + TENSOR_MAP_WORDS <= count &&
				  (!places || place_may_start_map(&places[i]));
		uint64_t word = word_or_map(buffer, offset, may_be_map);

		if (memory_is_on_device(word, &hint))
			pointers[found++] = word;
	}
	return found;
}

static NOINLINE uint32_t scan_by_search(struct kernel_word *places, uint32_t count,
					void *const *list, uint64_t *pointers)
{
	uint32_t found = 0;

	for (size_t i = 0; i < count && found < RING_MAX_POINTERS; i++) {
		bool may_be_map = i + TENSOR_MAP_WORDS <= count && place_may_start_map(&places[i]);
		uint64_t word =
			word_or_map(list[places[i].parameter], places[i].offset, may_be_map);

		if (memory_is_on_device(word, &places[i].hint))
			pointers[found++] = word;
	}
	return found;
}

/* A word mostly points into the allocation that it did the last time. */
uint32_t arguments_scan_list(struct kernel_word *places, uint32_t count, void *const *list,
			     uint64_t *pointers)
{
	uint32_t version = shared_load(device_memory.version);
	const struct allocation_list *live = shared_load(device_memory.list);
	uint64_t lowest = shared_load(device_memory.lowest);
	uint64_t span = shared_load(device_memory.span);
	uint64_t *next = pointers;

	if (unlikely(!live || count > shared_load(quick_words) || version % 2))
		return scan_by_search(places, count, list, pointers);

	size_t mask = live->capacity - 1;

	for (const struct kernel_word *place = places; place < places + count; place++) {
		uint64_t word = word_read(list[place->parameter], place->offset);

		if (word - lowest >= span)
			continue;

		const struct allocation *last = &live->item[shared_load(place->hint) & mask];

		if (unlikely(word - shared_load(last->address) >= shared_load(last->bytes)))
			return scan_by_search(places, count, list, pointers);
		*next++ = word;
	}
	if (unlikely(version != shared_load(device_memory.version)))
		return scan_by_search(places, count, list, pointers);
	return next - pointers;
}
