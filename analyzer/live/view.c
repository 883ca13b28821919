#include "live/view.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "render/words.h"
#include "terminal/terminal.h"

#define SHORT_SAMPLES 10

/* A series that is missing from the older sample began since. */
static double rise(double newer, double older)
{
	return newer - (isnan(older) ? 0 : older);
}

static void add_rates(struct table *table, const struct live_run *live, size_t back)
{
	const struct sample *new = &live->history[0], *old = &live->history[back];
	double seconds = (new->time_us - old->time_us) / 1e6;
	double step_seconds = rise(new->decode_seconds, old->decode_seconds) /
			      rise(new->timed_steps, old->timed_steps);
	g_autofree char *span = g_strdup_printf("%.0f s", seconds);
	const union cell cells[] = {
		{.text = span},
		{.number = rise(new->decode_tokens, old->decode_tokens) / seconds},
		{.number = rise(new->prefill_tokens, old->prefill_tokens) / seconds},
		{.number = step_seconds},
		{.number = rise(new->weight_bytes, old->weight_bytes) / seconds},
		{.number = (new->joules - old->joules) / seconds},
	};

	table_add(table, cells);
}

static void put_sparkline(FILE *out, const struct live_run *live)
{
	static const char *const blocks[] = {"_",      "\u2581", "\u2582", "\u2583", "\u2584",
					     "\u2585", "\u2586", "\u2587", "\u2588"};
	static const char *const letters[] = {"_", ".", ".", "-", "-", "=", "=", "#", "#"};
	const char *const *levels = g_get_charset(NULL) ? blocks : letters;
	double rates[HISTORY_SAMPLES], most = 0;

	for (size_t i = 0; i + 1 < live->history_count; i++) {
		const struct sample *new = &live->history[i], *old = new + 1;

		rates[i] = fmax(rise(new->decode_tokens, old->decode_tokens), 0) /
			   MAX(new->time_us - old->time_us, 1);
		most = fmax(most, rates[i]);
	}
	if (!(most > 0))
		return;
	fputs("decode tokens/s  ", out);
	for (size_t i = live->history_count - 1; i-- > 0;)
		fputs(levels[(int)ceil(rates[i] / most * 8)], out);
	fputc('\n', out);
}

static void put_rates(FILE *out, const struct live_run *live)
{
	static const struct column columns[] = {
		{NULL, "LAST", CELL_TEXT, 0},
		{NULL, "DECODE TOKENS/S", CELL_NUMBER, UNIT_TOKENS_PER_S},
		{NULL, "PREFILL TOKENS/S", CELL_NUMBER, UNIT_TOKENS_PER_S},
		{NULL, "DECODE STEP", CELL_NUMBER, UNIT_SECONDS},
		{NULL, "WEIGHTS READ", CELL_NUMBER, UNIT_BYTES_PER_S},
		{NULL, "GPU POWER", CELL_NUMBER, UNIT_WATTS},
	};

	if (live->history_count < 2)
		return;

	struct table *table = table_new(FORMAT_TEXT, out, NULL, columns, G_N_ELEMENTS(columns));
	size_t oldest = live->history_count - 1;

	add_rates(table, live, MIN(oldest, SHORT_SAMPLES));
	if (oldest > SHORT_SAMPLES)
		add_rates(table, live, oldest);
	table_end(table);
	put_sparkline(out, live);
}

static void put_workers(FILE *out, const struct live_run *live)
{
	size_t idle = live_run_idle_workers(live);
	g_autofree char *id = words_printable(live->run->id);

	fprintf(out,
		"Workers: %zu busy, %zu idle, %" PRIu64 " exited, %" PRIu64 " killed; run %s\n",
		live->workers->len - idle, idle, live->exited, live->killed, id);
	if (live->retired)
		fprintf(out, "The report leaves out the first %" PRIu64 " to end.\n",
			live->retired);
}

/* Newest first. */
static GPtrArray *runs_to_show(const struct watch *watch)
{
	GPtrArray *shown = g_ptr_array_new();
	struct live_run *latest = NULL;

	for (size_t i = watch->runs->len; i-- > 0;) {
		struct live_run *live = watch->runs->pdata[i];

		if (!live_run_has_work(live))
			continue;
		if (live->workers->len)
			g_ptr_array_add(shown, live);
		if (!latest || live->ended_us > latest->ended_us)
			latest = live;
	}
	if (latest && !shown->len)
		g_ptr_array_add(shown, latest);
	return shown;
}

char *view_compose(const struct watch *watch, bool rates)
{
	g_autoptr(GPtrArray) shown = runs_to_show(watch);
	bool is_text = watch->format == FORMAT_TEXT;
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	for (size_t i = 0; i < shown->len && is_text; i++) {
		put_workers(out, shown->pdata[i]);
		if (rates)
			put_rates(out, shown->pdata[i]);
		fputc('\n', out);
	}
	for (size_t i = 0; i < shown->len; i++)
		fprintf(out, "%s%s", i && is_text ? "\n" : "",
			((struct live_run *)shown->pdata[i])->text);
	fclose(out);
	return text;
}

void view_draw(FILE *terminal, const char *title, const char *remark, const char *text)
{
	g_autofree char *printable = words_printable(title);
	g_autofree char *second_line = words_printable(remark ? remark : "");
	g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
	struct winsize size = {0};
	int rows =
		ioctl(fileno(terminal), TIOCGWINSZ, &size) == 0 && size.ws_row ? size.ws_row : 50;

	/* To the top, with wrapping off. A line is erased as it is written, so nothing blinks. */
	fputs("\033[H\033[?7l\033[K", terminal);
	fprintf(terminal, terminal_has_color(terminal) ? "\033[1m%s\033[0m" : "%s", printable);
	fprintf(terminal, "\n\033[K%s", second_line);
	for (int i = 0; lines[i] && i < rows - 3; i++)
		fprintf(terminal, "\n\033[K%s", lines[i]);
	fputs("\n\033[J\033[?7h", terminal);
	fflush(terminal);
}
