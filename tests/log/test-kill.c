/* Processes that never close their log. Each is a child; this process has one thread throughout. */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "log/ring-file.h"
#include "producer.h"

#define THREADS 3
#define QUIET_ENTRIES 1000

/* In memory that the child shares with the test. */
struct victim {
	struct scratch *scratch;
	struct ring *ring;
	pid_t pid;
	atomic_uint joined;
	atomic_bool ready;
	char log_path[PATH_MAX];
	struct producer producers[THREADS];
};

typedef void victim_func(struct victim *victim);

static struct victim *victim_start(struct scratch *scratch, victim_func *life)
{
	struct victim *victim = mmap(NULL, sizeof(*victim), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	g_assert_true(victim != MAP_FAILED);
	victim->scratch = scratch;

	pid_t pid = fork();

	g_assert_cmpint(pid, >=, 0);
	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		life(victim);
		_exit(0);
	}
	victim->pid = pid;
	for (siginfo_t ended = {0}; !victim->ready; g_usleep(200)) {
		g_assert_cmpint(ended.si_pid, ==, 0);
		waitid(P_PID, pid, &ended, WEXITED | WNOHANG | WNOWAIT);
	}
	g_free(scratch->path);
	scratch->path = g_strdup(victim->log_path);
	return victim;
}

static void victim_open(struct victim *victim)
{
	victim->ring = ring_must_open(victim->scratch);
	g_strlcpy(victim->log_path, victim->scratch->path, sizeof(victim->log_path));
}

static void child_kill(pid_t pid)
{
	g_assert_cmpint(kill(pid, SIGKILL), ==, 0);
	g_assert_cmpint(waitpid(pid, NULL, 0), ==, pid);
}

static void child_await_success(pid_t pid)
{
	int status = -1;

	g_assert_cmpint(waitpid(pid, &status, 0), ==, pid);
	g_assert_cmpint(status, ==, 0);
}

static void log_must_fold(const char *path)
{
	char error[256];

	if (!log_fold(path, error, sizeof(error)))
		g_error("%s", error);
}

/* The log must read the same before and after its ring is folded in. */
static void victim_check(struct victim *victim, bool kill_a_fold)
{
	const char *path = victim->scratch->path;
	g_autofree struct tally *before = tally_read(path);

	/* A thread may have died between a commit and counting it. */
	for (int i = 0; i < THREADS && !before->damage.closed; i++)
		g_assert_cmpuint(before->entries[i] - victim->producers[i].committed, <=, 1);
	g_assert_cmpint(before->damage.ring_read, !=, before->damage.closed);
	if (kill_a_fold) {
		pid_t pid = fork();

		g_assert_cmpint(pid, >=, 0);
		if (pid == 0) {
			log_must_fold(path);
			_exit(0);
		}
		g_usleep(g_test_rand_int_range(0, 15000));
		child_kill(pid);
	}
	log_must_fold(path);
	g_assert_cmpuint(scratch_count_files(victim->scratch), ==, 1);

	g_autofree struct tally *after = tally_read(path);

	g_assert_cmpmem(before, offsetof(struct tally, damage), after,
			offsetof(struct tally, damage));
	g_assert_cmpint(after->damage.ring_read, ==, before->damage.ring_read);
	g_assert_cmpint(after->damage.closed, ==, before->damage.closed);
	g_remove(path);
	munmap(victim, sizeof(*victim));
}

static struct producer *victim_join(struct victim *victim)
{
	uint32_t number = victim->joined++;

	producer_begin(&victim->producers[number], victim->ring, number);
	return &victim->producers[number];
}

/* Leaving blocks early makes for many small chunks, and so for many moments worth a kill. */
static void *work_for_ever(void *data)
{
	struct producer *producer = victim_join(data);

	for (;;) {
		producer_insist(producer, 0);
		if (producer->number > 0 && producer->committed % 5 == 0)
			ring_thread_end(&producer->thread);
	}
	return NULL;
}

static void live_busily(struct victim *victim)
{
	victim_open(victim);
	for (int i = 1; i < THREADS; i++)
		g_thread_new(NULL, work_for_ever, victim);
	victim->ready = true;
	work_for_ever(victim);
}

static void test_random_kills(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	for (int i = 0; i < (g_test_slow() ? 1000 : 20); i++) {
		struct victim *victim = victim_start(scratch, live_busily);

		g_usleep(g_test_rand_int_range(0, 60000));
		child_kill(victim->pid);
		victim_check(victim, i % 2);
	}
}

static void live_quietly(struct victim *victim)
{
	victim_open(victim);
	for (struct producer *producer = victim_join(victim); producer->committed < QUIET_ENTRIES;)
		producer_insist(producer, 0);
	victim->ready = true;
}

static void live_and_close(struct victim *victim)
{
	live_quietly(victim);
	ring_must_close(victim->ring);
}

static void assert_quiet_log(const struct scratch *scratch)
{
	g_autofree struct tally *tally = tally_read(scratch->path);

	g_assert_cmpuint(tally->total, ==, QUIET_ENTRIES);
}

static void test_kills_while_closing(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	for (int i = 0; i < (g_test_slow() ? 1000 : 20); i++) {
		struct victim *victim = victim_start(scratch, live_and_close);

		g_usleep(g_test_rand_int_range(0, 1500));
		child_kill(victim->pid);
		assert_quiet_log(scratch);
		victim_check(victim, false);
	}
}

static void live_and_exec(struct victim *victim)
{
	live_quietly(victim);
	execlp("true", "true", NULL);
	abort();
}

static void live_and_fork(struct victim *victim)
{
	live_quietly(victim);

	pid_t pid = fork();

	if (pid == 0) {
		struct producer producer = {0};

		ring_must_close(victim->ring);
		ring_forget(victim->ring);
		producer_begin(&producer, victim->ring, 1);
		_exit(producer_record(&producer, 0));
	}
	child_await_success(pid);
}

static void live_and_close_descriptors(struct victim *victim)
{
	live_quietly(victim);
	closefrom(3);
	ring_must_close(victim->ring);
}

/* No file may grow as large as a ring, so the ring is plain memory. */
static void live_with_small_files(struct victim *victim)
{
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20});
	live_and_close(victim);
}

static void live_on_a_full_disk(struct victim *victim)
{
	char error[512];

	live_quietly(victim);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){300, 300});
	_exit(ring_close(victim->ring, error, sizeof(error)) || !strstr(error, "too large"));
}

static void live_on_the_monotonic_clock(struct victim *victim)
{
	g_setenv("GPUTAP_CLOCK", "monotonic", true);
	live_quietly(victim);
	_exit(ticks_are_cycles || ticks_per_ns() != 1);
}

static void test_ending(struct scratch *scratch, const void *life)
{
	struct victim *victim = victim_start(scratch, (victim_func *)life);

	child_await_success(victim->pid);
	assert_quiet_log(scratch);
	victim_check(victim, false);
}

static void live_and_wait(struct victim *victim)
{
	live_quietly(victim);
	for (;;)
		pause();
}

static void test_living_process(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	struct victim *victim = victim_start(scratch, live_and_wait);

	log_must_fold(scratch->path);
	assert_quiet_log(scratch);
	child_kill(victim->pid);
	victim_check(victim, false);
}

/* Whatever a ring holds, reading it ends, within its bounds. */
static void assert_no_fold_at_a_terabyte(int ring_fd, const char *log_path)
{
	struct ring_file *file =
		mmap(NULL, sizeof(*file), PROT_READ | PROT_WRITE, MAP_SHARED, ring_fd, 0);
	uint64_t *log_bytes = &file->checkpoints[file->checkpoint_count % 2].log_bytes;

	*log_bytes ^= UINT64_C(1) << 40;
	g_assert_false(log_fold(log_path, NULL, 0));
	*log_bytes ^= UINT64_C(1) << 40;
	munmap(file, sizeof(*file));
}

static void test_damaged_ring(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	static const size_t areas[][2] = {
		{offsetof(struct ring_file, tickets), 160},
		{offsetof(struct ring_file, ticks), 80},
		{offsetof(struct ring_file, states), 256},
		{offsetof(struct ring_file, blocks), 1000},
	};
	struct victim *victim = victim_start(scratch, live_quietly);
	g_autofree char *ring_path = g_strconcat(scratch->path, RING_SUFFIX, NULL);

	child_await_success(victim->pid);

	int fd = open(ring_path, O_RDWR);

	for (int i = 0; i < 400 && fd >= 0; i++) {
		size_t at = areas[i % 4][0] + g_test_rand_int_range(0, areas[i % 4][1]);
		uint8_t wrong = g_test_rand_int();
		uint8_t right;
		size_t count = 0;

		g_assert_cmpint(pread(fd, &right, 1, at) + pwrite(fd, &wrong, 1, at), ==, 2);

		struct log_reader *reader = reader_must_open(scratch->path);

		for (const struct record *record; (record = log_reader_next(reader)); count++)
			g_assert_cmpuint(strlen(record->text), <, RING_BLOCK_BYTES);
		g_assert_cmpuint(count, <, 3 * QUIET_ENTRIES);
		log_reader_close(reader);
		g_assert_cmpint(pwrite(fd, &right, 1, at), ==, 1);
	}
	if (fd < 0) {
		g_test_skip("this file system keeps no ring beside the log");
	} else {
		assert_no_fold_at_a_terabyte(fd, scratch->path);
		close(fd);
	}
	victim_check(victim, false);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	scratch_add_test("/kill/random", test_random_kills, NULL);
	scratch_add_test("/kill/while-closing", test_kills_while_closing, NULL);
	scratch_add_test("/kill/living-process", test_living_process, NULL);
	scratch_add_test("/kill/damaged-ring", test_damaged_ring, NULL);
	scratch_add_test("/ending/exit", test_ending, live_quietly);
	scratch_add_test("/ending/exec", test_ending, live_and_exec);
	scratch_add_test("/ending/fork", test_ending, live_and_fork);
	scratch_add_test("/ending/closed-descriptors", test_ending, live_and_close_descriptors);
	scratch_add_test("/ending/small-files", test_ending, live_with_small_files);
	scratch_add_test("/ending/full-disk", test_ending, live_on_a_full_disk);
	scratch_add_test("/ending/monotonic-clock", test_ending, live_on_the_monotonic_clock);
	return g_test_run();
}
