/* log_fold() of reader.h. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "log/drain.h"
#include "log/failure.h"
#include "log/scan.h"

/* The fold goes on where the ring says that the log ends, and a damaged one may say terabytes. */
#define MOST_MISSING_BYTES (64 << 20)

/* Returns 0 or an errno. It checkpoints as the writer does, so it may be killed too. */
static int ring_fold(struct ring_file *file, const char *log_path, const char *ring_path)
{
	int failure = 0;

	if (!file->checkpoints[atomic_load(&file->checkpoint_count) % 2].closed) {
		struct drain *drain = drain_new(file, log_path, NULL, NULL);

		failure = drain ? drain_collect(drain, UINT64_MAX) : errno;
		if (drain && !failure)
			failure = drain_end(drain, END_FOLDED, 0);
		drain_free(drain);
	}
	if (!failure && unlink(ring_path) != 0 && errno != ENOENT)
		failure = errno;
	return failure;
}

bool log_fold(const char *path, char *error, size_t error_size)
{
	char ring_path[PATH_MAX];
	struct log_damage damage = {0};
	struct scan scan;

	if (!scan_open(&scan, path, &damage, error, error_size))
		return false;

	struct ring_file *file = scan_find_ring(&scan, true, ring_path);
	int failure = file || errno == ENOENT ? 0 : errno;

	if (file && ring_file_adopt(file)) {
		struct ring_key progress = ring_file_progress(file);

		if (progress.part == scan.opening.header.part)
			failure = progress.log_bytes > scan.end + MOST_MISSING_BYTES
					  ? EFBIG
					  : ring_fold(file, scan.path, ring_path);
		pthread_mutex_unlock(&file->owner);
	}
	if (file)
		ring_file_unmap(file);
	scan_close(&scan);
	return !failure ||
	       failure_report(error, error_size, "cannot fold its ring in: %s", strerror(failure));
}
