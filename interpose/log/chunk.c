#include "log/chunk.h"

#include <string.h>

#define ZSTD_LEVEL 3
/* A smaller part does not repay the tables of a block of its own. */
#define OWN_BLOCK_BYTES 200
#define FRAME_HAS_CHECKSUM 0x04

/* 32-bit FNV-1a. */
static uint32_t chunk_header_check(const struct chunk_header *header)
{
	const uint8_t *bytes = (const uint8_t *)header;
	uint32_t hash = 2166136261u;

	for (size_t i = 0; i < offsetof(struct chunk_header, check); i++)
		hash = (hash ^ bytes[i]) * 16777619u;
	return hash;
}

bool chunk_header_is_valid(const struct chunk_header *header)
{
	return memcmp(header->sync, CHUNK_SYNC, sizeof(header->sync)) == 0 &&
	       header->check == chunk_header_check(header) &&
	       header->payload_bytes <= CHUNK_MAX_BYTES;
}

static void frame_begin(ZSTD_CCtx *zstd, size_t content_bytes)
{
	ZSTD_CCtx_reset(zstd, ZSTD_reset_session_only);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
	/* Short matches in timing noise cost more than the literals that they replace. */
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, 7);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, 18);
	ZSTD_CCtx_setPledgedSrcSize(zstd, content_bytes);
}

static void frame_put(struct buffer *out, ZSTD_CCtx *zstd, const struct buffer *part,
		      ZSTD_EndDirective directive)
{
	ZSTD_inBuffer input = {part->data, part->size, 0};

	out->failed |= part->failed;
	while (!out->failed && buffer_reserve(out, ZSTD_CStreamOutSize())) {
		ZSTD_outBuffer output = {out->data, out->capacity, out->size};
		size_t unflushed = ZSTD_compressStream2(zstd, &output, &input, directive);

		out->size = output.pos;
		out->failed = ZSTD_isError(unflushed);
		if (input.pos == input.size && (directive == ZSTD_e_continue || unflushed == 0))
			return;
	}
}

static ZSTD_EndDirective part_directive(const struct buffer *parts, size_t i, size_t count)
{
	if (i + 1 == count)
		return ZSTD_e_end;
	if (parts[i].size >= OWN_BLOCK_BYTES || parts[i + 1].size >= OWN_BLOCK_BYTES)
		return ZSTD_e_flush;
	return ZSTD_e_continue;
}

void chunk_header_seal(struct chunk_header *header, size_t payload_bytes)
{
	memcpy(header->sync, CHUNK_SYNC, sizeof(header->sync));
	header->payload_bytes = payload_bytes;
	header->check = chunk_header_check(header);
}

void chunk_pack_empty(struct buffer *out, enum chunk_kind kind)
{
	struct chunk_header header = {.kind = kind};

	chunk_header_seal(&header, 0);
	buffer_put(out, &header, sizeof(header));
}

void chunk_pack(struct buffer *out, ZSTD_CCtx *zstd, struct chunk_header header,
		const struct buffer *parts, size_t part_count)
{
	size_t start = out->size;
	size_t content_bytes = 0;

	for (size_t i = 0; i < part_count; i++)
		content_bytes += parts[i].size;
	buffer_put(out, &header, sizeof(header));
	frame_begin(zstd, content_bytes);
	for (size_t i = 0; i < part_count; i++)
		frame_put(out, zstd, &parts[i], part_directive(parts, i, part_count));
	if (out->failed)
		return;

	chunk_header_seal(&header, out->size - start - sizeof(header));
	memcpy(out->data + start, &header, sizeof(header));
}

bool chunk_unpack(struct buffer *content, ZSTD_DCtx *zstd, const struct buffer *payload)
{
	uint32_t magic;

	if (payload->size <= sizeof(magic))
		return false;
	/* Naming the magic keeps zstd's decoders of its own old formats out of reach. */
	memcpy(&magic, payload->data, sizeof(magic));
	if (magic != ZSTD_MAGICNUMBER || !(payload->data[sizeof(magic)] & FRAME_HAS_CHECKSUM) ||
	    ZSTD_findFrameCompressedSize(payload->data, payload->size) != payload->size)
		return false;

	unsigned long long bytes = ZSTD_getFrameContentSize(payload->data, payload->size);

	buffer_clear(content);
	if (bytes > CHUNK_MAX_BYTES || !buffer_reserve(content, bytes + CHUNK_SLACK_BYTES) ||
	    ZSTD_decompressDCtx(zstd, content->data, bytes, payload->data, payload->size) != bytes)
		return false;
	memset(content->data + bytes, 0, CHUNK_SLACK_BYTES);
	content->size = bytes;
	return true;
}

static void string_put(struct buffer *out, const char *string, size_t size)
{
	size_t length = strnlen(string, size - 1);

	buffer_put_varint(out, length);
	buffer_put(out, string, length);
}

static void string_get(struct cursor *in, char *string, size_t size)
{
	struct cursor text = cursor_take(in, cursor_get_varint(in));
	size_t length = text.end - text.at;

	if (length >= size)
		length = size - 1;
	memcpy(string, text.at, length);
	string[length] = '\0';
}

void chunk_pack_opening(struct buffer *out, const struct log_opening *opening)
{
	const struct log_header *header = &opening->header;
	struct log_signature signature = {.major = LOG_MAJOR, .minor = LOG_MINOR};
	struct buffer content = {0};
	ZSTD_CCtx *zstd = ZSTD_createCCtx();

	memcpy(signature.magic, LOG_MAGIC, sizeof(signature.magic));
	buffer_put(out, &signature, sizeof(signature));
	buffer_put_varint(&content, opening->id);
	buffer_put_varint(&content, header->pid);
	buffer_put_varint(&content, header->realtime_ns);
	buffer_put_varint(&content, header->monotonic_ns);
	string_put(&content, header->host, sizeof(header->host));
	string_put(&content, header->run, sizeof(header->run));
	string_put(&content, header->program, sizeof(header->program));
	buffer_put_varint(&content, header->rank);
	buffer_put_varint(&content, header->rank_count);
	buffer_put_varint(&content, header->part);
	buffer_put_varint(&content, opening->first_record);
	buffer_put_varint(&content, header->delayed);
	if (zstd)
		chunk_pack(out, zstd, (struct chunk_header){.kind = CHUNK_PROCESS}, &content, 1);
	else
		out->failed = true;
	ZSTD_freeCCtx(zstd);
	buffer_release(&content);
}

bool chunk_parse_process(const struct buffer *content, struct log_opening *opening)
{
	struct cursor in = {content->data, content->data + content->size, false};
	struct log_header parsed = {.version = opening->header.version};
	uint64_t parsed_id = cursor_get_varint(&in);

	parsed.pid = cursor_get_varint(&in);
	parsed.realtime_ns = cursor_get_varint(&in);
	parsed.monotonic_ns = cursor_get_varint(&in);
	string_get(&in, parsed.host, sizeof(parsed.host));
	string_get(&in, parsed.run, sizeof(parsed.run));
	string_get(&in, parsed.program, sizeof(parsed.program));
	if (in.failed)
		return false;
	/* Version 1.0 ends here, and a cursor gives 0 past its end. */
	parsed.rank = cursor_get_varint(&in);
	parsed.rank_count = cursor_get_varint(&in);
	parsed.part = cursor_get_varint(&in);
	*opening = (struct log_opening){parsed, parsed_id, cursor_get_varint(&in)};
	opening->header.delayed = cursor_get_varint(&in);
	return true;
}
