/* Pairs the beginnings and ends of one process's ranges, for an exporter. */
#pragma once

#include "export/names.h"

struct range_pairs;

/* Only ranges that reach into the span are told. */
struct range_pairs *range_pairs_new(struct names *names, struct export_span span);
/* Takes any record. */
void range_pairs_add(struct range_pairs *pairs, const struct record *record);
/* Ends what is still open at that time, and frees them. */
void range_pairs_finish(struct range_pairs *pairs, int64_t end_ns);
