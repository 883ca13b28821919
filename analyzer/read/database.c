#include "read/database.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "error.h"
#include "files/scratch.h"
#include "read/decimal.h"
#include "read/input-file.h"

#define BLOCK_BYTES (1 << 17)
#define VALUE_LIMIT_BYTES (8 << 20)

struct database {
	struct trace *trace;
	const char *path;
	sqlite3 *connection;
	GPtrArray *string_tables;
	GError *failure;
};

struct database_strings {
	struct database *db;
	sqlite3_stmt *lookup; /* NULL if `known` has them all */
	GHashTable *known;
};

static void refuse(struct database *db, const char *cause)
{
	if (!db->failure)
		g_set_error(&db->failure, GPUTAP_ERROR, 0, "%s: %s", db->path, cause);
}

static bool succeeded(struct database *db, int status)
{
	if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
		return true;
	if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB)
		refuse(db, "the SQLite file is truncated or damaged; copy or export it again");
	refuse(db, status == SQLITE_TOOBIG ? "an SQLite value of over 8 MiB"
					   : sqlite3_errmsg(db->connection));
	return false;
}

static bool unpack_into(struct input_file *file, FILE *out, const char *path, GError **error)
{
	g_autofree char *block = g_malloc(BLOCK_BYTES);
	ssize_t length;

	while ((length = input_file_read(file, block, BLOCK_BYTES, error)) > 0)
		if (fwrite(block, 1, length, out) != (size_t)length || fflush(out) != 0)
			return fail(error, "%s: cannot unpack it into %s: %s; set TMPDIR", path,
				    g_get_tmp_dir(), g_strerror(errno));
	if (!length && input_file_is_cut_short(file))
		return fail(error, "%s: truncated, and part of an SQLite file cannot be read",
			    path);
	return !length;
}

/* SQLite needs to seek, so it gets a temporary copy. */
static FILE *unpack(struct input_file *file, const char *path, char **name, GError **error)
{
	g_autoptr(GError) cause = NULL;
	int descriptor = g_file_open_tmp("gputap-XXXXXX", name, &cause);
	FILE *out = descriptor < 0 ? NULL : fdopen(descriptor, "we");

	if (cause)
		g_set_error(error, GPUTAP_ERROR, 0, "%s: cannot unpack it: %s; set TMPDIR", path,
			    cause->message);
	if (out)
		scratch_watch(*name);
	if (out && !unpack_into(file, out, path, error)) {
		scratch_remove(*name);
		fclose(out);
		return NULL;
	}
	return out;
}

/* Immutable needs no locks and no writable folder, but would miss what is in a write-ahead log. */
static void connect_to(struct database *db, const char *path)
{
	g_autofree char *absolute = g_canonicalize_filename(path, NULL);
	g_autofree char *escaped = g_uri_escape_string(absolute, "/", FALSE);
	g_autofree char *log = g_strconcat(path, "-wal", NULL);
	g_autofree char *uri =
		g_strconcat("file://", escaped,
			    g_file_test(log, G_FILE_TEST_EXISTS) ? "" : "?immutable=1", NULL);

	trace_expect_file(db->trace, log);
	if (!succeeded(db,
		       sqlite3_open_v2(uri, &db->connection,
				       SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX,
				       NULL)))
		return;
	/* The file is data: nothing that its schema defines is run. */
	sqlite3_db_config(db->connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_db_config(db->connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_drop_modules(db->connection, NULL);
	sqlite3_limit(db->connection, SQLITE_LIMIT_LENGTH, VALUE_LIMIT_BYTES);
	succeeded(db, sqlite3_exec(db->connection, "SELECT 1 FROM sqlite_master LIMIT 1", NULL,
				   NULL, NULL));
}

static void strings_free(void *data)
{
	struct database_strings *strings = data;

	sqlite3_finalize(strings->lookup);
	g_hash_table_unref(strings->known);
	g_free(strings);
}

struct database *database_open(struct trace *trace, const char *path, GError **error)
{
	g_autoptr(input_file) file = input_file_open(path, error);
	g_autofree char *copy = NULL;
	FILE *out = NULL;

	if (!file || (input_file_is_gzipped(file) && !(out = unpack(file, path, &copy, error))))
		return NULL;

	g_autoptr(database) db = g_new0(struct database, 1);

	db->trace = trace;
	db->path = path;
	db->string_tables = g_ptr_array_new_with_free_func(strings_free);
	connect_to(db, copy ? copy : path);
	if (out) {
		scratch_remove(copy);
		fclose(out);
	}
	return database_check(db, error) ? g_steal_pointer(&db) : NULL;
}

void database_close(struct database *db)
{
	g_ptr_array_unref(db->string_tables);
	sqlite3_close(db->connection);
	g_clear_error(&db->failure);
	g_free(db);
}

bool database_check(struct database *db, GError **error)
{
	return !db->failure || fail(error, "%s", db->failure->message);
}

bool database_has_column(struct database *db, const char *table, const char *column)
{
	return sqlite3_table_column_metadata(db->connection, NULL, table, column, NULL, NULL, NULL,
					     NULL, NULL) == SQLITE_OK;
}

bool database_has_table(struct database *db, const char *table)
{
	return database_has_column(db, table, NULL);
}

static sqlite3_stmt *prepare(struct database *db, const char *sql)
{
	sqlite3_stmt *statement = NULL;

	if (!db->failure)
		succeeded(db, sqlite3_prepare_v2(db->connection, sql, -1, &statement, NULL));
	return statement;
}

/* Pages that point at one another can make a table endless. */
static bool step(struct database *db, sqlite3_stmt *statement)
{
	int status = db->failure || !trace_admit(db->trace) ? SQLITE_DONE : sqlite3_step(statement);

	return succeeded(db, status) && status == SQLITE_ROW;
}

bool database_has_view(struct database *db, const char *view)
{
	sqlite3_stmt *statement = prepare(db, "SELECT 1 FROM sqlite_master WHERE name = ?");

	sqlite3_bind_text(statement, 1, view, -1, SQLITE_STATIC);

	bool found = step(db, statement);

	sqlite3_finalize(statement);
	return found;
}

static void refuse_computed_columns(struct database *db, const char *table)
{
	enum { HIDDEN_COLUMN = 6, COMPUTED_WHEN_READ = 2 };
	g_autofree char *sql = g_strdup_printf("PRAGMA table_xinfo([%s])", table);
	sqlite3_stmt *columns = prepare(db, sql);

	while (step(db, columns))
		if (sqlite3_column_int(columns, HIDDEN_COLUMN) == COMPUTED_WHEN_READ)
			refuse(db, "a table has a computed column, as no profiler's does");
	sqlite3_finalize(columns);
}

static void append_column(struct database *db, GString *sql, const char *table, const char *choices)
{
	g_auto(GStrv) names = g_strsplit(choices, "|", -1);

	g_string_append(sql, "coalesce(");
	for (char **name = names; *name; name++)
		if (database_has_column(db, table, *name))
			g_string_append_printf(sql, "[%s],", *name);
	g_string_append(sql, "NULL,NULL),");
}

void database_scan(struct database *db, const char *table, const char *columns, database_row *take,
		   void *data)
{
	if (!database_has_table(db, table))
		return;

	g_auto(GStrv) names = g_strsplit(columns, " ", -1);
	g_autoptr(GString) sql = g_string_new("SELECT ");

	refuse_computed_columns(db, table);
	for (char **name = names; *name; name++)
		append_column(db, sql, table, *name);
	g_string_append_printf(g_string_truncate(sql, sql->len - 1), " FROM [%s]", table);

	sqlite3_stmt *statement = prepare(db, sql->str);

	while (step(db, statement))
		take(data, statement);
	sqlite3_finalize(statement);
}

int64_t database_integer(sqlite3_stmt *row, int column)
{
	int64_t value = sqlite3_column_int64(row, column);

	return CLAMP(value, DECIMAL_EARLIEST_NS, DECIMAL_LIMIT);
}

bool database_is_null(sqlite3_stmt *row, int column)
{
	return sqlite3_column_type(row, column) == SQLITE_NULL;
}

const char *database_text(struct database *db, sqlite3_stmt *row, int column)
{
	const char *text = (const char *)sqlite3_column_text(row, column);

	return trace_intern(db->trace, text ? text : "", text ? strlen(text) : 0);
}

static void take_string(void *data, sqlite3_stmt *row)
{
	struct database_strings *strings = data;

	g_hash_table_insert(strings->known, GSIZE_TO_POINTER(database_integer(row, 0)),
			    (void *)database_text(strings->db, row, 1));
}

/* Without a key, as in a copy made by CREATE TABLE AS, each lookup would read the whole table. */
struct database_strings *database_strings(struct database *db, const char *table,
					  const char *column)
{
	struct database_strings *strings = g_new0(struct database_strings, 1);
	g_autofree char *sql = g_strdup_printf("SELECT [%s] FROM [%s] WHERE id = ?", column, table);
	g_autofree char *columns = g_strconcat("id ", column, NULL);
	int keyed = 0;

	strings->db = db;
	strings->known = g_hash_table_new(NULL, NULL);
	g_ptr_array_add(db->string_tables, strings);
	sqlite3_table_column_metadata(db->connection, NULL, table, "id", NULL, NULL, NULL, &keyed,
				      NULL);
	refuse_computed_columns(db, table);
	if (keyed)
		strings->lookup = prepare(db, sql);
	else
		database_scan(db, table, columns, take_string, strings);
	return strings;
}

const char *database_string(struct database_strings *strings, int64_t id)
{
	const char *text = g_hash_table_lookup(strings->known, GSIZE_TO_POINTER(id));

	if (text || !strings->lookup)
		return text ? text : "";
	sqlite3_bind_int64(strings->lookup, 1, id);
	text = step(strings->db, strings->lookup) ? database_text(strings->db, strings->lookup, 0)
						  : "";
	sqlite3_reset(strings->lookup);
	/* The key may turn out to be of no use. */
	strings->db->trace->room -=
		sqlite3_stmt_status(strings->lookup, SQLITE_STMTSTATUS_FULLSCAN_STEP, true);
	g_hash_table_insert(strings->known, GSIZE_TO_POINTER(id), (void *)text);
	return text;
}
