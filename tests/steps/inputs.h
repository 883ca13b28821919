/* What each engine uploads and computes before a pass. */
#pragma once

#include "engines.h"

#define MOST_SEQUENCES 256

struct turn {
	const struct server *server;
	struct rig *rig;
	const struct plan *plan;
	struct batch batch;
	uint32_t unread_ids;
};

/* A kernel over the sequences' indices. */
void turn_index(const struct turn *turn, const char *name);
/* The host waits for one such kernel's yes or no. */
void turn_ask(const struct turn *turn, const char *name);
void turn_upload(const struct turn *turn, uint64_t count, uint64_t each);
void turn_feed(const struct turn *turn, const struct network *model);
