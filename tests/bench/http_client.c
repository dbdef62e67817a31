#include "bench/http_client.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "bench/common.h"

#define MAX_REPLY (16 * MIB)
enum { MAX_REFUSALS_ALONE = 3 }; /* a short max_wait can run out even on an idle server */

static int connect_to(uint16_t port)
{
    const struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    const int yes = 1, fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof address) != 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes) != 0)
        die("cannot connect to port %d", port);
    return fd;
}

struct connection connection_open(uint16_t port)
{
    /* Not cleared: with hundreds of clients, that would take seconds of the measurement's CPU. */
    char *buffer = malloc(MAX_REPLY);
    if (!buffer)
        die("out of memory");
    return (struct connection){port, connect_to(port), buffer};
}

void connection_close(struct connection *connection)
{
    close(connection->fd);
    free(connection->buffer);
}

void connection_reopen(struct connection *connection, double after_ms)
{
    close(connection->fd);
    clock_sleep(after_ms);
    connection->fd = connect_to(connection->port);
}

static void send_request(int fd, const struct requests *requests, size_t index)
{
    const char *url = requests->url;
    const bool get = url[strlen(url) - 1] == '/';
    const struct bytes file = get ? (struct bytes){NULL, 0} : requests->files[index];
    char head[1024];
    const size_t head_size =
        get ? snprintf(head, sizeof head, "GET %.900s%zu HTTP/1.1\r\nHost: bench\r\n\r\n", url,
                       index)
            : snprintf(head, sizeof head,
                       "POST %.900s HTTP/1.1\r\nHost: bench\r\nContent-Length: %zu\r\n\r\n", url,
                       file.size);
    const struct iovec pieces[] = {{head, head_size}, {(void *)file.data, file.size}};
    if (writev(fd, pieces, 2) != (ssize_t)(head_size + file.size))
        die("the upload broke off");
}

static size_t read_more(struct connection *connection, size_t used)
{
    const ssize_t count = read(connection->fd, connection->buffer + used, MAX_REPLY - 1 - used);
    if (count <= 0)
        die("the reply broke off, or is too long");
    connection->buffer[used + count] = '\0';
    return used + count;
}

/* 0 unless the reply is a 503 that says when to come back. */
static double retry_after_ms(const char *head)
{
    if (strncmp(head, "HTTP/1.1 503", 12) != 0)
        return 0;
    const char *header = strcasestr(head, "\r\nRetry-After:");
    return header ? strtod(strchr(header, ':') + 1, NULL) * 1e3 : 0;
}

struct reply connection_ask(struct connection *connection, const struct requests *requests,
                            size_t turn)
{
    send_request(connection->fd, requests, turn % requests->count);
    const char *head = connection->buffer, *end;
    size_t used = 0;
    do
        used = read_more(connection, used);
    while (!(end = strstr(head, "\r\n\r\n")));
    const char *length = strcasestr(head, "\r\nContent-Length:");
    if ((strncmp(head, "HTTP/1.1 200", 12) != 0 && !retry_after_ms(head)) || !length)
        die("the server refused:\n%.600s", head);

    const struct bytes body = {(const uint8_t *)end + 4,
                               strtoul(strchr(length, ':') + 1, NULL, 10)};
    while (used < (size_t)(end + 4 - head) + body.size)
        used = read_more(connection, used);
    return (struct reply){head, body, retry_after_ms(head)};
}

/* Returns a copy of the body. */
static struct bytes ask_alone(struct connection *connection, const struct requests *requests,
                              int index)
{
    for (int refusals = 0;; refusals++) {
        const struct reply reply = connection_ask(connection, requests, index);
        if (!reply.retry_after_ms) {
            const size_t size = reply.body.size;
            return (struct bytes){memcpy(allocate(size), reply.body.data, size), size};
        }
        if (refusals == MAX_REFUSALS_ALONE)
            die("the server refused a lone request:\n%.600s", reply.head);
        connection_reopen(connection, reply.retry_after_ms);
    }
}

struct requests requests_prepare(uint16_t port, const char *url, char **paths, int count)
{
    const struct requests requests = {url, count, allocate(count * sizeof(struct bytes)),
                                      allocate(count * sizeof(struct bytes))};
    struct connection connection = connection_open(port);
    for (int i = 0; i < count; i++) {
        requests.files[i] = read_file(paths[i]);
        requests.expected[i] = ask_alone(&connection, &requests, i);
    }
    connection_close(&connection);
    return requests;
}

void requests_check(const struct requests *requests, size_t turn, struct bytes body)
{
    const size_t index = turn % requests->count;
    const struct bytes expected = requests->expected[index];
    if (body.size != expected.size || memcmp(body.data, expected.data, body.size) != 0)
        die("under load, file %zu got another reply than alone from %s", index, requests->url);
}
