/* What a hook does around the call that it wraps.
 *
 * A driver or HIP hook: call_enter(), call_before(), the library, call_after().
 * A CUDA runtime hook: outer_enter(), the library, outer_unseen() if need be, outer_leave().
 *
 * Each of these keeps errno and the library's last error. */
#pragma once

#include "recorder/marks.h"
#include "recorder/memory.h"
#include "recorder/session.h"
#include "recorder/work.h"

struct call_name {
	const char *text;
	uint32_t id;
	uint32_t generation; /* of the session in whose log it is defined */
};

struct call {
	struct thread *thread;
	const struct vendor_api *vendor;
	const struct op *op;
	struct stream *stream;
	struct context *context;
	struct allocation freed;
	enum depth depth_outside;
	int status;
	uint32_t flags;
	uint32_t number; /* CUPTI's, if the call is FLAG_TRACED */
	uint32_t ended_stream;
	uint32_t ended_graph;
	bool sampled;
	bool harmless; /* a wait that cannot hold its stream up */
	bool unseen;   /* only its runtime hook saw it, so nothing was done before it */
};

/* 0 if the ring was full. */
uint32_t call_name_define(struct thread *thread, struct call_name *name);

static ALWAYS_INLINE void call_open(struct thread *thread, struct call_name *name,
				    enum op_kind kind)
{
	thread->name = likely(shared_load(name->generation) == session.generation)
			       ? shared_load(name->id)
			       : call_name_define(thread, name);
	thread->kind = kind;
	thread->counted = false;
	thread->begin_ticks = ticks_now();
}

/* False if the call is only to be passed through. */
static inline bool call_enter(struct call *call, const struct vendor_api *vendor,
			      struct call_name *name, enum op_kind kind)
{
	struct thread *thread = thread_get();

	if (unlikely(!thread || thread->depth == DEPTH_DRIVER))
		return false;
	*call = (struct call){.thread = thread, .vendor = vendor, .depth_outside = thread->depth};
	if (thread->depth == DEPTH_PROGRAM)
		call_open(thread, name, kind);
	thread->depth = DEPTH_DRIVER;
	return true;
}

/* `op` lives until call_after(), which returns `status`. */
void call_before(struct call *call, const struct op *op);
int call_after(struct call *call, int status);

/* NULL if the call is only to be passed through. */
static ALWAYS_INLINE struct thread *outer_enter(struct call_name *name, enum op_kind kind)
{
	struct thread *thread = thread_get();

	if (unlikely(!thread || thread->depth != DEPTH_PROGRAM))
		return NULL;
	call_open(thread, name, kind);
	thread->depth = DEPTH_RUNTIME;
	return thread;
}

/* Records a runtime call that no driver call stood for: one that has not `counted`. */
void outer_unseen(struct thread *thread, const struct vendor_api *vendor, const struct op *op,
		  int status);

static ALWAYS_INLINE void outer_leave(struct thread *thread)
{
	thread_leave(thread, DEPTH_PROGRAM);
}
