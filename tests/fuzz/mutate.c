/* Changed bytes mostly break the syntax, so these mostly put an extreme in place of a value. */
#include <sqlite3.h>
#include <string.h>

#include "fuzz.h"

#define GROWTH_BYTES 256

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

uint64_t extreme_word(GRand *random)
{
	static const int bits[] = {0, 1, 4, 8, 10, 16, 20, 24, 31, 32, 40, 48, 53, 61, 62, 63};
	uint64_t word = (UINT64_C(1) << PICK(random, bits)) - ONE_IN(random, 2);

	if (ONE_IN(random, 3))
		return g_rand_int_range(random, 0, 10);
	return ONE_IN(random, 5) ? -word : word;
}

const char *extreme_text(GRand *random)
{
	static const char *const others[] = {"2305843009213693", "1e308",  "-1e308", "1e999",
					     "1e-320",		 "0.0001", "null",   "\"\""};
	static char text[24];

	g_snprintf(text, sizeof(text), "%" G_GINT64_FORMAT, (int64_t)extreme_word(random));
	return ONE_IN(random, 4) ? PICK(random, others) : text;
}

static size_t random_place(const GString *file, GRand *random)
{
	return g_rand_int_range(random, 0, file->len + 1);
}

void mutate_bytes(GString *file, G_GNUC_UNUSED GRand *random)
{
	size_t size = file->len;

	g_string_set_size(file, size + GROWTH_BYTES);
	g_string_set_size(file, LLVMFuzzerMutate((uint8_t *)file->str, size, file->len));
}

static void change_number(GString *text, GRand *random)
{
	size_t start = random_place(text, random);

	start += strcspn(text->str + start, "0123456789");
	while (start && g_ascii_isdigit(text->str[start - 1]))
		start--;
	g_string_erase(text, start, strspn(text->str + start, "0123456789."));
	g_string_insert(text, start, extreme_text(random));
}

struct stretch {
	size_t start, length;
};

/* From one of the delimiters up to the next. */
static struct stretch random_stretch(const GString *text, const char *delimiters, GRand *random)
{
	size_t start = random_place(text, random);

	start += strcspn(text->str + start, delimiters);
	return (struct stretch){
		start, text->str[start] ? 1 + strcspn(text->str + start + 1, delimiters) : 0};
}

/* Drops a line, a field or a string, or puts another in its place or before it. */
static void change_stretch(GString *text, GRand *random)
{
	static const char *const kinds[] = {"\n", ",", "\"", "{"};
	const char *delimiters = PICK(random, kinds);
	struct stretch from = random_stretch(text, delimiters, random);
	struct stretch to = random_stretch(text, delimiters, random);
	g_autofree char *copy = g_strndup(text->str + from.start, from.length);
	int way = g_rand_int_range(random, 0, 3);

	g_string_erase(text, to.start, way == 0 ? 0 : to.length);
	g_string_insert(text, to.start, way == 1 ? "" : copy);
}

void mutate_text(GString *file, GRand *random)
{
	static fuzz_mutator *const ways[] = {mutate_bytes, change_number, change_number,
					     change_stretch};

	PICK(random, ways)(file, random);
}

void mutate_words(GString *file, GRand *random)
{
	uint64_t word = extreme_word(random);
	size_t bytes = ONE_IN(random, 2) ? 4 : 8;
	size_t start = random_place(file, random);

	if (ONE_IN(random, 2) || start + bytes > file->len)
		mutate_text(file, random);
	else
		memcpy(file->str + start, &word, bytes);
}

static int add_change(void *changes, G_GNUC_UNUSED int count, char **values,
		      G_GNUC_UNUSED char **names)
{
	g_ptr_array_add(changes, g_strdup(values[0] ? values[0] : ""));
	return 0;
}

/* Each is a query for statements, in which %1 stands for an extreme and %2 for a choice of rows. */
static const char *const change_queries[] = {
	"printf('UPDATE [%s] SET [%s] = %%1 WHERE %%2', t.name, c.name)",
	"printf('UPDATE [%s] SET [%s] = %%1 WHERE %%2', t.name, c.name)",
	"printf('UPDATE [%s] SET [%s] = [%s] + %%1 WHERE %%2', t.name, c.name, c.name)",
	"printf('DELETE FROM [%s] WHERE %%2', t.name)",
	"printf('INSERT INTO [%s] SELECT * FROM [%s] WHERE %%2', t.name, t.name)",
	"printf('ALTER TABLE [%s] DROP COLUMN [%s]', t.name, c.name)",
};

static void change_table(sqlite3 *db, GRand *random)
{
	g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *query =
		g_strdup_printf("SELECT %s FROM sqlite_master t, pragma_table_info(t.name) c",
				PICK(random, change_queries));
	g_autofree char *rows = g_strdup_printf("rowid %% %d = 1", g_rand_int_range(random, 2, 20));

	sqlite3_exec(db, query, add_change, changes, NULL);
	if (!changes->len)
		return;

	g_autoptr(GString) sql =
		g_string_new(changes->pdata[g_rand_int_range(random, 0, changes->len)]);

	g_string_replace(sql, "%2", ONE_IN(random, 4) ? "1" : rows, 0);
	g_string_replace(sql, "%1", extreme_text(random), 0);
	sqlite3_exec(db, sql->str, NULL, NULL, NULL);
}

void mutate_cells(GString *file, GRand *random)
{
	sqlite3_int64 size = 0;
	sqlite3 *db;

	if (ONE_IN(random, 4)) {
		LLVMFuzzerMutate((uint8_t *)file->str, file->len, MAX(file->len, 1));
		return;
	}
	sqlite3_open(":memory:", &db);
	sqlite3_deserialize(db, "main", memcpy(sqlite3_malloc(file->len + 1), file->str, file->len),
			    file->len, file->len,
			    SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE);
	change_table(db, random);

	unsigned char *bytes = sqlite3_serialize(db, "main", &size, 0);

	if (bytes)
		g_string_append_len(g_string_truncate(file, 0), (char *)bytes, size);
	sqlite3_free(bytes);
	sqlite3_close(db);
}
