#include "export/sql-writer.h"

#include <sqlite3.h>

/* Most of an insert's cost is for the statement, not the row. */
#define BATCH_ROWS 64

struct sql_writer {
	sqlite3 *connection;
	GPtrArray *tables;
	char *failure;
};

struct sql_table {
	struct sql_writer *writer;
	char *name;
	bool has_owner;
	const struct column *columns;
	size_t column_count;
	GArray *types;		    /* enum cell_type, of the columns that are written */
	sqlite3_stmt *insert_batch; /* NULL until one is full */
	const struct column *id;    /* NULL if it has none */
	int64_t last_id;	    /* the largest so far, or 0 */

	/* The batch under way */
	union cell *cells;
	size_t cell_count;
	GStringChunk *texts;
};

static void check(struct sql_writer *writer, int status)
{
	if (status != SQLITE_OK && status != SQLITE_DONE && !writer->failure)
		writer->failure = g_strdup(sqlite3_errmsg(writer->connection));
}

static void execute(struct sql_writer *writer, const char *sql)
{
	if (!writer->failure)
		check(writer, sqlite3_exec(writer->connection, sql, NULL, NULL, NULL));
}

static void table_free(void *data)
{
	struct sql_table *table = data;

	sqlite3_finalize(table->insert_batch);
	g_string_chunk_free(table->texts);
	g_array_unref(table->types);
	g_free(table->cells);
	g_free(table->name);
	g_free(table);
}

/* For the cells that the table holds now. */
static sqlite3_stmt *insert_new(const struct sql_table *table)
{
	g_autoptr(GString) sql = g_string_new(NULL);
	sqlite3_stmt *insert = NULL;

	g_string_printf(sql, "INSERT OR FAIL INTO \"%s\" VALUES (?", table->name);
	for (size_t i = 1; i < table->cell_count; i++)
		g_string_append(sql, i % table->types->len ? ", ?" : "), (?");
	g_string_append_c(sql, ')');
	check(table->writer,
	      sqlite3_prepare_v2(table->writer->connection, sql->str, -1, &insert, NULL));
	return insert;
}

static void bind(sqlite3_stmt *insert, int place, enum cell_type type, union cell cell)
{
	if (type == CELL_TEXT && cell.text)
		sqlite3_bind_text(insert, place, cell.text, -1, SQLITE_STATIC);
	else if (type == CELL_NUMBER && isfinite(cell.number))
		sqlite3_bind_double(insert, place, cell.number);
	else if (type == CELL_INTEGER && cell.integer != SQL_NO_INTEGER)
		sqlite3_bind_int64(insert, place, cell.integer);
	else if (type == CELL_FLAG)
		sqlite3_bind_int(insert, place, cell.flag);
	else
		sqlite3_bind_null(insert, place);
}

static void write_batch(struct sql_table *table, sqlite3_stmt *insert)
{
	for (size_t i = 0; insert && i < table->cell_count;)
		for (size_t column = 0; column < table->types->len; column++, i++)
			bind(insert, i + 1, g_array_index(table->types, enum cell_type, column),
			     table->cells[i]);
	if (insert)
		check(table->writer, sqlite3_step(insert));
	sqlite3_reset(insert);
	g_string_chunk_clear(table->texts);
	table->cell_count = 0;
}

struct sql_writer *sql_writer_new(const char *path)
{
	struct sql_writer *writer = g_new0(struct sql_writer, 1);

	writer->tables = g_ptr_array_new_with_free_func(table_free);
	check(writer, sqlite3_open_v2(path, &writer->connection,
				      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
	/* A file that is not finished is thrown away, so it needs no journal. */
	execute(writer, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
	return writer;
}

const char *sql_writer_finish(struct sql_writer *writer)
{
	for (size_t i = 0; i < writer->tables->len && !writer->failure; i++) {
		struct sql_table *table = writer->tables->pdata[i];
		sqlite3_stmt *insert = table->cell_count ? insert_new(table) : NULL;

		write_batch(table, insert);
		sqlite3_finalize(insert);
	}
	execute(writer, "COMMIT");
	return writer->failure;
}

void sql_writer_free(struct sql_writer *writer)
{
	g_ptr_array_unref(writer->tables);
	sqlite3_close(writer->connection);
	g_free(writer->failure);
	g_free(writer);
}

static bool is_id(const struct column *column)
{
	return column->type == CELL_INTEGER && g_str_equal(column->key, "id");
}

static const char *type_name(const struct column *column)
{
	if (column->type == CELL_TEXT)
		return "TEXT";
	if (column->type == CELL_NUMBER)
		return "REAL";
	return is_id(column) ? "INTEGER PRIMARY KEY" : "INTEGER";
}

static void define_column(struct sql_table *table, GString *definitions,
			  const struct column *column)
{
	g_string_append_printf(definitions, "%s\"%s\" %s", definitions->len ? ", " : "",
			       column->key, type_name(column));
	g_array_append_val(table->types, column->type);
	if (is_id(column))
		table->id = column;
}

struct sql_table *sql_table_new(struct sql_writer *writer, const char *name, const char *owner,
				const struct column *columns, size_t count)
{
	g_autoptr(GString) definitions = g_string_new(NULL);
	struct sql_table *table = g_new(struct sql_table, 1);

	*table = (struct sql_table){
		.writer = writer,
		.name = g_strdup(name),
		.has_owner = owner,
		.columns = columns,
		.column_count = count,
		.types = g_array_new(FALSE, FALSE, sizeof(enum cell_type)),
		.cells = g_new(union cell, BATCH_ROWS * (count + 1)),
		.texts = g_string_chunk_new(4096),
	};
	g_ptr_array_add(writer->tables, table);
	if (owner)
		define_column(table, definitions,
			      &(struct column){.key = owner, .type = CELL_INTEGER});
	for (size_t i = 0; i < count; i++)
		if (columns[i].key)
			define_column(table, definitions, &columns[i]);

	g_autofree char *create =
		g_strdup_printf("CREATE TABLE \"%s\" (%s)", name, definitions->str);

	execute(writer, create);
	return table;
}

static const char *keep_text(struct sql_table *table, const char *text)
{
	g_autofree char *mended = g_str_is_ascii(text) ? NULL : g_utf8_make_valid(text, -1);

	return g_string_chunk_insert(table->texts, mended ? mended : text);
}

/* A row with no id gets the next one, and is appended without a search of the table. */
static int64_t keep_id(struct sql_table *table, int64_t id)
{
	bool is_next = id == table->last_id + 1;

	table->last_id = MAX(table->last_id, id);
	return is_next ? SQL_NO_INTEGER : id;
}

void sql_table_add(struct sql_table *table, int64_t owner, const union cell *cells)
{
	union cell *kept = table->cells + table->cell_count;

	if (table->writer->failure)
		return;
	if (table->has_owner)
		kept++->integer = owner;
	for (size_t i = 0; i < table->column_count; i++) {
		if (!table->columns[i].key)
			continue;
		if (table->columns[i].type == CELL_TEXT && cells[i].text)
			kept++->text = keep_text(table, cells[i].text);
		else if (&table->columns[i] == table->id)
			kept++->integer = keep_id(table, cells[i].integer);
		else
			*kept++ = cells[i];
	}
	table->cell_count += table->types->len;
	if (table->cell_count < BATCH_ROWS * table->types->len)
		return;
	if (!table->insert_batch)
		table->insert_batch = insert_new(table);
	write_batch(table, table->insert_batch);
}
