#include "ranges/ranges.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "gputap/settings.h"
#include "recorder/thread.h"

#define NAME_SLOTS 2048
#define NAME_WAYS 8
#define MOST_DEPTH 64

/* A thread's ranges. It has ids of its own for names, and uses them again, so that names which
 * never repeat take no more room than others, here or in a reader. One is never freed: the next
 * thread takes it over. */
struct nest {
	struct nest *next;
	bool taken;
	uint32_t first_id;
	uint32_t generation; /* of the session in whose log `names` are defined */
	uint32_t depth;	     /* may exceed MOST_DEPTH; the ranges beyond it are not recorded */
	uint32_t evictions;
	const void *names[NAME_SLOTS]; /* by their hashes */
	struct open_range {
		const void *domain;
		uint32_t generation; /* of the session in whose log it is open, or 0 */
		char name[RANGE_NAME_BYTES];
	} open[MOST_DEPTH];
};

static struct nest *nests;
static __thread struct nest *own_nest;
static pthread_key_t exit_key;
static bool has_exit_key;

bool ranges_are_wanted(void)
{
	static int choice; /* from 1 */

	if (!shared_load(choice))
		shared_store(choice, 1 + setting_choice("GPUTAP_RANGES", SETTING_RANGES));
	return shared_load(choice) == 1;
}

static void nest_release(void *data)
{
	struct nest *nest = data;

	if (thread_self)
		ranges_suspend(thread_self);
	own_nest = NULL;
	shared_store(nest->taken, false);
}

static void exit_key_create(void)
{
	has_exit_key = pthread_key_create(&exit_key, nest_release) == 0;
}

static struct nest *nest_take(void)
{
	static uint32_t count;
	struct nest *nest = shared_load(nests);

	while (nest && shared_swap(nest->taken, true))
		nest = nest->next;
	if (nest || !(nest = calloc(1, sizeof(*nest))))
		return nest;
	nest->taken = true;
	nest->first_id = 1 + NAME_SLOTS * (shared_add(count, 1) - 1);
	nest->next = shared_load(nests);
	while (!shared_replace(nests, &nest->next, nest))
		;
	return nest;
}

/* NULL if no range is to be recorded. */
static struct nest *nest_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (likely(own_nest))
		return own_nest;

	int kept_errno = errno;

	pthread_once(&once, exit_key_create);
	if (has_exit_key && ranges_are_wanted() && (own_nest = nest_take())) {
		own_nest->depth = 0;
		pthread_setspecific(exit_key, own_nest);
	}
	errno = kept_errno;
	return own_nest;
}

/* NULL while there is no log, and inside a GPU library, whose own ranges tell nothing. */
static struct thread *thread_recording(void)
{
	struct thread *thread =
		shared_load(session.ring) && !shared_load(session.stopped) ? thread_get() : NULL;

	return thread && thread->depth == DEPTH_PROGRAM ? thread : NULL;
}

/* The slot that has the name, or else the one to give it. Names that take turns must not keep
 * pushing each other out. */
static uint32_t nest_slot(struct nest *nest, const void *key)
{
	uint32_t first = table_hash((uintptr_t)key) / (UINT32_MAX / NAME_SLOTS + 1);

	for (uint32_t way = 0; way < NAME_WAYS; way++) {
		uint32_t slot = (first + way) % NAME_SLOTS;

		if (!nest->names[slot] || nest->names[slot] == key)
			return slot;
	}
	return (first + nest->evictions++ % NAME_WAYS) % NAME_SLOTS;
}

/* 0 if the ring was full. */
static uint32_t nest_name(struct nest *nest, struct thread *thread, const char *name)
{
	const void *key = table_key(NULL, name, strlen(name));

	if (nest->generation != session.generation)
		memset(nest->names, 0, sizeof(nest->names));
	nest->generation = session.generation;

	uint32_t slot = nest_slot(nest, key);

	if (nest->names[slot] != key &&
	    !thread_put(thread, (struct record){.type = RECORD_RANGE_NAME,
						RECORD_FIELDS_ARE(nest->first_id + slot),
						.text = name}))
		return 0;
	nest->names[slot] = key;
	return nest->first_id + slot;
}

static bool begin_put(struct nest *nest, struct thread *thread, uint64_t id, const char *name)
{
	uint32_t name_id = thread ? nest_name(nest, thread, name) : 0;

	return name_id && thread_put(thread, (struct record){.type = RECORD_RANGE_BEGIN,
							     .end_ns = ticks_now(),
							     .serial = id,
							     RECORD_FIELDS_ARE(name_id)});
}

static void end_put(struct thread *thread, uint64_t id)
{
	if (thread)
		thread_put(thread, (struct record){.type = RECORD_RANGE_END,
						   .end_ns = ticks_now(),
						   .serial = id});
}

static uint32_t nest_depth(const struct nest *nest)
{
	return nest->depth < MOST_DEPTH ? nest->depth : MOST_DEPTH;
}

static void nest_begin_from(struct nest *nest, struct thread *thread, uint32_t first)
{
	for (struct open_range *at = nest->open + first; at < nest->open + nest_depth(nest); at++)
		at->generation = begin_put(nest, thread, 0, at->name) ? session.generation : 0;
}

static void nest_end_from(struct nest *nest, struct thread *thread, uint32_t first)
{
	for (uint32_t i = nest_depth(nest); i-- > first;) {
		if (nest->open[i].generation == session.generation)
			end_put(thread, 0);
		nest->open[i].generation = 0;
	}
}

static const char *name_copy(char to[RANGE_NAME_BYTES], const char *name)
{
	size_t length = name ? strnlen(name, RANGE_NAME_BYTES - 1) : 0;

	memcpy(to, name ? name : "", length);
	to[length] = '\0';
	return to;
}

void range_push(const void *domain, const char *name)
{
	struct nest *nest = nest_get();
	struct thread *thread = nest ? thread_recording() : NULL;

	if (thread && nest->depth >= MOST_DEPTH)
		session_complain("ranges that are nested more than %d deep are left out",
				 MOST_DEPTH);
	if (!nest || nest->depth++ >= MOST_DEPTH)
		return;
	nest->open[nest->depth - 1].domain = domain;
	name_copy(nest->open[nest->depth - 1].name, name);
	nest_begin_from(nest, thread, nest->depth - 1);
}

/* A log's ranges all nest, so those of other domains that lie inside it end, and begin again. */
void range_pop(const void *domain)
{
	struct nest *nest = own_nest;
	struct thread *thread = thread_self;

	if (!nest || nest->depth > MOST_DEPTH) {
		if (nest)
			nest->depth--;
		return;
	}

	uint32_t at = nest->depth;

	while (at && nest->open[at - 1].domain != domain)
		at--;
	if (!at--)
		return;
	nest_end_from(nest, thread, at);
	memmove(&nest->open[at], &nest->open[at + 1], (--nest->depth - at) * sizeof(*nest->open));
	nest_begin_from(nest, thread, at);
}

void range_start(uint64_t id, const char *name)
{
	struct nest *nest = nest_get();
	char cut[RANGE_NAME_BYTES];

	if (nest)
		begin_put(nest, thread_recording(), id, name_copy(cut, name));
}

void range_stop(uint64_t id)
{
	if (id && nest_get())
		end_put(thread_recording(), id);
}

void range_mark(const char *name)
{
	range_push(&nests, name);
	range_pop(&nests);
}

void ranges_resume(struct thread *thread)
{
	if (own_nest)
		nest_begin_from(own_nest, thread, 0);
}

void ranges_suspend(struct thread *thread)
{
	if (own_nest)
		nest_end_from(own_nest, thread, 0);
}
