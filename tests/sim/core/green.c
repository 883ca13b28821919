/* Green contexts. One has streams of its own, and its primary context owns all else that is made
 * in it. Its resources are not divided. */

#include "core.h"

static CUresult green_find(CUgreenCtx handle, struct context **out)
{
	*out = object_peek(handle, OBJECT_CONTEXT);
	REQUIRE_OR(*out && (*out)->primary, CUDA_ERROR_INVALID_CONTEXT);
	return (*out)->is_active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult green_create(CUgreenCtx *out, int device, unsigned flags)
{
	CUcontext primary;

	REQUIRE(out && flags == CU_GREEN_CTX_DEFAULT_STREAM);
	TRY(context_retain_primary(&primary, device));

	struct context *green = object_new(sizeof *green, OBJECT_CONTEXT, NULL, NULL);

	green->is_active = true;
	green->primary = (struct context *)primary;
	green->legacy = stream_new(green->primary, false);
	green->legacy->green = green;
	return GIVE(out, (CUgreenCtx)green);
}

CUresult green_destroy(CUgreenCtx handle)
{
	struct context *green;

	TRY(green_find(handle, &green));
	green->is_active = false;
	return context_release_primary(green->primary->device);
}

CUresult green_get_context(CUcontext *out, CUgreenCtx handle)
{
	struct context *green;

	TRY(green_find(handle, &green));
	return GIVE(out, (CUcontext)green);
}

CUresult green_create_stream(CUstream *out, CUgreenCtx handle, unsigned flags)
{
	struct context *green;

	TRY(green_find(handle, &green));
	REQUIRE(out && flags == CU_STREAM_NON_BLOCKING);

	struct stream *stream = stream_new(green->primary, false);

	stream->green = green;
	return GIVE(out, (CUstream)stream);
}

struct context *green_current(void)
{
	struct context *context = (struct context *)context_current();

	return context && context->primary ? context : NULL;
}

CUresult green_check_thread(struct context *green)
{
	if (!green->thread_id)
		green->thread_id = core_thread_id();
	return green->thread_id == core_thread_id()
		       ? CUDA_SUCCESS
		       : core_misuse(CUDA_ERROR_INVALID_CONTEXT, "green context of another thread");
}
