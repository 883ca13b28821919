/* A trial recording shows what the shim itself can do here, so nothing is looked up twice. */
#include <glib/gstdio.h>
#include <string.h>

#include "doctor/probe.h"
#include "doctor/vendors.h"
#include "gputap/sensors.h"
#include "read/source.h"

struct sensor {
	bool defined;
	uint64_t id, state, flags, tenants;
};

struct trial {
	uint64_t copies, traced_copies, mark_times;
	char tracer_said[200];
	struct sensor sensors[SOURCE_RAPL + 1];
};

static void take_record(struct trial *trial, const struct record *record)
{
	const uint64_t *field = record->field;

	trial->copies += record->type == RECORD_COPY;
	trial->traced_copies += record->type == RECORD_COPY && field[CALL_FLAGS] & FLAG_TIMED;
	trial->mark_times += record->type == RECORD_MARK_TIME || record->type == RECORD_ANCHOR;
	if (record->type == RECORD_DETAIL && *record->text)
		g_strlcpy(trial->tracer_said, record->text, sizeof(trial->tracer_said));
	for (size_t source = 0; source < G_N_ELEMENTS(trial->sensors); source++) {
		struct sensor *sensor = &trial->sensors[source];

		if (record->type == RECORD_SENSOR && field[SENSOR_SOURCE] == source) {
			sensor->defined = true;
			sensor->id = field[SENSOR_ID];
			sensor->state = field[SENSOR_STATE];
			sensor->flags = field[SENSOR_FLAGS];
		} else if (record->type == RECORD_TENANTS && field[TENANTS_SENSOR] == sensor->id) {
			sensor->tenants = field[TENANTS_COUNT];
		}
	}
}

/* Removes every file in the folder. */
static void take_logs(struct trial *trial, const char *scratch)
{
	g_autoptr(GDir) directory = g_dir_open(scratch, 0, NULL);

	for (const char *name; directory && (name = g_dir_read_name(directory));) {
		g_autofree char *path = g_build_filename(scratch, name, NULL);
		struct source *source =
			g_str_has_suffix(name, LOG_SUFFIX) ? source_open(path, NULL) : NULL;
		const struct record *record;

		while (source && source_next_process(source, NULL))
			while ((record = source->next(source, NULL)))
				take_record(trial, record);
		if (source)
			source->close(source);
		g_unlink(path);
	}
}

static void check_gpu_sensor(GArray *checkup, const struct sensor *sensor, bool is_amd)
{
	const char *name = is_amd ? "AMD SMI" : "NVML";
	const char *install = is_amd ? "install amd-smi-lib, or set ROCM_PATH"
				     : "install the driver's libnvidia-ml.so.1; give a container "
				       "NVIDIA_DRIVER_CAPABILITIES=compute,utility";
	const char *retry = is_amd ? "see that amd-smi works for this user"
				   : "see that nvidia-smi works for this user";

	if (sensor->state == SENSOR_ABSENT)
		checkup_add(checkup, "sensors", HEALTH_WARNING, install,
			    "there is no %s, so energy and clocks are not measured", name);
	else if (sensor->state != SENSOR_OPEN)
		checkup_add(checkup, "sensors", HEALTH_WARNING, retry,
			    "%s %s, so energy and clocks are not measured", name,
			    sensor->state == SENSOR_REFUSED ? "did not start"
							    : "does not list the GPU");
	else if (sensor->flags & (SENSOR_PARTITION | SENSOR_VIRTUAL) || sensor->tenants > 1)
		checkup_add(checkup, "sensors", HEALTH_WARNING,
			    "measure on a whole GPU that nothing else uses",
			    "%s reads a GPU that is shared, so its energy is not one engine's",
			    name);
	else if (sensor->flags & SENSOR_NO_COUNTER)
		checkup_add(checkup, "sensors", HEALTH_NOTE,
			    "record for longer, to average more readings",
			    "%s has no energy counter for this GPU, and gives power at most", name);
	else
		checkup_add(checkup, "sensors", HEALTH_OK, NULL, "%s reads the GPU's energy", name);
}

static void check_cpu_sensor(GArray *checkup, const struct sensor *sensor)
{
	if (sensor->state == SENSOR_OPEN)
		checkup_add(checkup, "sensors", HEALTH_OK, NULL, "RAPL reads the CPU's energy");
	else if (sensor->state == SENSOR_REFUSED)
		checkup_add(checkup, "sensors", HEALTH_NOTE,
			    "as root: chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj, if all "
			    "users of the machine may see its power",
			    "RAPL may not be read, so energy covers the GPU alone");
	else
		checkup_add(checkup, "sensors", HEALTH_NOTE,
			    "modprobe intel_rapl_msr on real hardware; virtual machines have none",
			    "there is no RAPL, so energy covers the GPU alone");
}

static bool has_finding_on(const GArray *checkup, const char *word)
{
	for (size_t i = 0; i < checkup->len; i++)
		if (strstr(g_array_index(checkup, struct check, i).finding, word))
			return true;
	return false;
}

static void check_sensors(GArray *checkup, const struct trial *trial, bool is_amd)
{
	const struct sensor *gpu = &trial->sensors[is_amd ? SOURCE_AMD_SMI : SOURCE_NVML];

	if (gpu->defined)
		check_gpu_sensor(checkup, gpu, is_amd);
	else
		checkup_add(checkup, "sensors", HEALTH_NOTE, "unset GPUTAP_SENSORS",
			    "no sensor was read");
	if (trial->sensors[SOURCE_RAPL].defined && !has_finding_on(checkup, "RAPL"))
		check_cpu_sensor(checkup, &trial->sensors[SOURCE_RAPL]);
}

static void check_complaints(GArray *checkup, const char *messages)
{
	g_auto(GStrv) lines = g_strsplit(messages, "\n", -1);

	for (char **line = lines; *line; line++)
		if (g_str_has_prefix(*line, "gputap: ") && !has_finding_on(checkup, *line))
			checkup_add(checkup, "recording", HEALTH_WARNING, "correct what it names",
				    "the shim said: %s", *line);
}

/* In a trial of its own, since a tracer that fails must not hide that the default works. */
static void check_cupti(GArray *checkup, const char *scratch)
{
	g_autofree char *detail = g_strdup(g_getenv("GPUTAP_DETAIL"));
	struct probe_result result;
	struct trial trial = {0};

	g_setenv("GPUTAP_DETAIL", "all", TRUE);
	probe_run(&result, "cuda", scratch);
	g_setenv("GPUTAP_DETAIL", detail ? detail : "", TRUE);
	take_logs(&trial, scratch);
	if (result.death)
		checkup_add(checkup, "cupti", HEALTH_WARNING,
			    "set GPUTAP_CUPTI to another copy of it, or to off",
			    "with --detail all, the trial %s", result.death);
	else if (trial.traced_copies)
		checkup_add(checkup, "cupti", HEALTH_OK, NULL,
			    "CUPTI timed the copy for --detail all");
	else
		checkup_add(checkup, "cupti", HEALTH_NOTE,
			    "set GPUTAP_CUPTI to a libcupti.so no newer than the driver: the "
			    "toolkit has one, and so has the wheel nvidia-cuda-cupti",
			    "--detail all would not time kernels inside graphs: %s",
			    *trial.tracer_said ? trial.tracer_said : "CUPTI gave no times");
	probe_result_clear(&result);
}

void check_recording(GArray *checkup, const char *kind, const char *scratch)
{
	static const char remedy[] =
		"see the preloads, and report a bug with this output if there are none";
	g_autofree char *name = g_ascii_strup(kind, -1);
	struct probe_result result;
	struct trial trial = {0};

	g_setenv("GPUTAP_OUT", scratch, TRUE);
	g_unsetenv("GPUTAP_DELAY");
	g_unsetenv("GPUTAP_DURATION");
	probe_run(&result, kind, scratch);
	take_logs(&trial, scratch);
	if (result.death || !result.worked)
		checkup_add(checkup, "recording", HEALTH_PROBLEM, remedy,
			    "a %s copy that works without the shim failed under it: %s", name,
			    result.death ? result.death : result.failure);
	else if (!trial.copies)
		checkup_add(checkup, "recording", HEALTH_PROBLEM, remedy,
			    "a %s copy under the shim did not reach a log", name);
	else if (!trial.mark_times)
		checkup_add(checkup, "recording", HEALTH_WARNING, "unset GPUTAP_MARK_BUDGET",
			    "a %s copy was recorded with no device time", name);
	else
		checkup_add(checkup, "recording", HEALTH_OK, NULL,
			    "a %s copy was recorded and timed", name);
	check_complaints(checkup, result.messages);
	if (trial.copies)
		check_sensors(checkup, &trial, strcmp(kind, "hip") == 0);
	if (trial.copies && strcmp(kind, "cuda") == 0)
		check_cupti(checkup, scratch);
	probe_result_clear(&result);
}
