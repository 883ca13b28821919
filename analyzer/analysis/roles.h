/* The roles that kernel names reveal, from the built-in list and the user's own. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum role { ROLE_EXPERTS, ROLE_COLLECTIVE, ROLE_COUNT };

struct roles;

/* `path` names a file that extends the built-in list, or is NULL. */
struct roles *roles_new(const char *path, GError **error);
void roles_free(struct roles *roles);

/* A bit for each role. */
unsigned roles_of(const struct roles *roles, const char *kernel_name);
