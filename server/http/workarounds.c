#include "http/workarounds.h"

#include <string.h>

#include "http/socket.h"

/* A request that is answered sooner than this never gets an interim reply. */
enum { PROBE_AFTER_MS = 250 };

/*
 * libmicrohttpd 0.9.75 keeps a query's fields in the connection's memory. With 2,000 of them it
 * runs out, and hangs up without an answer. It parses the query from these same bytes next, so
 * cutting it here, just past our own limit, gets the client a 400 that names the cause.
 */
static void *cut_long_query(void *context, const char *url, struct MHD_Connection *connection)
{
    (void)context;
    (void)connection;
    char *at = strchr(url, '?');
    for (int fields = 0; at && fields <= MAX_QUERY_FIELDS; fields++)
        at = strchr(at + 1, '&');
    if (at)
        *at = '\0';
    return NULL;
}

/*
 * The acceptor owns the listeners. Old releases, such as JetPack 4's, set up epoll only if they
 * have one too. So those before 0.9.72, the oldest that is tested, get a socket that nothing can
 * reach.
 */
struct MHD_Daemon *workaround_start_daemon(unsigned flags, MHD_AccessHandlerCallback handler,
                                           const struct MHD_OptionItem *options)
{
    const bool needs_listener = MHD_VERSION < 0x00097200;
    const int fd =
        needs_listener ? socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0) : -1;
    return MHD_start_daemon(flags | (fd < 0 ? MHD_USE_NO_LISTEN_SOCKET : 0), 0, NULL, NULL, handler,
                            NULL, MHD_OPTION_ARRAY, options, MHD_OPTION_URI_LOG_CALLBACK,
                            cut_long_query, NULL,
                            fd < 0 ? MHD_OPTION_END : MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_END);
}

/*
 * libmicrohttpd does not watch a suspended connection. And over TCP, a client that has closed looks
 * the same as one that has only shut its sending side and still wants its reply. They differ once
 * we send something: the first answers with a reset. An HTTP/1.1 client must skip any interim
 * reply, so that is what we send. The queue must be empty, so that all of it is sure to fit.
 * Without this, a job whose client has left keeps its worker to the end, which can take minutes.
 */
bool workaround_client_has_gone(struct request *r, double now)
{
    static const char interim[] = "HTTP/1.1 100 Continue\r\n\r\n";
    const int fd = r->client->fd, events = socket_hang_up_events(fd);
    if (events == POLLRDHUP && !r->is_http_1_0 && !r->was_probed &&
        now > r->job.began + PROBE_AFTER_MS && !socket_queued_bytes(fd, SIOCOUTQ))
        r->was_probed = send(fd, interim, sizeof interim - 1, MSG_NOSIGNAL) > 0;
    return events & (POLLHUP | POLLERR);
}

/*
 * libmicrohttpd resumes a connection with a read, unless it has been called a second time at the
 * body's end. If that read finds the stream's end, as it does when the client has shut its sending
 * side, it drops the request though the body is all there. So a request does not wait on a piece
 * that could be its last, nor on the first call at the end.
 */
bool workaround_may_suspend(const struct request *r, size_t piece_size)
{
    const struct upload *u = &r->upload;
    if (!piece_size)
        return r->phase != REQUEST_RECEIVING;
    return u->length ? u->received + piece_size < u->length
                     : socket_queued_bytes(r->client->fd, SIOCINQ) > 0;
}
