#include "timeline/lanes.h"

void lanes_init(struct lanes *lanes)
{
	*lanes = (struct lanes){
		.parents = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), 1),
		.streams = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		.tied_stream = NO_STREAM,
	};
	word_map_init(&lanes->threads);
	word_map_init(&lanes->contexts);
}

void lanes_clear(struct lanes *lanes)
{
	g_array_unref(lanes->parents);
	word_map_clear(&lanes->threads);
	word_map_clear(&lanes->contexts);
	g_array_unref(lanes->streams);
}

static uint32_t member_new(struct lanes *lanes)
{
	uint32_t member = lanes->parents->len;

	g_array_append_val(lanes->parents, member);
	return member;
}

static uint32_t member_root(struct lanes *lanes, uint32_t member)
{
	uint32_t *parent = (uint32_t *)lanes->parents->data;

	while (parent[member] != member)
		member = parent[member] = parent[parent[member]];
	return member;
}

/* The older root stays, so that a lane keeps its number as it grows. */
static void members_tie(struct lanes *lanes, uint32_t a, uint32_t b)
{
	a = member_root(lanes, a);
	b = member_root(lanes, b);
	if (a == b)
		return;
	g_array_index(lanes->parents, uint32_t, MAX(a, b)) = MIN(a, b);
	lanes->merges++;
	lanes->last_lane = 0;
}

static uint32_t stream_member(struct lanes *lanes, uint32_t stream)
{
	if (stream >= lanes->streams->len)
		g_array_set_size(lanes->streams, stream + 1);

	uint32_t *member = &g_array_index(lanes->streams, uint32_t, stream);

	if (!*member)
		*member = member_new(lanes);
	return *member;
}

void lanes_tie_other_launch(struct lanes *lanes, uint32_t thread, uint32_t stream,
			    struct context *context)
{
	uint32_t own = stream_member(lanes, stream);
	uint32_t other = thread ? word_map_get(&lanes->threads, thread)
				: word_map_get(&lanes->contexts, (uintptr_t)context);

	lanes->tied_thread = thread;
	lanes->tied_stream = stream;
	if (other && other != own)
		members_tie(lanes, other, own);
	else if (!other && thread)
		word_map_set(&lanes->threads, thread, own);
	word_map_set(&lanes->contexts, (uintptr_t)context, own);
}

void lanes_tie_streams(struct lanes *lanes, uint32_t a, uint32_t b)
{
	uint32_t member = stream_member(lanes, a);

	members_tie(lanes, member, stream_member(lanes, b));
}

/* A stream that only copies, and that no wait ties to another, serves whoever launches beside it.
 */
static uint32_t stream_lane(struct lanes *lanes, uint32_t stream, struct context *context)
{
	uint32_t member = 0;

	if (stream < lanes->streams->len)
		member = g_array_index(lanes->streams, uint32_t, stream);
	if (!member)
		member = word_map_get(&lanes->contexts, (uintptr_t)context);
	return member_root(lanes, member ? member : stream_member(lanes, stream));
}

uint32_t lanes_look_up(struct lanes *lanes, uint32_t thread)
{
	lanes->last_thread = thread;
	return lanes->last_lane = member_root(lanes, word_map_get(&lanes->threads, thread));
}

uint32_t lanes_find(struct lanes *lanes, uint32_t thread, uint32_t stream, struct context *context)
{
	uint32_t lane = lanes_of_thread(lanes, thread);

	return lane || stream == NO_STREAM ? lane : stream_lane(lanes, stream, context);
}
