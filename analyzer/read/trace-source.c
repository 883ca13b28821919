#include "read/trace-source.h"

#include <inttypes.h>

#include "read/player.h"
#include "read/unseen.h"

struct trace_source {
	struct source base;
	struct log_header header;
	struct log_damage damage;
	char *path;
	GString *label;
	trace_loader *load; /* NULL once it has run */
	struct trace *trace;
	size_t next_process;
	struct traced_process *process;
	struct player *player;
};

/* A launcher or a front end is in the file too. One stays if none worked, to say so. */
static void drop_idle_processes(struct trace *trace)
{
	GPtrArray *all = trace->processes;

	if (!all->len)
		trace_process(trace, 0, 0);
	for (size_t i = all->len; i-- > 0 && all->len > 1;)
		if (!((struct traced_process *)all->pdata[i])->ops->len)
			g_ptr_array_remove_index(all, i);
}

static bool load(struct trace_source *source, GError **error)
{
	struct trace *trace = source->trace;

	if (!trace_load(trace, g_steal_pointer(&source->load), source->path, error)) {
		g_ptr_array_set_size(trace->processes, 0);
		return false;
	}
	drop_idle_processes(trace);
	source->base.process_count = trace->processes->len;
	source->base.notes = trace->notes;
	source->damage.closed = !trace->cut_short;
	return true;
}

static void describe_process(struct trace_source *source)
{
	const struct trace *trace = source->trace;
	struct log_header *header = &source->header;
	g_autofree char *name = g_path_get_basename(source->path);
	/* Processes with no pid differ in this alone, once they are logs. */
	int64_t moment_ns = player_start_ns(source->player) + source->next_process - 1;

	header->pid = source->process->pid;
	header->rank = MAX(trace->rank, 0);
	header->rank_count = trace->rank < trace->world_size ? trace->world_size : 0;
	header->monotonic_ns = moment_ns + player_shift_ns(source->player);
	header->realtime_ns = moment_ns + trace->epoch_ns;
	g_strlcpy(header->host, trace->host ? trace->host : "", sizeof(header->host));
	g_strlcpy(header->program, name, sizeof(header->program));
	g_string_assign(source->label, name);
	if (trace->processes->len > 1 && header->pid)
		g_string_append_printf(source->label, " (pid %" PRIu32 ")", header->pid);
	else if (trace->processes->len > 1)
		g_string_append_printf(source->label, " (process %zu)", source->next_process);
	source->base.label = source->label->str;
}

static bool trace_next_process(struct source *base, GError **error)
{
	struct trace_source *source = (struct trace_source *)base;

	g_clear_pointer(&source->player, player_free);
	g_clear_pointer(&source->process, traced_process_drop);
	if (source->load && !load(source, error))
		return false;
	if (source->next_process == source->trace->processes->len)
		return false;
	source->process = source->trace->processes->pdata[source->next_process++];
	unseen_graphs_add(source->process, source->trace->omits_graphs);
	source->player = player_new(source->trace, source->process);
	describe_process(source);
	return true;
}

static const struct record *trace_next(struct source *base, G_GNUC_UNUSED GError **error)
{
	struct trace_source *source = (struct trace_source *)base;

	if (!source->player)
		return NULL;

	static const uint64_t no_fields[RECORD_FIELDS];
	static const struct record end = {
		.type = RECORD_END, .field = no_fields, .field_count = RECORD_FIELDS, .text = ""};
	const struct record *record = player_next(source->player);

	if (record)
		return record;
	g_clear_pointer(&source->player, player_free);
	return source->damage.closed ? &end : NULL;
}

static double trace_progress(const struct source *base)
{
	const struct trace_source *source = (const struct trace_source *)base;
	double left = source->player ? 1 - player_progress(source->player) : 0;

	return (source->next_process - left) / MAX(base->process_count, 1);
}

static void trace_close(struct source *base)
{
	struct trace_source *source = (struct trace_source *)base;

	g_clear_pointer(&source->player, player_free);
	trace_free(source->trace);
	g_string_free(source->label, TRUE);
	g_free(source->path);
	g_free(source);
}

struct source *trace_source_new(const char *path, trace_loader *loader)
{
	struct trace_source *source = g_new0(struct trace_source, 1);

	source->base = (struct source){
		.next = trace_next,
		.next_process = trace_next_process,
		.progress = trace_progress,
		.close = trace_close,
		.header = &source->header,
		.damage = &source->damage,
		.imported = true,
	};
	source->damage.closed = true;
	source->path = g_strdup(path);
	source->label = g_string_new(NULL);
	source->load = loader;
	source->trace = trace_new();
	return &source->base;
}
