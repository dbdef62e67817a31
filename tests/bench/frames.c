/*
 * 4K NV12 frames to 960x540 RGB, through the library's asynchronous form on one thread.
 * Usage: bench-frames shared SOCKET|tcp URL IN_FLIGHT SECONDS
 */
#include <inttypes.h>
#include <pinpix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "bench/common.h"

enum {
    WIDTH = 3840,
    HEIGHT = 2160,
    FRAME_SIZE = WIDTH * HEIGHT * 3 / 2,
    OUT_WIDTH = 960,
    OUT_HEIGHT = 540,
    RESULT_SIZE = OUT_WIDTH * OUT_HEIGHT * 3,
    MAX_IN_FLIGHT = 64,
    MAX_SAMPLES = 1 << 20,
    TAIL = 64, /* the bytes that are checked in every result */
};

static struct slot {
    pinpix_request *request;
    uint8_t *frame, *result;
    uint8_t expected[TAIL];
    double sent;
} slots[MAX_IN_FLIGHT];

static pinpix_client *client;
static pinpix_params *params;

static void check(pinpix_status status)
{
    if (status)
        die("%s", pinpix_client_error(client));
}

static void open_slot(struct slot *slot, bool shared)
{
    if (!(slot->request = pinpix_request_new(client, slot)))
        die("out of memory");
    if (shared) {
        pinpix_buffer *frame, *result;
        check(pinpix_buffer_new(client, FRAME_SIZE, &frame));
        check(pinpix_buffer_new(client, RESULT_SIZE, &result));
        check(pinpix_input_buffer(slot->request, frame));
        check(pinpix_output_buffer(slot->request, result));
        slot->frame = pinpix_buffer_data(frame);
        slot->result = pinpix_buffer_data(result);
    } else {
        slot->frame = allocate(FRAME_SIZE);
        slot->result = allocate(RESULT_SIZE);
        check(pinpix_input_memory(slot->request, slot->frame, FRAME_SIZE));
        check(pinpix_output_memory(slot->request, slot->result, RESULT_SIZE));
    }

    static uint64_t noise = 1;
    for (size_t i = 0; i < FRAME_SIZE; i++) {
        noise = noise * 6364136223846793005U + 1442695040888963407U;
        slot->frame[i] = noise >> 56;
    }
}

static uint8_t *tail(const struct slot *slot)
{
    return slot->result + RESULT_SIZE - TAIL;
}

static void submit(struct slot *slot)
{
    memset(tail(slot), 0, TAIL);
    slot->sent = clock_ms();
    check(pinpix_submit(slot->request, params));
}

static const pinpix_stats *checked_stats(const struct slot *slot)
{
    static const uint8_t zeros[TAIL];
    const pinpix_result *result = pinpix_request_result(slot->request, 0);
    check(result->status);
    if (result->size != RESULT_SIZE || memcmp(tail(slot), zeros, TAIL) == 0)
        die("a result is not whole");
    return result->stats;
}

/* Fills the server's pool, and learns what each slot's result must be. */
static void warm_up(int in_flight)
{
    for (int i = 0; i < in_flight; i++)
        submit(&slots[i]);
    for (pinpix_request *request; (request = pinpix_wait(client, -1));) {
        struct slot *slot = pinpix_request_user(request);
        checked_stats(slot);
        memcpy(slot->expected, tail(slot), TAIL);
    }
}

static void measure(int in_flight, double seconds)
{
    static double latencies[MAX_SAMPLES];
    char memory[32] = "";
    uint64_t host_copied = 0;
    size_t frames = 0;

    const double began = clock_ms();
    for (int i = 0; i < in_flight; i++)
        submit(&slots[i]);
    for (pinpix_request *request; (request = pinpix_wait(client, -1));) {
        struct slot *slot = pinpix_request_user(request);
        const pinpix_stats *stats = checked_stats(slot);
        const double now = clock_ms();
        if (memcmp(slot->expected, tail(slot), TAIL) != 0)
            die("the same frame gave another result");
        latencies[frames++ % MAX_SAMPLES] = now - slot->sent;
        host_copied += stats->bytes_host_copied;
        snprintf(memory, sizeof memory, "%s", stats->memory);
        if (now - began < seconds * 1e3)
            submit(slot);
    }
    const double rate = (double)frames * 1e3 / (clock_ms() - began);
    printf("{\"rate\": %.1f, \"p50\": %.3f, \"host_copied\": %" PRIu64 ", \"memory\": \"%s\"}\n",
           rate, quantile(latencies, MIN(frames, MAX_SAMPLES), 0.5), host_copied, memory);
}

int main(int argc, char **argv)
{
    const bool shared = argc == 5 && strcmp(argv[1], "shared") == 0;
    const int in_flight = argc == 5 ? (int)strtol(argv[3], NULL, 10) : 0;
    if (in_flight < 1 || in_flight > MAX_IN_FLIGHT || (!shared && strcmp(argv[1], "tcp") != 0))
        die("usage: bench-frames shared SOCKET|tcp URL IN_FLIGHT SECONDS");

    client = pinpix_client_new(shared ? NULL : argv[2]);
    params = pinpix_params_new();
    if (!client || !params)
        die("out of memory");
    check(pinpix_client_set_frame_socket(client, shared ? argv[2] : NULL));
    pinpix_client_set_busy_retries(client, 0);
    pinpix_set_src_format(params, PINPIX_FRAME_NV12);
    pinpix_set_src_size(params, WIDTH, HEIGHT);
    pinpix_set_size(params, OUT_WIDTH, OUT_HEIGHT);
    pinpix_set_format(params, PINPIX_FORMAT_RAW);

    for (int i = 0; i < in_flight; i++)
        open_slot(&slots[i], shared);
    warm_up(in_flight);
    measure(in_flight, strtod(argv[4], NULL));
    pinpix_params_free(params);
    pinpix_client_free(client);
    return 0;
}
