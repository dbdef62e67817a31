/* All that a client sends on the frame socket, served by a real pipeline on the CPU. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/token.h"
#include "common/frame_protocol.h"
#include "frames/connection.h"
#include "fuzz/fuzz.h"
#include "pipeline/observe.h"

static const struct frames_config *start(void)
{
    static const char token[MAX_TOKEN + 1] = "key";
    static struct pipeline_config work = {
        .place = {.max_pixels = 4096, .timeout_ms = 20}, .workers = 1, .queue_size = 8};
    static struct frames_config config = {.token = token, .place = &work.place};
    struct error err;
    if (config.pipeline)
        return &config;

    work.place.backend = backend_create(&(struct backend_config){.kind = BACKEND_CPU}, &err);
    work.place.pool = pool_create(&(struct pool_config){.capacity = 8 * MIB});
    REQUIRE(work.place.backend && work.place.pool);
    observe_start(work.place.backend, LOG_NO_REQUESTS);
    config.pipeline = pipeline_create(&work, &err);
    REQUIRE(config.pipeline);
    return &config;
}

static bool skip(int fd, uint64_t size)
{
    static char waste[65536];
    for (ssize_t got; size; size -= got)
        if ((got = read(fd, waste, MIN(size, sizeof waste))) <= 0)
            return false;
    return true;
}

/* The last reply may be cut short, if the socket was full. */
static void check_replies(int fd, size_t most)
{
    struct frame_reply reply;
    while (recv(fd, &reply, sizeof reply, MSG_WAITALL) == sizeof reply) {
        REQUIRE(most-- > 0 && reply.magic == FRAME_MAGIC && reply.status != 500);
        REQUIRE(reply.status == 200 || (reply.json_size && !reply.body_size));
        if (!skip(fd, reply.json_size + reply.body_size))
            break;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct frames_config *config = start();
    int ends[2];

    /* Neither end blocks, so one thread can play both. */
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    REQUIRE(write(ends[0], data, size) >= 0 && shutdown(ends[0], SHUT_WR) == 0);
    connection_serve(config, ends[1], -1);
    check_replies(ends[0], size / sizeof(struct frame_request));
    close(ends[0]);
    close(ends[1]);

    struct pool_usage host, device;
    pool_usage(config->place->pool, &host, &device);
    REQUIRE(host.in_use == 0);
    return 0;
}
