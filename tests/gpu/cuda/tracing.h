// CUPTI's activity records, handed one by one to the program's on_activity.
#pragma once

#include <atomic>
#include <cstdlib>

#include <cupti.h>

static void on_activity(const CUpti_Activity *record);

static std::atomic<size_t> dropped_records;

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *bytes, size_t *most_records)
{
	*bytes = 8 << 20;
	*buffer = (uint8_t *)malloc(*bytes);
	*most_records = 0;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t,
				 size_t filled_bytes)
{
	CUpti_Activity *record = nullptr;
	size_t dropped = 0;

	while (cuptiActivityGetNextRecord(buffer, filled_bytes, &record) == CUPTI_SUCCESS)
		on_activity(record);
	cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
	dropped_records += dropped;
	free(buffer);
}

static const char *describe(CUptiResult status)
{
	const char *text = "unknown error";

	cuptiGetResultString(status, &text);
	return text;
}
