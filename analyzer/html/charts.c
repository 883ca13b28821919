/* The data from which the page's script draws: JSON arrays of numbers in <data> elements. Names go
 * beside them as text, so that none is ever part of a script. */
#include <inttypes.h>

#include "energy/energy.h"
#include "html/course.h"
#include "html/markup.h"
#include "render/words.h"

#define NAME_CHARACTERS 120
#define POWER_POINTS 400
#define POWER_TRACKS 8

/* The first number is a time, which needs more digits than the others. */
static void put_numbers(FILE *out, size_t index, const double *numbers, size_t count)
{
	fprintf(out, "%s[%.9g", index ? "," : "", numbers[0]);
	for (size_t i = 1; i < count; i++)
		fprintf(out, isfinite(numbers[i]) ? ",%.6g" : ",null", numbers[i]);
	fputc(']', out);
}

static void put_points(FILE *out, enum phase phase, const GArray *points, int64_t origin_ns)
{
	fprintf(out, "<data class=points data-phase=%s value=\"[", phase_name(phase));
	for (size_t i = 0; i < points->len; i++) {
		const struct point *point = &g_array_index(points, struct point, i);
		const double numbers[] = {
			(point->start_ns - origin_ns) / 1e9,
			(point->end_ns - point->start_ns) / 1e9,
			point->steps,
			point->ns / 1e9 / point->steps,
			point->most_ns ? point->least_ns / 1e9 : NAN,
			point->most_ns ? point->most_ns / 1e9 : NAN,
			(double)point->tokens / point->counted_steps,
			(double)point->sequences / point->batched_steps,
			point->batched_steps ? (double)point->least_sequences : NAN,
			point->batched_steps ? (double)point->most_sequences : NAN,
			phase == PHASE_DECODE ? point->weight_bytes * 1e9 / point->weighed_ns : NAN,
		};

		put_numbers(out, i, numbers, G_N_ELEMENTS(numbers));
	}
	fputs("]\"></data>\n", out);
}

/* Only its readings between two times of the real-time clock, the first of which is the origin. */
static void put_track(FILE *out, const struct power_track *track, int64_t from_ns, int64_t to_ns)
{
	const struct power_point *points = (const struct power_point *)track->points->data;
	int64_t offset_ns = track->process->realtime_offset_ns;

	html_put(out, "<data class=power data-label=\"", track->label, "\" value=\"[");
	for (size_t i = 0, count = 0; i < track->points->len; i++) {
		const double numbers[] = {
			(points[i].time_ns + offset_ns - from_ns) / 1e9,
			points[i].watts,
			points[i].core_hz,
			points[i].celsius,
			points[i].throttled,
		};

		if (points[MIN(i + 1, track->points->len - 1)].time_ns + offset_ns >= from_ns &&
		    points[i - (i > 0)].time_ns + offset_ns <= to_ns)
			put_numbers(out, count++, numbers, G_N_ELEMENTS(numbers));
	}
	fputs("]\"></data>\n", out);
}

static void put_tracks(FILE *out, const GArray *tracks, int64_t from_ns, int64_t to_ns)
{
	for (size_t i = 0; i < MIN(tracks->len, POWER_TRACKS); i++)
		put_track(out, &g_array_index(tracks, struct power_track, i), from_ns, to_ns);
}

static void put_course(FILE *out, const struct section *section, const struct engine *engine,
		       const GArray *tracks)
{
	const struct course *course = engine_course(engine);
	int64_t offset_ns = engine->process->realtime_offset_ns;
	double peak = metrics_value(section->metrics, "gpu", "peak_bandwidth");
	double limit = metrics_value(section->metrics, "gpu", "power_limit");

	html_open_section(out, "Over time", "From the first step on. Drag to zoom.");
	fputs("<div class=course", out);
	/* The peak and the limit are those of all the section's devices together. */
	if (isfinite(peak) && section->engines->len == 1)
		fprintf(out, " data-peak=%.6g", peak / engine->ranks->len);
	if (isfinite(limit) && section->engines->len == 1 && engine->ranks->len == 1 &&
	    engine->devices->len <= 1)
		fprintf(out, " data-power-limit=%.6g", limit);
	fputs(engine->ranks->len > 1 ? " data-ranks>\n" : ">\n", out);
	for (int phase = 0; phase < COURSE_PHASES; phase++)
		if (course->points[phase]->len)
			put_points(out, phase, course->points[phase], engine->first_ns);
	put_tracks(out, tracks, engine->first_ns + offset_ns, engine->last_ns + offset_ns);
	fputs("</div>\n</section>\n", out);
}

/* A run with no steps has only its power to show over time. */
static void put_power(FILE *out, const GArray *tracks)
{
	int64_t from_ns = NEVER;

	for (size_t i = 0; i < tracks->len; i++) {
		const struct power_track *track = &g_array_index(tracks, struct power_track, i);

		if (track->points->len > 1)
			from_ns = MIN(from_ns,
				      g_array_index(track->points, struct power_point, 0).time_ns +
					      track->process->realtime_offset_ns);
	}
	if (from_ns == NEVER)
		return;
	html_open_section(out, "Over time", "Drag to zoom.");
	fputs("<div class=course>\n", out);
	put_tracks(out, tracks, from_ns, NEVER);
	fputs("</div>\n</section>\n", out);
}

/* Returns the name's place in `names`. */
static unsigned name_number(GPtrArray *names, const char *name)
{
	unsigned number = names->len;

	if (!g_ptr_array_find(names, name, &number))
		g_ptr_array_add(names, (void *)name);
	return number;
}

static void put_bars(FILE *out, const struct sketch *sketch)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	int64_t origin_ns = sketch->window.start_ns;

	fputs("<data class=bars value=\"[", out);
	for (size_t i = 0; i < sketch->bars->len; i++) {
		const struct bar *bar = &g_array_index(sketch->bars, struct bar, i);
		int64_t sure_from_ns = CLAMP(bar->sure_from_ns, bar->from_ns, bar->to_ns);
		int64_t sure_to_ns = CLAMP(bar->sure_to_ns, sure_from_ns, bar->to_ns);

		fprintf(out,
			"%s[%d,%" PRIu32 ",%u,%" PRIu32 ",%" PRIu64 ",%" PRId64 ",%" PRId64
			",%" PRId64 ",%" PRId64 "]",
			i ? "," : "", bar->kind, bar->track, name_number(names, bar->name),
			bar->count, bar->bytes, bar->from_ns - origin_ns, bar->to_ns - bar->from_ns,
			sure_from_ns - bar->from_ns, bar->to_ns - sure_to_ns);
	}
	fputs("]\"></data>\n<ol hidden>", out);
	for (size_t i = 0; i < names->len; i++) {
		g_autofree char *name = words_short_name(names->pdata[i]);
		g_autofree char *short_enough = words_cut(name, NAME_CHARACTERS);

		html_put(out, "<li>", short_enough, "</li>");
	}
	fputs("</ol>\n", out);
}

static void put_arrows(FILE *out, const struct sketch *sketch)
{
	int64_t origin_ns = sketch->window.start_ns;

	fputs("<data class=arrows value=\"[", out);
	for (size_t i = 0; i < sketch->arrows->len; i++) {
		const struct arrow *arrow = &g_array_index(sketch->arrows, struct arrow, i);

		fprintf(out, "%s[%" PRIu32 ",%" PRId64 ",%" PRIu32 ",%" PRId64 ",%" PRId64 "]",
			i ? "," : "", arrow->copy_track, arrow->copy_end_ns - origin_ns,
			arrow->kernel_track, arrow->kernel_start_ns - origin_ns, arrow->exposed_ns);
	}
	fputs("]\"></data>\n", out);
}

static void put_sketch(FILE *out, const char *title, const struct sketch *sketch,
		       const struct engine *engine)
{
	const struct window *window = &sketch->window;
	double seconds[PART_COUNT];

	for (int part = 0; part < PART_COUNT; part++)
		seconds[part] = sketch->split.part_ns[part] / 1e9;
	fprintf(out, "<figure><figcaption><span><b>%s</b> ", title);
	html_put_quantity(out, window_is_sharp(window) ? "" : "about ",
			  sketch_time_ns(sketch) / 1e9, UNIT_SECONDS, "");
	fprintf(out, " <small>step %" PRIu64, sketch->index);
	html_put_quantity(out, ", at ", (window->start_ns - engine->first_ns) / 1e9, UNIT_SECONDS,
			  "");
	if (window->tokens)
		fprintf(out, ", %" PRIu32 " token%s", window->tokens,
			window->tokens > 1 ? "s" : "");
	fputs("</small></span>", out);
	html_put_split(out, seconds);
	fprintf(out, "</figcaption>\n<div class=sketch data-ns=%" PRId64 ">\n",
		sketch_time_ns(sketch));
	put_bars(out, sketch);
	put_arrows(out, sketch);
	fputs("</div></figure>\n", out);
}

/* Of no more than `phases` phases, decode first. */
static void put_sketches(FILE *out, const struct engine *engine, int phases)
{
	const struct course *course = engine_course(engine);

	html_open_section(out, "Inside a step",
			  "Solid work surely ran then. Hatched work ran at some time within its "
			  "bounds, which --detail all narrows. Drag to zoom.");
	fputs("<p class=legend><span><i class=compute></i>kernels</span>"
	      "<span><i class=copy_wait></i>copies</span><span><i class=call></i>calls</span>"
	      "<span><i class=sync></i>syncs</span>"
	      "<span><b class=arrow>&#8594;</b>a copy held this kernel up</span></p>\n"
	      "<div class=tabs>\n",
	      out);
	for (size_t i = 0; i < STEP_PHASES && phases; i++) {
		enum phase phase = phases_by_interest[i];
		const struct sketch *typical = course_typical(course, phase);
		const struct sketch *slowest = course_slowest(course, phase);

		if (!typical)
			continue;
		phases--;
		fprintf(out, "<div data-tab=%s>\n", phase_name(phase));
		if (typical->index != slowest->index)
			put_sketch(out, "Typical", typical, engine);
		put_sketch(out,
			   typical->index != slowest->index ? "Slowest" : "Typical and slowest",
			   slowest, engine);
		fputs("</div>\n", out);
	}
	fputs("</div>\n</section>\n", out);
}

void html_put_charts(FILE *out, const struct run *run, const struct section *section, size_t *room)
{
	size_t count = MIN(section->engines->len, *room);
	g_autoptr(GArray) tracks = energy_tracks(run, POWER_POINTS);

	if (!section->engines->len)
		put_power(out, tracks);
	fputs("<div class=tabs>\n", out);
	for (size_t i = 0; i < count; i++, --*room) {
		const struct engine *engine = section->engines->pdata[i];

		html_put(out, "<div data-tab=\"", engine->process->label, "");
		if (engine->process->engines->len > 1)
			fprintf(out, ", lane %" PRIu32, engine->lane);
		fputs("\">\n", out);
		if (engine->steps > 1)
			put_course(out, section, engine, tracks);
		put_sketches(out, engine, *room == CHARTED_ENGINES ? 3 : 1);
		fputs("</div>\n", out);
	}
	fputs("</div>\n", out);
	if (count < section->engines->len)
		fprintf(out,
			"<p class=hint>Only %d engines are drawn. For the others, report on "
			"their logs alone.</p>\n",
			CHARTED_ENGINES);
}
