/* The framing of a log: its signature, its chunks, and the chunk that describes the process. */
#pragma once

#include <zstd.h>

#include "log/bytes.h"
#include "log/reader.h"

#define LOG_MAGIC "\x89GPUTAP\n"
#define LOG_MAJOR 1
#define LOG_MINOR 1

struct log_signature {
	char magic[8];
	uint16_t major;
	uint16_t minor;
};

#define CHUNK_SYNC "\xf7GTc"
/* Of a payload, both as stored and unpacked. */
#define CHUNK_MAX_BYTES (8u << 20)

enum chunk_kind {
	CHUNK_PROCESS = 1,
	CHUNK_RECORDS = 2,
	CHUNK_RECAP = 3, /* records that restate what came before the file, and have no numbers */
	CHUNK_CONTINUED = 4, /* empty; the log goes on in its next part */
};

/* What the process chunk holds. */
struct log_opening {
	struct log_header header;
	uint64_t id;	       /* ties the log to its ring; 0 if it has none */
	uint64_t first_record; /* how many records the earlier parts hold */
};

struct __attribute__((packed)) chunk_header {
	char sync[4];
	uint32_t kind;
	uint32_t payload_bytes;
	uint32_t record_count;
	uint64_t first_record; /* how many records the chunks before this one hold */
	uint32_t check;
};

bool chunk_header_is_valid(const struct chunk_header *header);
/* Fills in the sync word, the size and the check. */
void chunk_header_seal(struct chunk_header *header, size_t payload_bytes);

/* Appends a chunk whose content is the parts in a row. Each large part gets entropy tables of its
 * own. `header` gives the kind and the record numbers. Failure shows in `out`. */
void chunk_pack(struct buffer *out, ZSTD_CCtx *zstd, struct chunk_header header,
		const struct buffer *parts, size_t part_count);

/* Readable bytes that follow unpacked content, so that bits can be loaded a word at a time. */
#define CHUNK_SLACK_BYTES 16

/* Replaces `content`. False unless the payload is one zstd frame that passes its checksum. */
bool chunk_unpack(struct buffer *content, ZSTD_DCtx *zstd, const struct buffer *payload);

/* Appends what a log starts with. */
void chunk_pack_opening(struct buffer *out, const struct log_opening *opening);

/* Appends a chunk with no payload. */
void chunk_pack_empty(struct buffer *out, enum chunk_kind kind);

/* Fills all but the version. On failure, changes nothing. */
bool chunk_parse_process(const struct buffer *content, struct log_opening *opening);
