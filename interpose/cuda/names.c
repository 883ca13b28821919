/* Drivers before 12.3 cannot be asked for a kernel's name, so there it is noted when the program
 * fetches the handle. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cuda/cuda.h"
#include "recorder/table.h"

/* A name is never freed, since a launch may be reading it. */
struct name {
	struct name *replaced;
	char text[];
};

static struct table names;
/* The process that is changing the table; a child of a fork takes over from its parent. */
static pid_t writer;

static void names_lock(void)
{
	pid_t self = getpid();

	while (shared_swap(writer, self) == self)
		sched_yield();
}

const char *cuda_name_noted(const void *handle)
{
	const struct name *name = table_find(&names, handle);

	return name ? name->text : NULL;
}

void cuda_name_note(const void *handle, const char *text)
{
	const char *noted = cuda_name_noted(handle);
	int kept_errno = errno;

	if (cuda_driver_gives_names() || !text || (noted && strcmp(noted, text) == 0))
		return;

	size_t bytes = strlen(text) + 1;
	struct name *name = malloc(sizeof(*name) + bytes);

	if (name) {
		memcpy(name->text, text, bytes);
		names_lock();
		name->replaced = table_find(&names, handle);
		if (!table_set(&names, handle, name))
			free(name);
		shared_store(writer, 0);
	}
	errno = kept_errno;
}
