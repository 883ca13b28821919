/* For programs that play the scene that their first argument names. */
#pragma once

#include <err.h>
#include <string.h>

#define CHECK(call) scene_check(call, #call)

struct scene {
	const char *name;
	void (*play)(void);
};

static inline void scene_check(int status, const char *call)
{
	if (status != 0)
		errx(1, "%s gave %d", call, status);
}

/* `scenes` ends with one that has no name. */
static inline void scene_play(const struct scene *scenes, const char *name)
{
	while (name && scenes->name && strcmp(scenes->name, name) != 0)
		scenes++;
	if (!name || !scenes->name)
		errx(2, "no such scene");
	scenes->play();
}
