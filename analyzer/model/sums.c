/* What the formats share in making a model of their contents. */
#include <math.h>

#include "error.h"
#include "model/formats.h"

struct matcher {
	const struct tensor_rules *rules;
	GPtrArray *patterns;
	GRegex *layer;
};

static GRegex *pattern_new(const char *pattern)
{
	return g_regex_new(pattern, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
}

static enum tensor_use tensor_use(const struct matcher *matcher, const struct tensor *tensor)
{
	g_autoptr(GMatchInfo) match = NULL;

	if (g_regex_match(matcher->layer, tensor->name, 0, &match)) {
		g_autofree char *number = g_match_info_fetch(match, 1);

		if (g_ascii_strtod(number, NULL) >= matcher->rules->layers)
			return USE_NONE;
	}
	for (size_t i = 0; i < matcher->patterns->len; i++)
		if (g_regex_match(matcher->patterns->pdata[i], tensor->name, 0, NULL))
			return matcher->rules->rules[i].use;
	return USE_WHOLE;
}

static bool model_check_experts(const struct model *model, GError **error)
{
	if (!model->expert_bytes && model->experts > 1)
		return fail(error,
			    "has %.0f experts, and no tensor is named as theirs; give "
			    "--weight-bytes",
			    model->experts);
	if (model->expert_bytes && (model->experts_used < 1 || !model->experts))
		return fail(error, "has experts, and does not say how many there are and how many "
				   "a token uses; give --weight-bytes");
	if (model->expert_bytes && model->experts_used > model->experts)
		return fail(error, "says that a token uses %.0f of its %.0f experts",
			    model->experts_used, model->experts);
	return true;
}

bool model_sum_tensors(struct model *model, const struct contents *contents,
		       const struct tensor_rules *rules, GError **error)
{
	g_autoptr(GPtrArray) patterns =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
	g_autoptr(GRegex) layer = pattern_new(rules->layer_pattern);
	const struct matcher matcher = {rules, patterns, layer};
	double bytes[USE_COUNT] = {0};

	for (const struct tensor_rule *rule = rules->rules; rule->pattern; rule++)
		g_ptr_array_add(patterns, pattern_new(rule->pattern));
	for (size_t i = 0; i < contents->tensors->len; i++) {
		const struct tensor *tensor = contents_tensor(contents, i);

		bytes[tensor_use(&matcher, tensor)] += tensor->bytes;
	}
	if (!bytes[USE_WHOLE])
		return fail(error, "holds no weights of a language model's layers");
	if (!bytes[USE_HEAD] && !bytes[USE_EMBEDDING])
		return fail(error, "has no token embedding and no output head, so it is no whole "
				   "language model");
	model->dense_bytes = bytes[USE_WHOLE] + bytes[bytes[USE_HEAD] ? USE_HEAD : USE_EMBEDDING];
	model->expert_bytes = bytes[USE_EXPERTS];
	return model_check_experts(model, error);
}

void cache_add_layer(struct model_cache *cache, enum reach reach, double elements)
{
	if (reach == REACH_FULL || !cache->window)
		cache->full += elements;
	else if (reach == REACH_WINDOW)
		cache->windowed += elements;
	else
		cache->either += elements;
}

enum reach family_reach(const char *family, size_t layer)
{
	static const struct {
		const char *families;
		size_t period;
	} known[] = {
		{"gemma2 gpt-oss gpt_oss", 2},
		{"cohere2 exaone4", 4},
		{"gemma3n gemma3n_text", 5},
		{"gemma3 gemma3_text", 6},
		{"mistral mixtral starcoder2 phi3 phimoe qwen3_moe", 0},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
		if (word_is_among(family, known[i].families))
			return periodic_reach(known[i].period, layer);
	return REACH_EITHER;
}

double model_element_bytes(const char *type)
{
	g_autofree char *name = g_ascii_strdown(type, -1);

	if (word_is_among(name, "fp8 fp8_e4m3 fp8_e5m2 int8"))
		return 1;
	if (word_is_among(name, "fp16 float16 bfloat16"))
		return 2;
	return word_is_among(name, "fp32 float32") ? 4 : gguf_element_bytes(name);
}

bool model_describe(struct model *model, struct contents *contents, GError **error)
{
	struct model_cache *cache = &model->cache;

	*model = (struct model){0};
	if (!(contents->is_gguf ? gguf_describe : transformers_describe)(model, contents, error))
		return false;

	double sum = cache->full + cache->windowed + cache->either + cache->state_bytes;

	if (!cache->unknown && !(sum > 0 && isfinite(sum)))
		cache->unknown = "the model's files do not give the shape of its attention";
	return true;
}
