#include "symbols/symbols.h"

#include <inttypes.h>
#include <string.h>

#include "symbols/demangle.h"
#include "symbols/image.h"
#include "symbols/lines.h"
#include "symbols/plumbing.h"

#define FRAME_OFFSET_MASK ((UINT64_C(1) << FRAME_OBJECT_SHIFT) - 1)

struct stack {
	struct site *site; /* NULL until it is asked for */
	size_t count;
	uint64_t word[];
};

struct symbols {
	GHashTable *images; /* by id */
	GHashTable *stacks; /* by id */
	GHashTable *named;  /* a stack's word -> GArray of its frames */
	GStringChunk *texts;
};

static void stack_free(void *data)
{
	struct stack *stack = data;

	g_free(stack->site);
	g_free(stack);
}

struct symbols *symbols_new(void)
{
	struct symbols *symbols = g_new0(struct symbols, 1);

	symbols->images = g_hash_table_new_full(NULL, NULL, NULL, image_free);
	symbols->stacks = g_hash_table_new_full(NULL, NULL, NULL, stack_free);
	symbols->named = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	symbols->texts = g_string_chunk_new(4096);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	g_hash_table_unref(symbols->images);
	g_hash_table_unref(symbols->stacks);
	g_hash_table_unref(symbols->named);
	g_string_chunk_free(symbols->texts);
	g_free(symbols);
}

static struct stack *stack_new(const struct record *record)
{
	size_t bytes = record->pointer_count * sizeof(uint64_t);
	struct stack *stack = g_malloc0(sizeof(*stack) + bytes);

	stack->count = record->pointer_count;
	memcpy(stack->word, record->pointers, bytes);
	return stack;
}

/* A definition that comes again says the same, and frames point into the first. */
void symbols_add(struct symbols *symbols, const struct record *record)
{
	void *id = GSIZE_TO_POINTER(record->field[0]);

	if (record->type == RECORD_OBJECT && !g_hash_table_contains(symbols->images, id))
		g_hash_table_insert(symbols->images, id, image_new(record));
	if (record->type == RECORD_STACK && record->pointer_count &&
	    !g_hash_table_contains(symbols->stacks, id))
		g_hash_table_insert(symbols->stacks, id, stack_new(record));
}

static void cut_parameters(char *name)
{
	char *at = strrchr(name, ')');

	for (int depth = 0; at && at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth) {
			*at = '\0';
			return;
		}
	}
}

/* A template's name starts with the type that it returns. */
static const char *past_return_type(const char *name)
{
	const char *start = name;
	int depth = 0;

	for (const char *at = name; *at && !g_str_has_prefix(at, "operator"); at++) {
		depth += strchr("<({[", *at) ? 1 : strchr(">)}]", *at) ? -1 : 0;
		if (*at == ' ' && !depth && !g_str_has_prefix(at, " const:"))
			start = at + 1;
	}
	return start;
}

/* Without the suffix of a part or a clone that the compiler made, such as ".cold". */
static const char *function_plain(struct symbols *symbols, const char *symbol)
{
	g_autofree char *name = g_strndup(symbol, strcspn(symbol, ".@"));
	g_autofree char *plain = demangle(name);

	if (plain)
		cut_parameters(plain);
	return g_string_chunk_insert_const(symbols->texts, plain ? past_return_type(plain) : name);
}

static GArray *frames_new(struct symbols *symbols, uint64_t word)
{
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
	struct image *image =
		g_hash_table_lookup(symbols->images, GSIZE_TO_POINTER(word >> FRAME_OBJECT_SHIFT));
	struct frame frame = {.module = image ? image->name : "?",
			      .offset = word & FRAME_OFFSET_MASK};
	/* The instruction that a call returns to may belong to the next line or function. */
	uint64_t address = frame.offset - 1;

	if (!image)
		return g_array_append_val(frames, frame);
	image_load(image);
	frame.function = image_function(image, address);
	if (!image->dwarf || !lines_find(image->dwarf, address, frame, frames))
		g_array_append_val(frames, frame);
	for (size_t i = 0; i < frames->len; i++) {
		struct frame *at = &g_array_index(frames, struct frame, i);

		if (at->function)
			at->function = function_plain(symbols, at->function);
	}
	return frames;
}

static struct site *site_new(struct symbols *symbols, const struct stack *stack)
{
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct frame));

	for (size_t i = 0; i < stack->count; i++) {
		void *word = GSIZE_TO_POINTER(stack->word[i]);
		GArray *frames = g_hash_table_lookup(symbols->named, word);

		if (!frames) {
			frames = frames_new(symbols, stack->word[i]);
			g_hash_table_insert(symbols->named, word, frames);
		}
		g_array_append_vals(all, frames->data, frames->len);
	}
	g_array_remove_range(all, 0, plumbing_count((struct frame *)all->data, all->len));

	struct site *site = g_malloc(sizeof(*site) + all->len * sizeof(struct frame));

	site->frame_count = all->len;
	memcpy(site->frame, all->data, all->len * sizeof(struct frame));
	return site;
}

const struct site *symbols_site(struct symbols *symbols, uint32_t id)
{
	struct stack *stack = g_hash_table_lookup(symbols->stacks, GUINT_TO_POINTER(id));

	if (stack && !stack->site)
		stack->site = site_new(symbols, stack);
	return stack ? stack->site : NULL;
}

char *frame_describe(const struct frame *frame)
{
	if (!frame->function)
		return g_strdup_printf("%s+0x%" PRIx64, frame->module, frame->offset);
	if (!frame->file)
		return g_strdup_printf("%s (%s+0x%" PRIx64 ")", frame->function, frame->module,
				       frame->offset);
	return g_strdup_printf("%s (%s:%" PRIu32 ")", frame->function, basename(frame->file),
			       frame->line);
}
