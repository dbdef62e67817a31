/*
 * bench-load PORT URL CLIENTS SECONDS FILE...: posts the files in turn to a server on loopback,
 * over kept-alive connections. Every reply must equal the one that its file got when sent alone.
 * A client that gets a 503 hangs up, and comes back when Retry-After says.
 * A URL that ends in a slash is for a server that has the files: it is sent GETs of URL0, URL1...
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/machine.h"
#include "bench/common.h"

#define MAX_REPLY (16 * MIB)
enum { MAX_REQUESTS = 4000000, MAX_DECODERS = 8, SPARE_DESCRIPTORS = 16 };

static struct item {
    struct bytes file, expected;
} * items;
static int item_count;
static uint16_t port;
static const char *url;
static double deadline, *latencies, *refusal_latencies;
static _Atomic size_t finished, finished_in_time, refused;

/* What the replies' Pinpix-Stats said. */
static struct {
    pthread_mutex_t lock;
    size_t batch_sum;
    struct {
        char name[32];
        size_t count;
    } decoders[MAX_DECODERS];
} tally = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void count_stats(const char *reply)
{
    const char *batch = strstr(reply, "\"batch\":"), *decoder = strstr(reply, "\"decoder\":");
    char name[sizeof tally.decoders[0].name];
    if (!batch || !decoder || sscanf(decoder, "\"decoder\": \"%31[^\"]", name) != 1)
        return;

    pthread_mutex_lock(&tally.lock);
    tally.batch_sum += strtoul(strchr(batch, ':') + 1, NULL, 10);
    int i = 0;
    while (tally.decoders[i].count && strcmp(tally.decoders[i].name, name) != 0)
        if (++i == MAX_DECODERS)
            die("the stats name too many decoders");
    memcpy(tally.decoders[i].name, name, sizeof name);
    tally.decoders[i].count++;
    pthread_mutex_unlock(&tally.lock);
}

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

static void send_request(int fd, int index)
{
    const bool get = url[strlen(url) - 1] == '/';
    const struct bytes file = get ? (struct bytes){NULL, 0} : items[index].file;
    char head[1024];
    const size_t head_size =
        get ? snprintf(head, sizeof head, "GET %.900s%d HTTP/1.1\r\nHost: bench\r\n\r\n", url,
                       index)
            : snprintf(head, sizeof head,
                       "POST %.900s HTTP/1.1\r\nHost: bench\r\nContent-Length: %zu\r\n\r\n", url,
                       file.size);
    const struct iovec pieces[] = {{head, head_size}, {(void *)file.data, file.size}};
    if (writev(fd, pieces, 2) != (ssize_t)(head_size + file.size))
        die("the upload broke off");
}

/* 0 unless the reply is a 503 that says when to come back. */
static double retry_after_ms(const char *reply)
{
    if (strncmp(reply, "HTTP/1.1 503", 12) != 0)
        return 0;
    const char *header = strcasestr(reply, "\r\nRetry-After:");
    return header ? strtod(strchr(header, ':') + 1, NULL) * 1e3 : 0;
}

/* Returns the body, which lies in `reply`. */
static struct bytes ask(int fd, int index, char *reply)
{
    send_request(fd, index);
    size_t used = 0;
    const char *body;
    do
        used = read_more(fd, reply, used);
    while (!(body = strstr(reply, "\r\n\r\n")));
    const char *length = strcasestr(reply, "\r\nContent-Length:");
    if ((strncmp(reply, "HTTP/1.1 200", 12) != 0 && !retry_after_ms(reply)) || !length)
        die("the server refused:\n%.600s", reply);

    const struct bytes result = {(const uint8_t *)body + 4,
                                 strtoul(strchr(length, ':') + 1, NULL, 10)};
    while (used < (size_t)(body + 4 - reply) + result.size)
        used = read_more(fd, reply, used);
    return result;
}

/* Returns the new connection. */
static int come_back(int fd, double after_ms)
{
    close(fd);
    clock_sleep(CLAMP(deadline - clock_ms(), 1, after_ms));
    return open_connection();
}

static void be_a_client(int index)
{
    int fd = open_connection();
    char *reply = allocate(MAX_REPLY);
    do {
        const double start = clock_ms();
        const struct item *item = &items[index % item_count];
        const struct bytes body = ask(fd, index % item_count, reply);
        const double end = clock_ms();
        if (retry_after_ms(reply)) {
            refusal_latencies[refused++ % MAX_REQUESTS] = end - start;
            fd = come_back(fd, retry_after_ms(reply));
            continue;
        }
        latencies[finished++] = end - start;
        finished_in_time += end <= deadline;
        count_stats(reply);
        if (body.size != item->expected.size ||
            memcmp(body.data, item->expected.data, body.size) != 0)
            die("under load, file %d got another reply than alone", index % item_count);
        index++;
    } while (finished < (size_t)item_count ||
             (clock_ms() < deadline && finished < MAX_REQUESTS / 2));
    free(reply);
    close(fd);
}

static void print_results(double seconds, double seconds_taken)
{
    /* Both err low: one leaves out unfinished work, the other includes the idling at the end. */
    const double rate = MAX((double)finished_in_time / seconds, (double)finished / seconds_taken);
    printf("{\"requests\": %zu, \"rate\": %.1f, \"p50\": %.3f, \"p99\": %.3f, ", (size_t)finished,
           rate, quantile(latencies, finished, 0.5), quantile(latencies, finished, 0.99));
    printf("\"refused\": %zu, \"refusal_p50\": %.3f, ", (size_t)refused,
           refused ? quantile(refusal_latencies, MIN(refused, MAX_REQUESTS), 0.5) : 0);
    printf("\"batch\": %.2f, \"decoders\": {", (double)tally.batch_sum / (double)finished);
    for (int i = 0; i < MAX_DECODERS && tally.decoders[i].count; i++)
        printf("%s\"%s\": %zu", i ? ", " : "", tally.decoders[i].name, tally.decoders[i].count);
    puts("}}");
}

int main(int argc, char **argv)
{
    if (argc < 6 || argv[2][0] != '/')
        die("usage: bench-load PORT URL CLIENTS SECONDS FILE...");
    port = (uint16_t)strtoul(argv[1], NULL, 10);
    url = argv[2];
    item_count = argc - 5;
    items = allocate(item_count * sizeof *items);
    latencies = allocate(MAX_REQUESTS * sizeof *latencies);
    refusal_latencies = allocate(MAX_REQUESTS * sizeof *refusal_latencies);

    const int clients = (int)strtol(argv[3], NULL, 10);
    machine_reserve_descriptors(clients + SPARE_DESCRIPTORS);
    const int fd = open_connection();
    for (int i = 0; i < item_count; i++) {
        items[i].file = read_file(argv[5 + i]);
        items[i].expected = ask(fd, i, allocate(MAX_REPLY));
    }
    close(fd);

    const double seconds = strtod(argv[4], NULL);
    deadline = clock_ms() + seconds * 1e3;
    const double ms = run_threads(clients, be_a_client);
    if (!finished)
        die("no request finished");
    print_results(seconds, ms / 1e3);
    return EXIT_SUCCESS;
}
