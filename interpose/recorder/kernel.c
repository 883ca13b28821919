#include "recorder/kernel.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_WORDS (MOST_PARAMETER_BYTES / 8)

struct kernels kernels;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table ids_by_name; /* keyed by the name's hash */
static uint32_t last_id;

/* One id to a name, however many devices have a handle for it. 0 if the ring was full. */
static uint32_t name_define(struct thread *thread, const char *name)
{
	const void *key = table_key(NULL, name, strlen(name));
	uint32_t id = (uintptr_t)table_find(&ids_by_name, key);

	if (id)
		return id;
	if (!thread_put(thread, (struct record){.type = RECORD_KERNEL_NAME,
						RECORD_FIELDS_ARE(last_id + 1),
						.text = name}))
		return 0;
	table_set(&ids_by_name, key, (void *)(uintptr_t)++last_id);
	return last_id;
}

uint32_t kernel_name_define(struct thread *thread, const char *name)
{
	uint32_t id = (uintptr_t)table_find(&ids_by_name, table_key(NULL, name, strlen(name)));

	if (id)
		return id;
	pthread_mutex_lock(&lock);
	id = name_define(thread, name);
	pthread_mutex_unlock(&lock);
	return id;
}

static bool kernel_read_layout(struct kernel *kernel, const struct kernel_facts *facts)
{
	if (!facts->handle || !facts->parameter || facts->ask_later)
		return false;
	for (size_t index = 0; index < MOST_PARAMETER_BYTES; index++) {
		size_t offset = 0;
		size_t bytes = 0;
		int status = facts->parameter(facts->handle, index, &offset, &bytes);

		if (status != 0)
			return status == STATUS_INVALID_VALUE;
		/* Whatever holds a pointer is aligned and sized as one. */
		if (offset % 8 || bytes % 8)
			continue;
		for (size_t at = 0; at < bytes; at += 8) {
			if (kernel->word_count == MOST_WORDS)
				return false;
			kernel->word[kernel->word_count++] =
				(struct kernel_word){index, at, offset + at, 0};
		}
	}
	return false;
}

static size_t kernel_bytes(size_t word_count)
{
	return sizeof(struct kernel) + word_count * sizeof(struct kernel_word);
}

static bool kernel_equal(const struct kernel *a, const struct kernel *b)
{
	if (a->id != b->id || a->opaque != b->opaque || a->word_count != b->word_count)
		return false;
	for (uint32_t i = 0; i < a->word_count; i++)
		if (a->word[i].parameter != b->word[i].parameter ||
		    a->word[i].packed_offset != b->word[i].packed_offset)
			return false;
	return true;
}

static struct kernel *kernel_publish(const struct kernel *draft, const void *function)
{
	struct kernel *old = table_find(&kernels.by_handle, function);

	if (old && kernel_equal(old, draft)) {
		shared_store(old->epoch, draft->epoch);
		return old;
	}

	struct kernel *kernel = malloc(kernel_bytes(draft->word_count));

	if (!kernel)
		return NULL;
	memcpy(kernel, draft, kernel_bytes(draft->word_count));
	kernel->replaced = old;
	if (table_set(&kernels.by_handle, function, kernel))
		return kernel;
	free(kernel);
	return NULL;
}

struct kernel *kernel_learn(struct thread *thread, const struct vendor_api *vendor,
			    const struct op *launch)
{
	struct kernel *draft = launch->launch.function ? malloc(kernel_bytes(MOST_WORDS)) : NULL;
	char placeholder[32];

	if (!draft)
		return NULL;
	*draft = (struct kernel){.epoch = shared_load(kernels.epoch)};

	int kept = vendor_error_keep(vendor);
	struct kernel_facts facts = vendor->kernel_describe(&launch->launch, launch->stream);
	const char *name = facts.name;

	draft->opaque = !kernel_read_layout(draft, &facts);
	vendor_error_restore(vendor, kept);
	if (draft->opaque)
		draft->word_count = 0;
	if (facts.ask_later)
		draft->epoch--;
	if (!name || !*name) {
		snprintf(placeholder, sizeof(placeholder), "kernel@%p", launch->launch.function);
		name = placeholder;
	}
	pthread_mutex_lock(&lock);
	draft->id = name_define(thread, name);

	struct kernel *kernel = draft->id ? kernel_publish(draft, launch->launch.function) : NULL;

	pthread_mutex_unlock(&lock);
	free(draft);
	return kernel;
}

void kernels_forget(void)
{
	pthread_mutex_init(&lock, NULL);
	table_forget(&kernels.by_handle);
	table_forget(&ids_by_name);
	last_id = 0;
}
