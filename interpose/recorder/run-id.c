#include "recorder/run-id.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hook/object.h"
#include "recorder/shared.h"

struct process {
	int pid;
	int parent;
	int group;
	unsigned long long start_time;
	char name[32];
};

static const struct launcher {
	const char *name;
	const char *job;
	const char *step;
} launchers[] = {
	{"slurm", "SLURM_JOB_ID", "SLURM_STEP_ID"},
	{"torchrun", "TORCHELASTIC_RUN_ID", NULL},
	{"pmix", "PMIX_NAMESPACE", NULL},
	{"openmpi", "OMPI_MCA_ess_base_jobid", NULL},
	{"pmi", "PMI_JOBID", NULL},
	{"pmi", "PMI_KVSNAME", NULL},
	{"pbs", "PBS_JOBID", NULL},
	{"lsf", "LSB_JOBID", NULL},
};

static const char *variable(const char *name)
{
	const char *value = name ? getenv(name) : NULL;

	return value && *value ? value : NULL;
}

static bool id_from_launcher(char *id, size_t size)
{
	for (size_t i = 0; i < ARRAY_LENGTH(launchers); i++) {
		const char *job = variable(launchers[i].job);
		const char *step = variable(launchers[i].step);

		/* torchrun calls every job "none" unless it is given an id. */
		if (!job || strcmp(job, "none") == 0)
			continue;
		snprintf(id, size, "%s-%s%s%s", launchers[i].name, job, step ? "." : "",
			 step ? step : "");
		return true;
	}
	return false;
}

static FILE *process_open(int pid, const char *file)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
	return fopen(path, "re");
}

/* Reads the start of a file, closes it and ends the text with a NUL. */
static size_t read_start(FILE *file, char *text, size_t size)
{
	size_t length = file ? fread(text, 1, size - 1, file) : 0;

	if (file)
		fclose(file);
	text[length] = '\0';
	return length;
}

static bool process_read(int pid, struct process *process)
{
	char text[1024];

	read_start(process_open(pid, "stat"), text, sizeof(text));

	char *open = strchr(text, '(');
	char *close = strrchr(text, ')');

	if (!open || !close)
		return false;
	process->pid = pid;
	snprintf(process->name, sizeof(process->name), "%.*s", (int)(close - open - 1), open + 1);
	return sscanf(close + 1,
		      "%*s %d %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s "
		      "%llu",
		      &process->parent, &process->group, &process->start_time) == 3;
}

static bool process_maps(int pid, const char *library)
{
	FILE *maps = process_open(pid, "maps");
	char line[4352];
	bool found = false;

	if (!maps)
		return false;
	while (!found && fgets(line, sizeof(line), maps))
		found = strstr(line, library);
	fclose(maps);
	return found;
}

static bool process_is_shell(const struct process *process)
{
	static const char *const shells[] = {"sh",  "bash", "dash", "ash", "zsh",
					     "ksh", "fish", "tcsh", "csh", "nu"};

	for (size_t i = 0; i < ARRAY_LENGTH(shells); i++)
		if (strcmp(process->name, shells[i]) == 0)
			return true;
	return false;
}

/* A script, or the text after -c. */
static bool process_has_operand(int pid)
{
	char text[1024];
	size_t length = read_start(process_open(pid, "cmdline"), text, sizeof(text));

	for (size_t at = strlen(text) + 1; at < length; at += strlen(text + at) + 1)
		if (text[at] != '-')
			return true;
	return false;
}

/* A shell that takes commands from its user starts a run with each, even if it is preloaded. */
static bool process_is_prompt(const struct process *process, const struct process *child)
{
	return process_is_shell(process) &&
	       (process->group != child->group || !process_has_operand(process->pid));
}

static void id_from_ancestor(char *id, size_t size)
{
	struct process oldest = {.pid = getpid()};
	struct process parent;
	struct object self;
	char boot[9];

	process_read(oldest.pid, &oldest);
	/* dladdr() would wait for a dlopen() whose constructor may be waiting for the session. */
	if (object_at(launchers, &self))
		while (process_read(oldest.parent, &parent) &&
		       process_maps(parent.pid, basename(self.path)) &&
		       !process_is_prompt(&parent, &oldest))
			oldest = parent;
	/* Start times count from the boot. */
	read_start(fopen("/proc/sys/kernel/random/boot_id", "re"), boot, sizeof(boot));
	snprintf(id, size, "process-%d-%llu-%s", oldest.pid, oldest.start_time, boot);
}

void run_id_find(char *id, size_t size)
{
	const char *given = variable("GPUTAP_RUN");

	if (given)
		snprintf(id, size, "%s", given);
	else if (!id_from_launcher(id, size))
		id_from_ancestor(id, size);
}
