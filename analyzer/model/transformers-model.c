/* Makes a model of safetensors files and their config.json, by the names that Hugging Face's
 * transformers gives tensors and settings. */
#include <math.h>
#include <string.h>

#include "error.h"
#include "model/formats.h"

#define LAYERS "num_hidden_layers n_layer n_layers num_layers"
#define HIDDEN "hidden_size n_embd d_model"
#define HEADS "num_attention_heads n_head n_heads num_heads"
#define KV_HEADS                                                                                   \
	"num_key_value_heads num_kv_heads n_head_kv multi_query_group_num attn_config.kv_n_heads"
#define EXPERTS                                                                                    \
	"num_local_experts num_experts n_routed_experts moe_num_experts "                          \
	"ffn_config.moe_num_experts"
#define EXPERTS_USED                                                                               \
	"num_experts_per_tok experts_per_token num_experts_per_token top_k_experts moe_topk "      \
	"moe_top_k moe_k ffn_config.moe_top_k"
#define LAYER_PATTERN "(?:^|\\.)(?:layers|h|blocks)\\.(\\d+)\\."

#define HALF_BYTES 2

enum layer_trait { TRAIT_ATTENDS = 1, TRAIT_RECURS = 2, TRAIT_UNKNOWN = 4, TRAIT_SEEN = 8 };

static const struct tensor_rule by_name[] = {
	/* Encoders of pictures and sound, and layers that guess further tokens */
	{"(^|\\.)(visual|vision\\w*|audio\\w*|\\w*_projector|mlp1|connector|resampler|vpm|"
	 "embed_vision|embed_audio|embed_tokens_extend|image_newline|talker|token2wav|code2wav|"
	 "mtp\\w*)(\\.|$)",
	 USE_NONE},
	/* Masks and tables that are saved among the weights */
	{"\\.(attn|attention)\\.(masked_)?bias$|\\.inv_freq$", USE_NONE},
	{"(^|\\.)(wpe|embed_positions|position_embeddings|embed_tokens_per_layer)\\.", USE_NONE},
	{"(^|\\.)(embed_tokens|wte|embed_in|word_embeddings|tok_embeddings|embeddings?)\\.",
	 USE_EMBEDDING},
	{"(^|\\.)(lm_head|embed_out|output_layer)\\.|^(language_model\\.)?(output|head)\\.",
	 USE_HEAD},
	{"\\.(experts|switch_mlp)\\.|_moe\\.(input|output)_linear\\.|\\.moe\\.(up|gate|down)_proj",
	 USE_EXPERTS},
	{0},
};

/* What each layer is made of shows in its tensors' names, whatever the family calls it. */
static void find_traits(const struct contents *contents, uint8_t *traits, size_t layers)
{
	g_autoptr(GRegex) parts = g_regex_new(
		LAYER_PATTERN "(?:.*(indexer|q_conv1d|time_maa|time_mix|lightning)|.*(A_log)|"
			      "(?!linear_attn)(\\w*(?:attn|attention)\\.|mixer\\.q_proj))?",
		G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
	g_autoptr(GRegex) apart = g_regex_new(by_name[0].pattern, G_REGEX_RAW, 0, NULL);

	for (size_t i = 0; i < contents->tensors->len; i++) {
		static const uint8_t by_groups[] = {
			0, 0, 0, TRAIT_UNKNOWN, TRAIT_RECURS, TRAIT_ATTENDS};
		const char *name = contents_tensor(contents, i)->name;
		g_autoptr(GMatchInfo) match = NULL;

		if (!g_regex_match(parts, name, 0, &match) || g_regex_match(apart, name, 0, NULL))
			continue;

		g_autofree char *number = g_match_info_fetch(match, 1);
		uint64_t layer = g_ascii_strtoull(number, NULL, 10);

		if (layer < layers)
			traits[layer] |=
				TRAIT_SEEN | by_groups[g_match_info_get_match_count(match)];
	}
}

static enum reach layer_reach(const struct contents *contents, size_t layer)
{
	const char *type = setting_text(contents, "layer_types", layer);
	double period = setting(contents, "sliding_window_pattern", 0);

	if (type)
		return word_is_among(type, "sliding_attention") ? REACH_WINDOW : REACH_FULL;
	if (!setting(contents, "use_sliding_window", 1) ||
	    layer < setting(contents, "max_window_layers", 0))
		return REACH_FULL;
	if (period || setting_count(contents, "max_window_layers"))
		return periodic_reach(period, layer);
	return family_reach(setting_text(contents, "model_type", 0), layer);
}

static double layer_elements(const struct contents *contents, size_t layer, enum reach reach)
{
	double latent = setting(contents, "kv_lora_rank", 0);
	double heads = setting_at(contents, HEADS, layer, NAN);
	double kv_heads = setting_at(contents, KV_HEADS, layer, heads);
	double key = setting(contents, "head_dim attention_head_dim kv_channels",
			     setting(contents, HIDDEN, NAN) / heads);

	if (latent)
		return latent + setting(contents, "qk_rope_head_dim", 0);
	if (setting(contents, "multi_query", 0) &&
	    !setting(contents, "new_decoder_architecture", 0))
		kv_heads = 1;
	if (reach == REACH_FULL) {
		key = setting(contents, "global_head_dim", key);
		kv_heads = setting(contents, "num_global_key_value_heads", kv_heads);
	}
	return kv_heads * (key + setting(contents, "v_head_dim", key));
}

/* A gated delta net or a Mamba layer keeps a matrix, and the last inputs of a convolution. */
static double layer_state_elements(const struct contents *contents)
{
	double values = setting(contents, "linear_num_value_heads", 0) *
			setting(contents, "linear_value_head_dim", 0);
	double inner = setting(contents, "mamba_num_heads mamba_n_heads", 0) *
		       setting(contents, "mamba_head_dim mamba_d_head", 0);
	double state = setting(contents,
			       "linear_key_head_dim mamba_d_state ssm_state_size state_size", NAN);
	double groups = setting(contents, "linear_num_key_heads mamba_n_groups n_groups", 0);
	double taps = setting(contents, "linear_conv_kernel_dim mamba_d_conv conv_kernel", NAN);

	if (values || !inner)
		inner = values ? values
			       : setting(contents, "mamba_expand expand", NAN) *
					 setting(contents, HIDDEN, NAN);
	return inner * state + (taps - 1) * (inner + 2 * groups * state);
}

static void describe_cache(struct model_cache *cache, const struct contents *contents,
			   const uint8_t *traits, size_t layers)
{
	const char *state_type = setting_text(contents, "mamba_ssm_dtype mamba_ssm_cache_dtype", 0);
	double state_element_bytes = word_is_among(state_type, "float32") ? 4 : HALF_BYTES;

	cache->element_bytes = HALF_BYTES;
	cache->window = setting(contents, "sliding_window", 0);
	for (size_t layer = 0; layer < layers; layer++) {
		enum reach reach = layer_reach(contents, layer);
		const char *type = setting_text(contents, "layer_types", layer);

		if (traits[layer] & TRAIT_RECURS)
			cache->state_bytes += layer_state_elements(contents) * state_element_bytes;
		if (traits[layer] & TRAIT_ATTENDS)
			cache_add_layer(cache, reach, layer_elements(contents, layer, reach));
		if (traits[layer] & TRAIT_UNKNOWN ||
		    (word_is_among(type, "linear_attention") && !(traits[layer] & TRAIT_RECURS)))
			cache->unknown = "the model's kind of attention is not known";
	}
	if (setting(contents, "attention_chunk_size", 0))
		cache->unknown = "the model attends in chunks";
}

static bool describe_layers(struct model *model, const struct contents *contents, double layers,
			    GError **error)
{
	uint8_t traits[MODEL_MOST_LAYERS] = {0};

	if (layers < 1 || layers > MODEL_MOST_LAYERS) {
		model->cache.unknown =
			isfinite(layers) && layers > MODEL_MOST_LAYERS
				? "the model has over " G_STRINGIFY(MODEL_MOST_LAYERS) " layers"
				: "no config.json gives the model's layers";
		return true;
	}
	find_traits(contents, traits, layers);
	describe_cache(&model->cache, contents, traits, layers);
	for (size_t layer = 1; layer < layers; layer++)
		if ((traits[layer] ^ traits[0]) & TRAIT_SEEN)
			return fail(error,
				    "lacks the tensors of some of the %.0f layers that "
				    "config.json gives it",
				    layers);
	return true;
}

static bool check_kind(const struct contents *contents, GError **error)
{
	const char *name = setting_text(contents, "architectures", 0);

	if (setting(contents, "is_encoder_decoder", 0) ||
	    setting_count(contents, "cross_attention_layers"))
		return fail(error, "attends to an encoder's output, which its files do not size; "
				   "give --weight-bytes");
	if (name && g_regex_match_simple("MaskedLM|Classification|QuestionAnswering|Bert(a)?Model",
					 name, G_REGEX_RAW | G_REGEX_CASELESS, 0))
		return fail(error, "is a %.60s, which generates no tokens", name);
	for (size_t i = 0; i < contents->tensors->len; i++)
		if (strstr(contents_tensor(contents, i)->name, "base_model.model."))
			return fail(error, "is an adapter to a model; give the model itself");
	return true;
}

/* A model that sees or hears keeps its language model's settings apart. */
static void choose_scope(struct contents *contents)
{
	static const char *const scopes[] = {"text_config.", "llm_config.", "language_config.",
					     "thinker_config.text_config."};

	for (size_t i = 0; i < G_N_ELEMENTS(scopes) && !contents->scope; i++) {
		g_autofree char *keys =
			g_strconcat(scopes[i], "model_type ", scopes[i], "hidden_size", NULL);

		if (setting_count(contents, keys))
			contents->scope = g_strdup(scopes[i]);
	}
}

bool transformers_describe(struct model *model, struct contents *contents, GError **error)
{
	choose_scope(contents);

	const struct tensor_rules rules = {by_name, LAYER_PATTERN,
					   setting(contents, LAYERS, INFINITY)};

	model->experts = setting(contents, EXPERTS, 0);
	model->experts_used = setting(contents, EXPERTS_USED, 0);
	return check_kind(contents, error) && model_sum_tensors(model, contents, &rules, error) &&
	       describe_layers(model, contents, rules.layers, error);
}
