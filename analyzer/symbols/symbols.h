/* Names the frames of a process's call stacks, from ELF files on this machine that are provably the
 * ones that ran. It never uses the network. Files are opened only when a stack is asked for. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "gputap/record.h"

/* Its strings last as long as the symbols do. */
struct frame {
	const char *module;   /* the base name of its ELF file; "?" for generated code */
	uint64_t offset;      /* the return address, as that file numbers it */
	const char *function; /* demangled; NULL if it is not known */
	const char *file;     /* of the source; NULL if it is not known */
	uint32_t line;
};

/* Innermost first, from the program's own call: gputap's and the vendors' frames are left out. */
struct site {
	size_t frame_count; /* at least 1 */
	struct frame frame[];
};

struct symbols;

/* For one process. $GPUTAP_SYMBOLS lists further directories to look in, separated by colons. */
struct symbols *symbols_new(void);
void symbols_free(struct symbols *symbols);

/* Takes the object and stack records, and ignores any other. */
void symbols_add(struct symbols *symbols, const struct record *record);

/* NULL if no stack has that id. */
const struct site *symbols_site(struct symbols *symbols, uint32_t id);

/* "decode_layer (model.c:41)", "decode_layer (libmodel.so+0x1a2b)" or "libmodel.so+0x1a2b". The
 * text is as the files have it, so it has to be escaped like any other name. */
char *frame_describe(const struct frame *frame);
