/* Draws the work of one process's streams. What was not timed is never drawn as an operation: only
 * the stretches in which its stream was surely busy, and on another track the bounds that it lies
 * in. */
#pragma once

#include "export/events.h"
#include "export/exporter.h"

struct stream_tracks;

struct stream_tracks *stream_tracks_new(struct events *events);
/* Draws what is still held, and frees the tracks. */
void stream_tracks_finish(struct stream_tracks *tracks);

/* The spelling of its name is a JSON string. */
void stream_tracks_add(struct stream_tracks *tracks, const struct export_work *work);
/* An arrow from a copy to the work that it held up, if both have been drawn. */
void stream_tracks_link(struct stream_tracks *tracks, const struct op *copy, const struct op *held);
