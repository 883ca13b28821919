/* Turns the content of a records chunk back into records. Safe on any bytes. */
#pragma once

#include "gputap/record.h"
#include "log/bytes.h"

struct decoder;

/* NULL if memory is short. */
struct decoder *decoder_new(void);
void decoder_free(struct decoder *decoder);

/* Decodes all of a chunk or, returning false, none of it. `content` is as chunk_unpack() leaves it,
 * and is not needed afterwards. */
bool decoder_load(struct decoder *decoder, const struct buffer *content, uint32_t record_count);

/* Valid until the next call; NULL at the chunk's end. */
const struct record *decoder_next(struct decoder *decoder);
