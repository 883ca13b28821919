/* Temporary files and folders that a signal, or the exit when memory runs out, does not leave
 * behind. There are two at most, and one thread makes them. */
#pragma once

/* The caller keeps `path` until it has made one of the other calls. */
void scratch_watch(const char *path);
/* For one that is to stay, or has got another name. */
void scratch_forget(const char *path);
/* Removes a file, or a folder of files, and forgets it. */
void scratch_remove(const char *path);
