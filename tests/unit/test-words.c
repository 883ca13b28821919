#include "render/words.h"

static void test_short_names(void)
{
	static const char *const cases[][2] = {
		{"_Z12rms_norm_f32ILi256ELb1EEvPKfPf", "rms_norm_f32<256,true>"},
		{"_Z6matvecIL9ggml_type2ELi1EEvPKv", "matvec<2,1>"},
		{"_ZN4vllm12_GLOBAL__N_14normEPf", "norm"},
		{"void at::native::fill<4, at::native::FillFunctor<unsigned int> >(int)",
		 "fill<...>"},
		{"void cast<unsigned int>(int)", "cast<unsigned int>"},
		{"triton_poi_fused_0", "triton_poi_fused_0"},
		{"_ZN7cutlass13device_kernelINS_4gemm_cut_off", "device_kernel<...>"},
		{"_Z999short", "short"},
		{"odd<(name)", "odd<>"},
		{"(anonymous namespace)::scan(int)", "scan"},
		{"<unnamed>::scan(int)", "scan"},
		{"std::enable_if<(((8)>(0)))&&fits<Half>::value, void>::type vllm::norm<Half, "
		 "8>(int)",
		 "norm<Half,8>"},
		{"=HYPERLINK(\"a b\")", "=HYPERLINK(\"a b\")"},
		{"x; <b>y</b> alert(1)", "x; <b>y</b> alert(1)"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = words_short_name(cases[i][0]);

		g_assert_cmpstr(name, ==, cases[i][1]);
	}
}

static void test_quantities(void)
{
	static const struct {
		double value;
		enum unit unit;
		const char *words;
	} cases[] = {
		{0.01241, UNIT_SECONDS, "12.4 ms"}, {0.0009999, UNIT_SECONDS, "1.00 ms"},
		{4000, UNIT_SECONDS, "4000 s"},	    {0, UNIT_SECONDS, "0 s"},
		{999, UNIT_BYTES, "999 B"},	    {3.352e12, UNIT_BYTES_PER_S, "3.35 TB/s"},
		{1.2, UNIT_RATIO, "120.0%"},	    {NAN, UNIT_COUNT, "-"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *words = words_quantity(cases[i].value, cases[i].unit);

		g_assert_cmpstr(words, ==, cases[i].words);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/words/short-names", test_short_names);
	g_test_add_func("/words/quantities", test_quantities);
	return g_test_run();
}
