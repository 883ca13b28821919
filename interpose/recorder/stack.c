#include "recorder/stack.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "hook/object.h"
#include "recorder/anonymous.h"
#include "recorder/kernel.h"
#include "recorder/unwind.h"

#define MOST_FRAMES 32
#define MOST_FRAMES_IN_HOOKS 24
#define MOST_STACKS 16384
#define MOST_OBJECTS 4096
#define RECENT_OBJECTS 32
#define OBJECT_FIELDS (OBJECT_MODIFIED_NS + 1)
#define BUILD_ID_BYTES 32

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread bool locked_for_fork;
static int64_t loaded_ns;

static struct stacks {
	struct table ids; /* of stacks and of objects, by hash */
	uint32_t stack_count;
	uint32_t object_count;
	uint32_t epoch; /* of the kernels, which rises at each dlclose() */
	size_t recent_count;
	struct recent {
		struct object object;
		uint64_t id; /* 0 for gputap itself */
	} recent[RECENT_OBJECTS];
} stacks;

__attribute__((constructor)) static void stacks_note_load(void)
{
	loaded_ns = clock_read_ns(CLOCK_REALTIME);
}

/* A file that has changed since the process started may not be the one that it loaded. */
static void file_identify(const char *path, uint64_t *field)
{
	struct stat status;

	if (stat(path, &status) == 0 && timespec_ns(status.st_ctim) < loaded_ns) {
		field[OBJECT_FILE_BYTES] = status.st_size;
		field[OBJECT_MODIFIED_NS] = timespec_ns(status.st_mtim);
	}
}

/* 0 if it could not be defined. */
static uint32_t object_define(struct thread *thread, const struct object *object)
{
	uint64_t field[OBJECT_FIELDS] = {0};
	const char *name = *object->path ? object->path : "/proc/self/exe";
	char *path = realpath(name, NULL);

	field[OBJECT_BUILD_ID_BYTES] =
		object_build_id(object, &field[OBJECT_BUILD_ID_0], BUILD_ID_BYTES);
	if (!field[OBJECT_BUILD_ID_BYTES] && *name == '/')
		file_identify(name, field);

	if (path)
		anonymous_rewrite(path);

	const char *text =
		path && session.settings.sites == SITES_PATHS ? path : basename(path ?: name);
	const void *key = table_key(table_key(NULL, field, sizeof(field)), text, strlen(text));
	uint32_t id = (uintptr_t)table_find(&stacks.ids, key);

	field[OBJECT_ID] = stacks.object_count + 1;
	if (!id && stacks.object_count < MOST_OBJECTS &&
	    thread_put(thread, (struct record){.type = RECORD_OBJECT,
					       .field = field,
					       .field_count = OBJECT_FIELDS,
					       .text = text})) {
		id = ++stacks.object_count;
		table_set(&stacks.ids, key, (void *)(uintptr_t)id);
	}
	free(path);
	return id;
}

/* NULL if the address is in no object, or that could not be defined. */
static const struct recent *object_for(struct thread *thread, uintptr_t address)
{
	struct recent found = {0};

	for (size_t i = 0; i < stacks.recent_count && i < RECENT_OBJECTS; i++)
		if (object_holds(&stacks.recent[i].object, (const void *)address))
			return &stacks.recent[i];
	if (!object_at((const void *)address, &found.object) ||
	    (!object_holds(&found.object, &stacks) &&
	     !(found.id = object_define(thread, &found.object))))
		return NULL;
	return memcpy(&stacks.recent[stacks.recent_count++ % RECENT_OBJECTS], &found,
		      sizeof(found));
}

static uint32_t stack_define(struct thread *thread, const uint64_t *frames, size_t count)
{
	const void *key = table_key(NULL, frames, count * sizeof(*frames));
	uint32_t id = (uintptr_t)table_find(&stacks.ids, key);

	if (id || stacks.stack_count == MOST_STACKS ||
	    !thread_put(thread, (struct record){.type = RECORD_STACK,
						RECORD_FIELDS_ARE(stacks.stack_count + 1),
						.pointers = frames,
						.pointer_count = count}))
		return id;
	table_set(&stacks.ids, key, (void *)(uintptr_t)++stacks.stack_count);
	return stacks.stack_count;
}

static uint32_t stack_intern(struct thread *thread)
{
	static uintptr_t addresses[MOST_FRAMES_IN_HOOKS + MOST_FRAMES];
	static uint64_t frames[MOST_FRAMES];
	size_t depth = unwind_stack(addresses, ARRAY_LENGTH(addresses));
	size_t count = 0;

	if (stacks.epoch != shared_load(kernels.epoch))
		stacks.recent_count = 0;
	stacks.epoch = shared_load(kernels.epoch);
	for (size_t i = 0; i < depth && count < MOST_FRAMES; i++) {
		const struct recent *in = object_for(thread, addresses[i] - 1);

		if (in && !in->id)
			count = 0;
		else
			frames[count++] =
				in ? in->id << FRAME_OBJECT_SHIFT | (addresses[i] - in->object.bias)
				   : 0;
	}
	return count ? stack_define(thread, frames, count) : 0;
}

uint32_t stack_take(struct thread *thread)
{
	if (pthread_mutex_trylock(&lock) != 0)
		return 0;

	uint32_t id = stack_intern(thread);

	pthread_mutex_unlock(&lock);
	return id;
}

void stacks_fork_begin(void)
{
	locked_for_fork = lock_with_patience(&lock);
}

void stacks_fork_end(void)
{
	if (locked_for_fork)
		pthread_mutex_unlock(&lock);
}

void stacks_forget(void)
{
	pthread_mutex_init(&lock, NULL);
	table_forget(&stacks.ids);
	stacks = (struct stacks){.ids = stacks.ids};
}
