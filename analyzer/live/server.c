#include "live/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdbool.h>
#include <unistd.h>

#include "error.h"

/* A further client takes the place of the oldest, so that stalled ones cannot keep a scrape out.
 * The library's limit leaves room for those that are on their way out. */
#define CLIENT_LIMIT 64
#define CONNECTION_LIMIT (2 * CLIENT_LIMIT)
#define CONNECTION_TIMEOUT_S 30
#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct server {
	struct MHD_Daemon *daemon;
	GQueue clients; /* struct MHD_Connection, the oldest first */
	char *url;
	server_source *source;
	void *data;
};

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *text)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
				status == MHD_HTTP_OK ? METRICS_TYPE : "text/plain");
	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");

	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result handle(void *data, struct MHD_Connection *connection, const char *url,
			      const char *method, G_GNUC_UNUSED const char *version,
			      G_GNUC_UNUSED const char *body, G_GNUC_UNUSED size_t *body_bytes,
			      G_GNUC_UNUSED void **state)
{
	const struct server *server = data;

	if (!g_str_equal(url, "/metrics"))
		return respond(connection, MHD_HTTP_NOT_FOUND, "gputap serves only /metrics\n");
	if (!g_str_equal(method, "GET") && !g_str_equal(method, "HEAD"))
		return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET\n");

	g_autofree char *text = server->source(server->data);

	if (!text)
		return respond(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
			       "no GPU work has been read yet\n");
	return respond(connection, MHD_HTTP_OK, text);
}

static void note_client(void *data, struct MHD_Connection *connection, G_GNUC_UNUSED void **state,
			enum MHD_ConnectionNotificationCode change)
{
	GQueue *clients = data;

	if (change == MHD_CONNECTION_NOTIFY_STARTED)
		g_queue_push_tail(clients, connection);
	else
		g_queue_remove(clients, connection);
	if (clients->length > CLIENT_LIMIT)
		shutdown(MHD_get_connection_info(g_queue_pop_head(clients),
						 MHD_CONNECTION_INFO_CONNECTION_FD)
				 ->connect_fd,
			 SHUT_RDWR);
}

static bool resolve(const char *address, struct addrinfo **found, GError **error)
{
	g_autofree char *valid = g_utf8_make_valid(address, -1);
	g_auto(GStrv) parts =
		g_regex_split_simple("^(?:(?|\\[([^]]+)\\]|([^:]*)):)?([0-9]+)$", valid, 0, 0);

	if (g_strv_length(parts) < 3 ||
	    !g_ascii_string_to_unsigned(parts[2], 10, 0, UINT16_MAX, NULL, NULL))
		return fail(error, "--listen %s: give a port, as in 9464 or 0.0.0.0:9464", address);

	int failure = getaddrinfo(*parts[1] ? parts[1] : "127.0.0.1", parts[2],
				  &(struct addrinfo){.ai_socktype = SOCK_STREAM}, found);

	return !failure || fail(error, "--listen %s: %s", address, gai_strerror(failure));
}

/* A name such as localhost gets its IPv4 address, which is the one that clients try. */
static const struct addrinfo *choose(const struct addrinfo *found)
{
	for (const struct addrinfo *each = found; each; each = each->ai_next)
		if (each->ai_family == AF_INET)
			return each;
	return found;
}

/* The socket is made here because the library would not say why it failed. */
static int listen_on(const struct addrinfo *where)
{
	int fd = socket(where->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 ||
	    (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
	     bind(fd, where->ai_addr, where->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0))
		return fd;

	int failure = errno;

	close(fd);
	errno = failure;
	return -1;
}

static char *socket_url(int fd)
{
	struct sockaddr_storage bound;
	socklen_t bytes = sizeof(bound);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getsockname(fd, (struct sockaddr *)&bound, &bytes);
	getnameinfo((struct sockaddr *)&bound, bytes, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	return g_strdup_printf(
		strchr(host, ':') ? "http://[%s]:%s/metrics" : "http://%s:%s/metrics", host, port);
}

struct server *server_new(const char *address, server_source *source, void *data, GError **error)
{
	struct addrinfo *found = NULL;

	if (!resolve(address, &found, error))
		return NULL;

	int fd = listen_on(choose(found));
	struct server *server = g_new0(struct server, 1);

	server->source = source;
	server->data = data;
	if (fd >= 0)
		server->daemon =
			MHD_start_daemon(MHD_USE_AUTO, 0, NULL, NULL, handle, server,
					 MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
					 CONNECTION_LIMIT, MHD_OPTION_CONNECTION_TIMEOUT,
					 CONNECTION_TIMEOUT_S, MHD_OPTION_NOTIFY_CONNECTION,
					 note_client, &server->clients, MHD_OPTION_END);
	if (server->daemon) {
		server->url = socket_url(fd);
	} else {
		g_set_error(error, GPUTAP_ERROR, 0, "--listen %s: %s", address, g_strerror(errno));
		g_clear_pointer(&server, g_free);
	}
	freeaddrinfo(found);
	return server;
}

void server_free(struct server *server)
{
	MHD_stop_daemon(server->daemon);
	g_free(server->url);
	g_free(server);
}

const char *server_url(const struct server *server)
{
	return server->url;
}

void server_serve(struct server *server, int wait_ms)
{
	MHD_run_wait(server->daemon, wait_ms);
}
