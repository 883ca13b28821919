#include "map/word-map.h"

#define KEYS 700

static uint64_t key_at(uint64_t index)
{
	/* Small numbers, aligned addresses, and words whose halves cancel. */
	return index % 3 == 0 ? index : index % 3 == 1 ? index << 21 : index << 32 | index;
}

static void assert_holds(const struct word_map *map, const uint64_t *values)
{
	size_t count = 0;

	for (size_t i = 0; i < KEYS; i++) {
		g_assert_cmpuint(word_map_get(map, key_at(i)), ==, values[i]);
		count += values[i] != 0;
	}
	g_assert_cmpuint(map->count, ==, count);
}

static bool is_odd(uint64_t value, G_GNUC_UNUSED void *data)
{
	return value % 2;
}

static void test_it_agrees_with_an_array(void)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	uint64_t values[KEYS] = {0};
	struct word_map map;

	word_map_init(&map);
	for (int round = 0; round < 100; round++) {
		for (int turn = 0; turn < 500; turn++) {
			size_t i = g_rand_int_range(dice, 0, KEYS);

			if (g_rand_int_range(dice, 0, 10) < round % 10) {
				g_assert_cmpuint(word_map_take(&map, key_at(i)), ==, values[i]);
				values[i] = 0;
			} else {
				values[i] = g_rand_int_range(dice, 1, 1000);
				word_map_set(&map, key_at(i), values[i]);
			}
		}
		assert_holds(&map, values);
		word_map_rebuild(&map, is_odd, NULL);
		for (size_t i = 0; i < KEYS; i++)
			values[i] *= values[i] % 2;
		assert_holds(&map, values);
	}
	word_map_clear(&map);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/word-map/agrees-with-an-array", test_it_agrees_with_an_array);
	return g_test_run();
}
