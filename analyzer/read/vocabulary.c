#include "read/vocabulary.h"

#include <glib.h>
#include <string.h>

struct call_meaning vocabulary_call(const char *name)
{
	/* The first that is a part of the name holds. */
	static const struct {
		const char *part;
		struct call_meaning meaning;
	} known[] = {
		{"GraphLaunch", {RECORD_GRAPH_LAUNCH, 0}},
		{"GraphInstantiate", {RECORD_CALL, PURPOSE_GRAPH_INSTANTIATE}},
		{"GraphExecUpdate", {RECORD_CALL, PURPOSE_GRAPH_UPDATE}},
		{"GraphExecDestroy", {RECORD_CALL, PURPOSE_GRAPH_DESTROY}},
		{"StreamBeginCapture", {RECORD_CALL, PURPOSE_CAPTURE_BEGIN}},
		{"Graph", {RECORD_CALL, PURPOSE_OTHER}},
		{"LaunchKernel", {RECORD_LAUNCH, 0}},
		{"LaunchCooperativeKernel", {RECORD_LAUNCH, 0}},
		{"Memcpy", {RECORD_COPY, 0}},
		{"Memset", {RECORD_MEMSET, 0}},
		{"StreamSynchronize", {RECORD_SYNC, SCOPE_STREAM}},
		{"StreamQuery", {RECORD_SYNC, SCOPE_STREAM}},
		{"EventSynchronize", {RECORD_SYNC, SCOPE_EVENT}},
		{"EventQuery", {RECORD_SYNC, SCOPE_EVENT}},
		{"Synchronize", {RECORD_SYNC, SCOPE_CONTEXT}},
		{"EventRecord", {RECORD_EVENT_RECORD, 0}},
		{"StreamWaitEvent", {RECORD_EVENT_WAIT, 0}},
		{"StreamEndCapture", {RECORD_CALL, PURPOSE_CAPTURE_END}},
		{"StreamCreate", {RECORD_CALL, PURPOSE_STREAM_CREATE}},
		{"StreamDestroy", {RECORD_CALL, PURPOSE_STREAM_DESTROY}},
		{"FreeHost", {RECORD_FREE, MEMORY_PINNED}},
		{"HostFree", {RECORD_FREE, MEMORY_PINNED}},
		{"Free", {RECORD_FREE, MEMORY_ON_DEVICE}},
		{"llocHost", {RECORD_ALLOC, MEMORY_PINNED}},
		{"HostAlloc", {RECORD_ALLOC, MEMORY_PINNED}},
		{"HostMalloc", {RECORD_ALLOC, MEMORY_PINNED}},
		{"llocManaged", {RECORD_ALLOC, MEMORY_MANAGED}},
		{"Malloc", {RECORD_ALLOC, MEMORY_ON_DEVICE}},
		{"MemAlloc", {RECORD_ALLOC, MEMORY_ON_DEVICE}},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
		if (strstr(name, known[i].part))
			return known[i].meaning;
	return (struct call_meaning){RECORD_CALL, PURPOSE_OTHER};
}

static bool starts_function(const char *name, const char *prefix)
{
	return g_str_has_prefix(name, prefix) && g_ascii_isupper(name[strlen(prefix)]);
}

enum vendor vocabulary_vendor(const char *name)
{
	if (starts_function(name, "cuda") || starts_function(name, "cu"))
		return VENDOR_CUDA;
	return starts_function(name, "hip") ? VENDOR_HIP : 0;
}

bool vocabulary_counts_work_items(const char *name)
{
	return g_str_has_prefix(name, "hipExtModuleLaunchKernel") ||
	       g_str_has_prefix(name, "hipHccModuleLaunchKernel");
}

enum direction vocabulary_direction(const char *name)
{
	static const struct {
		enum direction direction;
		const char *spellings[6];
	} known[] = {
		{DIRECTION_UPLOAD, {"hosttodevice", "hosttoarray", "htod", "htoa"}},
		{DIRECTION_READ_BACK, {"devicetohost", "arraytohost", "dtoh", "atoh"}},
		{DIRECTION_PEER, {"peertopeer", "ptop"}},
		{DIRECTION_ON_HOST, {"hosttohost", "htoh"}},
		{DIRECTION_ON_DEVICE, {"devicetodevice", "dtod", "dtoa", "array", "ato"}},
	};
	char letters[64] = "";

	for (size_t length = 0; *name && *name != '(' && length < sizeof(letters) - 1; name++)
		if (g_ascii_isalpha(*name))
			letters[length++] = g_ascii_tolower(*name);
	for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
		for (size_t j = 0; known[i].spellings[j]; j++)
			if (strstr(letters, known[i].spellings[j]))
				return known[i].direction;
	return DIRECTION_UNKNOWN;
}

enum direction vocabulary_copy_kind(int64_t kind)
{
	static const enum direction directions[] = {DIRECTION_ON_HOST, DIRECTION_UPLOAD,
						    DIRECTION_READ_BACK, DIRECTION_ON_DEVICE};

	return kind >= 0 && kind < (int64_t)G_N_ELEMENTS(directions) ? directions[kind]
								     : DIRECTION_UNKNOWN;
}

enum record_type vocabulary_kernel_type(const char *name)
{
	static const char *const copies[] = {"CopyHostToDevice", "CopyDeviceToHost",
					     "CopyDeviceToDevice", NULL};

	if (g_strv_contains(copies, name) || g_str_has_prefix(name, "Memcpy "))
		return RECORD_COPY;
	return strcmp(name, "FillBuffer") ? RECORD_LAUNCH : RECORD_MEMSET;
}
