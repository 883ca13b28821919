/* The step finder's score on made-up programs. `test-behaviours FIRST COUNT` scores other seeds,
 * and tells of every scene that is not right. */
#include <stdio.h>

#include "scene.h"

#define SCENES 400

static struct score score_seeds(guint32 first, guint32 count, void (*tell)(const char *, ...))
{
	struct score sum = {0};

	for (guint32 seed = first; seed - first < count; seed++) {
		g_autoptr(GString) story = g_string_new(NULL);
		struct score score = scene_score(seed, story);

		if (!score_is_perfect(&score))
			tell("%u of %u, %u extra, %u wrong counts, %u false decodes: %s\n",
			     score.right, score.steps, score.extra, score.wrong_tokens,
			     score.false_decodes, story->str);
		sum.steps += score.steps;
		sum.right += score.right;
		sum.missed += score.missed;
		sum.extra += score.extra;
		sum.wrong_tokens += score.wrong_tokens;
		sum.false_decodes += score.false_decodes;
	}
	tell("%u of %u steps right (%.2f%%), %u missed, %u extra, %u wrong counts, %u false "
	     "decodes\n",
	     sum.right, sum.steps, 100.0 * sum.right / MAX(sum.steps + sum.extra, 1), sum.missed,
	     sum.extra, sum.wrong_tokens, sum.false_decodes);
	return sum;
}

static void test_steps_are_found_whatever_the_engine_does(void)
{
	struct score score = score_seeds(0, SCENES, g_test_message);

	g_assert_cmpuint(score.steps, >, 10 * SCENES);
	g_assert_cmpuint(100ULL * score.right, >=, 99ULL * (score.steps + score.extra));
	g_assert_cmpuint(score.wrong_tokens, ==, 0);
	g_assert_cmpuint(score.false_decodes, ==, 0);
}

static void test_witnesses_that_agree_by_chance_give_no_count(void)
{
	static const guint32 seeds[] = {
		644,	  /* a cold start joins three passes */
		2978,	  /* two drafts are as deep as their model */
		4056,	  /* a short sampler follows a loop over experts */
		4630,	  /* a fixed buffer nearly fits the grids */
		6169,	  /* an encoder's result divides by its tokens */
		6393,	  /* a mixed step's tokens look like its sequences' padding */
		8386,	  /* the trace starts in a sampler that uploads its settings */
		9684,	  /* each sequence verifies two tokens */
		14818,	  /* a product runs a block a processor, for twice as many tokens */
		20437,	  /* a kernel of two blocks a token sits where the norm does */
		23076,	  /* a draft is swept with its model */
		26092,	  /* a graph has the grids of an eager pass */
		27019,	  /* the next pass follows the output */
		41063,	  /* the trace starts amid padded inputs */
		57560,	  /* drafts outnumber the steps */
		100035,	  /* diffusion narrows to one block, as a sampler does */
		100068,	  /* a drafting layer has a sampler too */
		103243,	  /* a draft has as many layers as its model has groups */
		106108,	  /* a collective runs between the head and the sampler */
		139690,	  /* labels of 8 bytes, and kernels of two blocks a token */
		155936,	  /* fixed buffers fit the padding */
		400565,	  /* a pipeline's receive sits where the norm does */
		437103,	  /* a few ids of 8 bytes, and kernels of two blocks a token */
		500195,	  /* the trace ends in a pass's first layer */
		500408,	  /* another thread reads back, a step late */
		500439,	  /* a loss narrows to one number */
		500674,	  /* a pass's two groups of layers look like two passes */
		501600,	  /* a pipeline's first stage reads back its inputs */
		502771,	  /* passes of two layers look like one pass's layers */
		613889,	  /* the ids that come back fit a graph's padding */
		703514,	  /* an encoder returns 16 bytes a token */
		706714,	  /* a prompt's last layer, which keeps one row, is all that is placed */
		706945,	  /* late ids fit a collective's grid */
		708227,	  /* one sequence and its offsets go up beside its drafts */
		717185,	  /* the next pass's check of its mask looks like a flag */
		2000399,  /* grids grow as if for more tokens than the norm has */
		2026496,  /* the logits of one row are as wide as a batch */
		2034125,  /* a kernel of one block runs between a graph's pieces */
		2053924,  /* a short prompt looks like one row's padding */
		2085746,  /* the last of several joined passes is smaller */
		2095044,  /* a router runs kernels of one block for two rows */
		2115506,  /* the embedding gathers half of what the layers agree on */
		2194351,  /* an encoder's grids are taken for its tokens */
		2329888,  /* a mixed step's tokens divide by its sequences */
		2363998,  /* an encoder's batches shrink as a decode batch does */
		2430735,  /* one row's logits are as wide as joined prompts */
		2483810,  /* whole passes are taken for layers */
		2500160,  /* a whole pass is taken for the next one's draft */
		2573427,  /* the trace ends between a streamer's ids and the flag */
		2579282,  /* a drafting layer has the only grids that are seen */
		2718053,  /* a model's odd layers look like seams, as a drafting layer follows */
		2884040,  /* a prompt of two tokens, and one sequence, go up alike */
		2933045,  /* a loss looks like the id of a verifying step */
		3046619,  /* the trace ends in a layer with few experts */
		3206331,  /* a prompt's ids fit its batch's sequences */
		3532483,  /* the first of many joined passes has the inputs */
		3661549,  /* a drafting layer is like only three of its model's */
		4043116,  /* a draft's pass is swept with a prompt's */
		5146632,  /* the trace starts in the last layer of a prompt */
		5204977,  /* two equal passes are joined to a smaller one */
		5253519,  /* an encoder's passes are all joined, and the first size recurs */
		5377866,  /* a drafting layer draws the sampler into the layers */
		5783077,  /* the offsets are the only upload that is left */
		6071238,  /* a stage's own pass seems shallow, and has no count */
		6502203,  /* a drafting layer is of the kind that the model has fewest of */
		6952200,  /* a last stage's joined passes look like one and its drafts */
		7110376,  /* a collective of one block ends a prompt of two tokens */
		9318941,  /* several kernels run a block a processor */
		9344309,  /* a loop over experts looks like the layers, and they like drafts */
		10005132, /* a product's tiles are as many as a mixed step's sequences */
		10132503, /* an encoder has as many tokens as its last batch had sequences */
		10224971, /* joined passes begin with a padded prompt */
		11149905, /* most kernels run one block for two tokens */
		11239791, /* the last pass's sampler lies before a whole graph */
		11289143, /* twice the tokens are uploaded in both widths too */
		11298303, /* a pass lacks its first weights, as another model would */
		12146979, /* a kernel of eight blocks a token has fitted other passes */
		13097929, /* a product's tiles fit two fixed buffers */
		13108352, /* a fixed buffer pads to a prompt's tokens */
		13273853, /* a stage's joined passes look like one with its drafts */
		13444033, /* many shallow passes are joined */
		13519024, /* no kernel is seen to open the layers */
		14257373, /* single words go up beside the three tokens to verify */
		14279858, /* the last pass's sampler looks like an embedding */
		14298346, /* the trace starts at a kernel of one block */
		30118217, /* the trace ends in a prompt whose experts look like its layers */
		30205893, /* an optimizer's loop looks like the layers */
		30290341, /* two fixed buffers fit the first step, and all near it */
		60142747, /* a fixed buffer fits a kernel of eight blocks a padded row */
		40010562, /* a norm of two blocks a token fits a fixed buffer */
		40084366, /* training on short batches looks like verifying drafts */
		40215001, /* the trace ends before the sampler, and experts mislead the rulers */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(seeds); i++) {
		struct score score = score_seeds(seeds[i], 1, g_test_message);

		g_assert_cmpuint(score.wrong_tokens + score.false_decodes + score.extra, ==, 0);
	}
}

static void test_parts_of_a_pass_get_no_count(void)
{
	static const guint32 seeds[] = {
		2119095,  /* a padded graph is cut, in a trace without calls */
		4279192,  /* most of a part's layers lie before its motif */
		4424411,  /* the last part has the sampler */
		4670711,  /* the parts outnumber the steps in sight */
		5712555,  /* a prompt's halves look like drafts */
		9366992,  /* a padded graph is cut into its groups of layers */
		10092898, /* the second of two layers goes with the next pass */
		11083332, /* the first kernels of a graph go with the pass before */
		13123581, /* the trace ends in a pass that is cut into its groups of layers */
		13352315, /* most of the last pass goes with the one before */
		14393418, /* the end of a prompt looks like the first step's drafts */
		14795206, /* the cuts fall amid the layers */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(seeds); i++)
		g_assert_cmpuint(score_seeds(seeds[i], 1, g_test_message).wrong_tokens, ==, 0);
}

int main(int argc, char **argv)
{
	if (argc == 3 && g_ascii_isdigit(*argv[1])) {
		score_seeds(g_ascii_strtoull(argv[1], NULL, 10),
			    g_ascii_strtoull(argv[2], NULL, 10), g_print);
		return 0;
	}
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/behaviours/score", test_steps_are_found_whatever_the_engine_does);
	g_test_add_func("/behaviours/chance", test_witnesses_that_agree_by_chance_give_no_count);
	g_test_add_func("/behaviours/parts", test_parts_of_a_pass_get_no_count);
	return g_test_run();
}
