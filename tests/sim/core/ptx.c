/* Kernel names and parameter layouts, from the `.entry` declarations of PTX text. */

#include <zstd.h>

#include "core.h"

#define SPACE " \t\r\n"
#define DIRECTIVE "// sim: ns_param="
#define FAT_MAGIC "\x50\xed\x55\xba"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
#define TEXT_MAX_BYTES (1 << 30)
/* ptxas aligns a parameter in the constant bank, where those for sm_89 start here. */
#define BANK_OFFSET 0x160

struct entry *entry_new(const char *name, size_t length)
{
	struct entry *entry = g_rc_box_new0(struct entry);

	entry->name = g_strndup(name, length);
	entry->ns_parameter = -1;
	return entry;
}

static void entry_clear(void *data)
{
	struct entry *entry = data;

	g_free(entry->name);
	g_clear_pointer(&entry->parameters, g_array_unref);
}

void entry_release(void *entry)
{
	g_rc_box_release_full(entry, entry_clear);
}

/* Reads one declaration, such as `.param .align 8 .b8 name[32]`. An `.align` after `.ptr` describes
 * what the pointer points to. */
static bool parameter_read(struct entry *entry, const char *at, const char *end)
{
	size_t element = 0, alignment = 0, count = 1;
	bool is_pointer = false;

	for (; at < end; at++) {
		if (*at == '[')
			count = strtoul(at + 1, NULL, 0);
		else if (*at != '.')
			continue;
		else if (strncmp(at, ".ptr", 4) == 0)
			is_pointer = true;
		else if (strncmp(at, ".align", 6) == 0 && !is_pointer)
			alignment = strtoul(at + 6, NULL, 0);
		else if (strchr("bsuf", at[1]) && g_ascii_isdigit(at[2]))
			element = strtoul(at + 2, NULL, 10) / 8;
	}
	if (!element || !count)
		return false;

	size_t free_from = BANK_OFFSET + entry->parameter_bytes;

	alignment = MAX(alignment, element);
	struct parameter parameter = {
		.offset = (free_from + alignment - 1) / alignment * alignment - BANK_OFFSET,
		.size = element * count,
	};
	g_array_append_val(entry->parameters, parameter);
	entry->parameter_bytes = parameter.offset + parameter.size;
	return true;
}

static bool parameters_read(struct entry *entry, const char *at)
{
	entry->parameters = g_array_new(false, false, sizeof(struct parameter));
	at += strspn(at, SPACE);
	if (*at != '(' || at[1 + strspn(at + 1, SPACE)] == ')')
		return true;
	while (*at != ')') {
		const char *end = strpbrk(at + 1, ",)");

		if (!end || !parameter_read(entry, at + 1, end))
			return false;
		at = end;
	}
	return true;
}

static const char *line_start(const char *text, const char *at)
{
	const char *newline = memrchr(text, '\n', at - text);

	return newline ? newline + 1 : text;
}

/* Looks at the line before `line`. */
static bool directive_read(struct entry *entry, const char *text, const char *line)
{
	if (line == text)
		return true;

	const char *before = line_start(text, line - 1);
	before += strspn(before, " \t");
	if (strncmp(before, DIRECTIVE, strlen(DIRECTIVE)) != 0)
		return true;

	unsigned long index = strtoul(before + strlen(DIRECTIVE), NULL, 10);
	entry->ns_parameter = index;
	return index < entry->parameters->len &&
	       g_array_index(entry->parameters, struct parameter, index).size == sizeof(uint64_t);
}

/* Lengths are explicit because a sanitizer's strstr measures the whole text at each call. */
static bool text_read(GHashTable *entries, const char *text)
{
	const char *end = text + strlen(text);

	for (const char *at = text; (at = memmem(at, end - at, ".entry", 6));) {
		const char *line = line_start(text, at);
		bool is_comment = memmem(line, at - line, "//", 2);

		at += 6;
		if (is_comment || !g_ascii_isspace(*at))
			continue;
		at += strspn(at, SPACE);

		size_t length = strcspn(at, SPACE "({");
		struct entry *entry = entry_new(at, length);
		g_hash_table_replace(entries, entry->name, entry);
		if (!parameters_read(entry, at + length) || !directive_read(entry, text, line))
			return false;
	}
	return true;
}

static bool is_ptx(const char *text)
{
	return strstr(text, ".version") && g_utf8_validate(text, -1, NULL);
}

static char *frame_read_ptx(const char *frame, size_t available)
{
	size_t packed = ZSTD_findFrameCompressedSize(frame, available);
	unsigned long long bytes = ZSTD_getFrameContentSize(frame, available);

	if (ZSTD_isError(packed) || bytes > TEXT_MAX_BYTES)
		return NULL;

	g_autofree char *text = g_malloc0(bytes + 1);
	if (ZSTD_isError(ZSTD_decompress(text, bytes, frame, packed)) || !is_ptx(text))
		return NULL;
	return g_steal_pointer(&text);
}

/* Of the container only the length is used. Inside it, the first PTX that is a standard zstd frame
 * or plain text is taken. */
static char *fat_binary_find_ptx(const char *image)
{
	uint64_t bytes;

	memcpy(&bytes, image + 8, sizeof bytes);
	const char *start = image + 16, *end = start + bytes;
	for (const char *at = start; (at = memmem(at, end - at, ZSTD_MAGIC, 4)); at++) {
		char *text = frame_read_ptx(at, end - at);

		if (text)
			return text;
	}

	const char *plain = memmem(start, bytes, "\n.version", 9);
	g_autofree char *text = plain ? g_strndup(plain, end - plain) : NULL;
	return text && is_ptx(text) ? g_steal_pointer(&text) : NULL;
}

GHashTable *ptx_read_image(const void *image, bool *is_text)
{
	g_autoptr(GHashTable) entries =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_release);

	*is_text = strncmp(image, FAT_MAGIC, 4) != 0;
	if (*is_text && !is_ptx(image))
		return NULL;

	g_autofree char *found = *is_text ? NULL : fat_binary_find_ptx(image);
	const char *text = *is_text ? image : found;
	return !text || text_read(entries, text) ? g_steal_pointer(&entries) : NULL;
}
