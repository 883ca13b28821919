#include <signal.h>

#include "live/server.h"
#include "live/view.h"
#include "terminal/terminal.h"
#include "verbs/verb.h"

#define INTERVAL_MIN_S 0.1
#define INTERVAL_MAX_S 3600
/* A signal that comes just before a wait is noticed this soon. */
#define NAP_MS 100
#define ENTER_SCREEN "\033[?1049h"
#define LEAVE_SCREEN "\033[?1049l"

struct session {
	struct watch watch;
	struct server *server; /* NULL without --listen */
	int64_t interval_us;
	bool on_screen;
	char *title;
	char *remark;  /* the latest note, since the screen wipes stderr away */
	char *printed; /* the latest view, without its rates */
};

static volatile sig_atomic_t stops;

static void count_stop(G_GNUC_UNUSED int number)
{
	stops++;
}

static bool serve_meanwhile(void *data)
{
	struct session *session = data;

	if (session->server)
		server_serve(session->server, 0);
	return !stops;
}

static void session_wait(struct session *session, int64_t until_us)
{
	for (int64_t left_us; !stops && (left_us = until_us - g_get_monotonic_time()) > 0;) {
		int wait_ms = MIN(left_us / 1000 + 1, NAP_MS);

		if (session->server)
			server_serve(session->server, wait_ms);
		else
			g_usleep(wait_ms * 1000);
	}
}

static void session_print_news(struct session *session, bool rates)
{
	g_autofree char *steady = view_compose(&session->watch, false);
	g_autofree char *view = view_compose(&session->watch, rates);

	if (!*steady || g_strcmp0(steady, session->printed) == 0)
		return;
	printf("%s%s", session->printed && session->watch.format == FORMAT_TEXT ? "\n" : "", view);
	fflush(stdout);
	g_free(session->printed);
	session->printed = g_steal_pointer(&steady);
}

static void session_draw(struct session *session)
{
	const GPtrArray *notes = session->watch.notes;
	g_autofree char *view = view_compose(&session->watch, true);

	if (notes->len) {
		g_free(session->remark);
		session->remark = g_strdup(notes->pdata[notes->len - 1]);
	}
	view_draw(stdout, session->title, session->remark, *view ? view : "Waiting for GPU work.");
}

static void session_show(struct session *session)
{
	messages_print(session->watch.notes);
	if (session->on_screen)
		session_draw(session);
	else if (!session->server)
		session_print_news(session, true);
	g_ptr_array_set_size(session->watch.notes, 0);
}

static bool session_follow(struct session *session, GError **error)
{
	while (!stops && !ferror(stdout)) {
		int64_t due_us = g_get_monotonic_time() + session->interval_us;

		if (!watch_update(&session->watch, REACH_WHOLE_PASSES, error))
			return false;
		session_show(session);
		session_wait(session, due_us);
	}
	return true;
}

static bool session_run(struct session *session, GError **error)
{
	const struct sigaction action = {.sa_handler = count_stop, .sa_flags = SA_RESTART};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	session->on_screen =
		session->watch.format == FORMAT_TEXT && terminal_is_interactive(stdout);
	if (session->on_screen) {
		fputs(ENTER_SCREEN, stdout);
		view_draw(stdout, session->title, NULL, "");
	}

	bool followed = session_follow(session, error);

	if (session->on_screen)
		fputs(LEAVE_SCREEN, stdout);
	/* The last view is of all that there is, unless a second signal cuts that short. */
	stops = 0;
	return followed;
}

static bool session_conclude(struct session *session, GError **error)
{
	if (!watch_update(&session->watch, REACH_ALL, error))
		return false;
	session_print_news(session, false);
	messages_print(session->watch.notes);
	return true;
}

static bool parse_interval(const char *text, int64_t *interval_us, GError **error)
{
	char *end = "";
	double seconds = text ? g_ascii_strtod(text, &end) : 1;

	if ((*end && strcmp(end, "s") != 0) ||
	    !(seconds >= INTERVAL_MIN_S && seconds <= INTERVAL_MAX_S))
		return fail(error, "--interval %s: give seconds, from %g to %d", text,
			    INTERVAL_MIN_S, INTERVAL_MAX_S);
	*interval_us = seconds * G_USEC_PER_SEC;
	return true;
}

/* The shim makes the directory when its engine first uses a GPU, so it may be yet to come. */
static bool check_directory(char *const *arguments, bool may_come, GError **error)
{
	const char *path = arguments[0];
	g_autofree char *whole = g_canonicalize_filename(path, NULL);
	g_autofree char *parent = g_path_get_dirname(whole);

	if (arguments[1])
		return fail(error, "%s: watch takes one directory", arguments[1]);
	if (g_file_test(path, G_FILE_TEST_EXISTS))
		return g_file_test(path, G_FILE_TEST_IS_DIR) ||
		       fail(error, "%s: not a directory; give the one that holds the logs", path);
	if (!may_come || !g_file_test(parent, G_FILE_TEST_IS_DIR))
		return fail(error, "%s: no such directory", path);

	g_autofree char *message = g_strconcat(path, " does not exist yet; waiting for it", NULL);

	message_print(message);
	return true;
}

static char *expose(void *session)
{
	return watch_expose(&((struct session *)session)->watch);
}

static bool session_listen(struct session *session, const char *address, GError **error)
{
	session->server = server_new(address, expose, session, error);
	if (!session->server)
		return false;

	g_autofree char *message = g_strconcat("serving ", server_url(session->server), NULL);

	message_print(message);
	return true;
}

static bool session_watch(struct session *session, const char *path, bool once, GError **error)
{
	session->watch.keep_going = serve_meanwhile;
	session->watch.data = session;
	watch_init(&session->watch, path);
	session->title = g_strconcat("gputap watch ", path, session->server ? ", serving " : NULL,
				     session->server ? server_url(session->server) : NULL, NULL);

	bool done = (once || session_run(session, error)) && session_conclude(session, error);

	if (done && once && !session->printed)
		done = fail(error, "%s: no log here holds GPU work", path);
	watch_clear(&session->watch);
	g_clear_pointer(&session->server, server_free);
	g_free(session->title);
	g_free(session->remark);
	g_free(session->printed);
	return done;
}

int verb_watch(int argc, char **argv, GError **error)
{
	static char *address, *interval;
	static gboolean once;
	static const GOptionEntry entries[] = {
		{"listen", 0, 0, G_OPTION_ARG_FILENAME, &address,
		 "Serve /metrics there; on loopback if only a port is given", "[ADDR:]PORT"},
		{"interval", 0, 0, G_OPTION_ARG_FILENAME, &interval, "Seconds between updates (1)",
		 "SECONDS"},
		{"once", 0, 0, G_OPTION_ARG_NONE, &once, "Show the view once, and exit", NULL},
		{0},
	};
	static const struct syntax syntax = {
		.arguments = "DIR",
		.summary = "Follow the logs in a directory as they grow, until interrupted.",
		.analyses = true,
		.entries = entries,
	};
	struct session session = {0};
	struct options options;

	if (!options_parse(&options, &syntax, argc, argv, error) ||
	    !parse_interval(interval, &session.interval_us, error) ||
	    !options_check_names(&options, error) ||
	    !check_directory(options.arguments, !once, error) ||
	    (address && !session_listen(&session, address, error)))
		return EXIT_USAGE;
	session.watch = (struct watch){.options = options.run, .format = options.format};
	return session_watch(&session, options.arguments[0], once, error) ? EXIT_SUCCESS
									  : EXIT_USAGE;
}
