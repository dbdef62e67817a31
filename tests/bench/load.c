/*
 * bench-load PORT URL CLIENTS SECONDS FILE...: posts the files in turn to a server on loopback,
 * over kept-alive connections. Every reply must equal the one that its file got when sent alone.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "bench/common.h"

#define MAX_REPLY (16 * MIB)
enum { MAX_REQUESTS = 4000000 };

static struct item {
    struct bytes file, expected;
} * items;
static int item_count;
static uint16_t port;
static const char *url;
static double deadline, *latencies;
static _Atomic size_t finished;

static int open_connection(void)
{
    const struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    const int yes = 1, fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof address) != 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes) != 0)
        die("cannot connect to port %d", port);
    return fd;
}

static size_t read_more(int fd, char *reply, size_t used)
{
    const ssize_t count = read(fd, reply + used, MAX_REPLY - 1 - used);
    if (count <= 0)
        die("the reply broke off, or is too long");
    reply[used + count] = '\0';
    return used + count;
}

/* Returns the body, which lies in `reply`. */
static struct bytes post(int fd, struct bytes file, char *reply)
{
    char head[1024];
    const size_t head_size = snprintf(
        head, sizeof head, "POST %.900s HTTP/1.1\r\nHost: bench\r\nContent-Length: %zu\r\n\r\n",
        url, file.size);
    const struct iovec pieces[] = {{head, head_size}, {(void *)file.data, file.size}};
    if (writev(fd, pieces, 2) != (ssize_t)(head_size + file.size))
        die("the upload broke off");

    size_t used = 0;
    const char *body;
    do
        used = read_more(fd, reply, used);
    while (!(body = strstr(reply, "\r\n\r\n")));
    const char *length = strcasestr(reply, "\r\nContent-Length:");
    if (strncmp(reply, "HTTP/1.1 200", 12) != 0 || !length)
        die("the server refused:\n%.600s", reply);

    const struct bytes result = {(const uint8_t *)body + 4,
                                 strtoul(strchr(length, ':') + 1, NULL, 10)};
    while (used < (size_t)(body + 4 - reply) + result.size)
        used = read_more(fd, reply, used);
    return result;
}

static void be_a_client(int index)
{
    const int fd = open_connection();
    char *reply = allocate(MAX_REPLY);
    for (double start; (start = clock_ms()) < deadline && finished < MAX_REQUESTS / 2; index++) {
        const struct item *item = &items[index % item_count];
        const struct bytes body = post(fd, item->file, reply);
        latencies[finished++] = clock_ms() - start;
        if (body.size != item->expected.size ||
            memcmp(body.data, item->expected.data, body.size) != 0)
            die("under load, file %d got another reply than alone", index % item_count);
    }
    free(reply);
    close(fd);
}

int main(int argc, char **argv)
{
    if (argc < 6)
        die("usage: bench-load PORT URL CLIENTS SECONDS FILE...");
    port = (uint16_t)strtoul(argv[1], NULL, 10);
    url = argv[2];
    item_count = argc - 5;
    items = allocate(item_count * sizeof *items);
    latencies = allocate(MAX_REQUESTS * sizeof *latencies);

    const int fd = open_connection();
    for (int i = 0; i < item_count; i++) {
        items[i].file = read_file(argv[5 + i]);
        items[i].expected = post(fd, items[i].file, allocate(MAX_REPLY));
    }
    close(fd);

    deadline = clock_ms() + strtod(argv[4], NULL) * 1e3;
    const double ms = run_threads((int)strtol(argv[3], NULL, 10), be_a_client);
    if (!finished)
        die("no request finished");
    printf("{\"requests\": %zu, \"rate\": %.1f, \"p50\": %.3f, \"p99\": %.3f}\n", (size_t)finished,
           (double)finished / ms * 1e3, quantile(latencies, finished, 0.5),
           quantile(latencies, finished, 0.99));
    return EXIT_SUCCESS;
}
