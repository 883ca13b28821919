#include "html/course.h"

#include <math.h>

#define POINT_LIMIT 1200

/* Steps are sorted into bands of time 3% wide, and the commonest bands keep an example each. */
#define BANDS_PER_OCTAVE 24
#define BANDS (42 * BANDS_PER_OCTAVE)
#define EXAMPLE_LIMIT 24

struct examples {
	uint64_t steps[BANDS];
	struct sketch *of_band[BANDS];
	uint16_t kept[EXAMPLE_LIMIT]; /* the bands that have one */
	size_t kept_count;
	struct sketch *slowest;
};

static struct point point_for(const struct step *step)
{
	const struct window *window = step->window;
	int64_t ns = window->end_ns - window->start_ns;
	uint32_t sequences = window_batch(window);

	return (struct point){
		.start_ns = window->start_ns,
		.end_ns = window->end_ns,
		.steps = 1,
		.ns = ns,
		.least_ns = window_is_sharp(window) ? ns : NEVER,
		.most_ns = window_is_sharp(window) ? ns : 0,
		.tokens = window->tokens,
		.counted_steps = window->tokens > 0,
		.sequences = sequences,
		.batched_steps = sequences > 0,
		.least_sequences = sequences ? sequences : UINT32_MAX,
		.most_sequences = sequences,
		.weight_bytes = window_is_sharp(window) ? step->weight_bytes : 0,
		.weighed_ns = window_is_sharp(window) && step->weight_bytes ? ns : 0,
	};
}

static void point_absorb(struct point *point, const struct point *next)
{
	point->end_ns = next->end_ns;
	point->steps += next->steps;
	point->ns += next->ns;
	point->least_ns = MIN(point->least_ns, next->least_ns);
	point->most_ns = MAX(point->most_ns, next->most_ns);
	point->tokens += next->tokens;
	point->counted_steps += next->counted_steps;
	point->sequences += next->sequences;
	point->batched_steps += next->batched_steps;
	point->least_sequences = MIN(point->least_sequences, next->least_sequences);
	point->most_sequences = MAX(point->most_sequences, next->most_sequences);
	point->weight_bytes += next->weight_bytes;
	point->weighed_ns += next->weighed_ns;
}

static void course_append(struct course *course, GArray *points, const struct point *point)
{
	struct point *last =
		points->len ? &g_array_index(points, struct point, points->len - 1) : NULL;

	if (last && last->start_ns / course->cell_ns == point->start_ns / course->cell_ns) {
		point_absorb(last, point);
		return;
	}
	g_array_append_vals(points, point, 1);
	course->point_count++;
}

static void course_widen_cells(struct course *course)
{
	course->cell_ns *= 2;
	course->point_count = 0;
	for (int phase = 0; phase < COURSE_PHASES; phase++) {
		g_autoptr(GArray) old = course->points[phase];

		course->points[phase] = g_array_new(FALSE, FALSE, sizeof(struct point));
		for (size_t i = 0; i < old->len; i++)
			course_append(course, course->points[phase],
				      &g_array_index(old, struct point, i));
	}
}

static int band_of(int64_t ns)
{
	return MIN(log2(MAX(ns, 1)) * BANDS_PER_OCTAVE, BANDS - 1);
}

/* Takes the place of the rarest band that has one, if that is much rarer. */
static bool examples_admit(struct examples *examples, int band)
{
	uint16_t *rarest = examples->kept;

	if (examples->kept_count < EXAMPLE_LIMIT) {
		examples->kept[examples->kept_count++] = band;
		return true;
	}
	for (uint16_t *each = examples->kept; each < examples->kept + EXAMPLE_LIMIT; each++)
		if (examples->steps[*each] < examples->steps[*rarest])
			rarest = each;
	if (examples->steps[band] <= examples->steps[*rarest] * 5 / 4)
		return false;
	g_clear_pointer(&examples->of_band[*rarest], sketch_free);
	*rarest = band;
	return true;
}

static bool is_clearer(const struct step *step, const struct sketch *sketch)
{
	if (window_is_sharp(step->window) != window_is_sharp(&sketch->window))
		return window_is_sharp(step->window);
	return step->split->part_ns[PART_RESIDUAL] < sketch->split.part_ns[PART_RESIDUAL] * 9 / 10;
}

/* The time of a step with a blurred edge may be its neighbour's. */
static bool is_slower(const struct window *window, const struct sketch *sketch)
{
	if (window_is_sharp(window) != window_is_sharp(&sketch->window))
		return window_is_sharp(window);
	return window->end_ns - window->start_ns > sketch_time_ns(sketch);
}

static void sketch_replace(struct sketch **sketch, const struct step *step, GStringChunk *names)
{
	g_clear_pointer(sketch, sketch_free);
	*sketch = sketch_new(step, names);
}

static void examples_add(struct examples *examples, const struct step *step, GStringChunk *names)
{
	int band = band_of(step->window->end_ns - step->window->start_ns);
	struct sketch **example = &examples->of_band[band];
	bool is_slowest = !examples->slowest || is_slower(step->window, examples->slowest);

	examples->steps[band]++;
	/* Where there is a choice, the slowest step is not the typical one too. */
	if (*example ? !is_slowest && (is_clearer(step, *example) ||
				       (*example)->index == examples->slowest->index)
		     : examples_admit(examples, band))
		sketch_replace(example, step, names);
	if (is_slowest)
		sketch_replace(&examples->slowest, step, names);
}

static void examples_free(struct examples *examples)
{
	for (size_t i = 0; i < examples->kept_count; i++)
		sketch_free(examples->of_band[examples->kept[i]]);
	sketch_free(examples->slowest);
	g_free(examples);
}

static void *course_new(struct engine *engine)
{
	if (!engine->setup.options->charts)
		return NULL;

	struct course *course = g_new0(struct course, 1);

	for (int phase = 0; phase < COURSE_PHASES; phase++)
		course->points[phase] = g_array_new(FALSE, FALSE, sizeof(struct point));
	course->cell_ns = 1;
	course->names = g_string_chunk_new(4096);
	return course;
}

static void course_add(void *state, struct step *step)
{
	struct course *course = state;

	if (!window_is_step(step->window))
		return;

	enum phase phase = window_account(step->window);
	struct point point = point_for(step);

	course_append(course, course->points[phase], &point);
	while (course->point_count > POINT_LIMIT)
		course_widen_cells(course);
	if (phase == PHASE_WARMUP)
		return;
	if (!course->examples[phase])
		course->examples[phase] = g_new0(struct examples, 1);
	examples_add(course->examples[phase], step, course->names);
}

static void course_free(void *state)
{
	struct course *course = state;

	if (!course)
		return;
	for (int phase = 0; phase < COURSE_PHASES; phase++)
		g_array_unref(course->points[phase]);
	for (int phase = 0; phase < PHASE_WARMUP; phase++)
		g_clear_pointer(&course->examples[phase], examples_free);
	g_string_chunk_free(course->names);
	g_free(course);
}

const struct analysis course_analysis = {
	.engine_new = course_new,
	.engine_add = course_add,
	.engine_free = course_free,
};

const struct course *engine_course(const struct engine *engine)
{
	return engine->state[ANALYSIS_COURSE];
}

const struct sketch *course_slowest(const struct course *course, enum phase phase)
{
	return course->examples[phase] ? course->examples[phase]->slowest : NULL;
}

static int examples_median_band(const struct examples *examples)
{
	uint64_t all = 0, below = 0;
	int band = 0;

	for (int i = 0; i < BANDS; i++)
		all += examples->steps[i];
	while ((below += examples->steps[band]) < (all + 1) / 2)
		band++;
	return band;
}

const struct sketch *course_typical(const struct course *course, enum phase phase)
{
	const struct examples *examples = course->examples[phase];

	if (!examples)
		return NULL;

	int median = examples_median_band(examples), nearest = examples->kept[0];

	for (size_t i = 1; i < examples->kept_count; i++)
		if (abs(examples->kept[i] - median) < abs(nearest - median))
			nearest = examples->kept[i];
	return examples->of_band[nearest];
}
