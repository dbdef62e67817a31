/* The client reading an HTTP reply: a byte that picks the call, header lines, a blank, the body. */
#include <stdalign.h>
#include <stdlib.h>

#include "fuzz/client.h"
#include "src/event_loop.h"
#include "src/reply.h"

enum { DESTINATION_SIZE = 16 };

static void keep_header(const char *line, const char *name, struct dynbuf *to)
{
    const struct bytes value =
        reply_header_value((struct bytes){(const uint8_t *)line, strlen(line)}, name);
    if (!value.data)
        return;
    dynbuf_clear(to);
    dynbuf_add(to, value.data, value.size);
}

/* Does what libcurl's callbacks do. */
static void receive(pinpix_request *request, struct bytes rest)
{
    struct reply *reply = &request->reply;
    for (bool more = true; more;) {
        char *line = take_line(&rest);
        keep_header(line, "Pinpix-Stats", &reply->json);
        keep_header(line, "Content-Type", &reply->media_type);
        keep_header(line, "X-Request-Id", &reply->id);
        more = *line;
        free(line);
    }
    if (reply->status != 200) {
        dynbuf_add(&reply->json, rest.data, rest.size);
        return;
    }
    char *space = reply_reserve(request, rest.size);
    if (space)
        memcpy(space, rest.data, rest.size);
    reply_commit(request, rest.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const long statuses[] = {200, 200, 422, 503};
    static pinpix_client *client;
    client = client ? client : quiet_client();

    struct bytes rest = {data, size};
    const unsigned choice = take_byte(&rest);
    pinpix_client_set_parse_stats(client, choice < 128);
    char destination[DESTINATION_SIZE];
    pinpix_request *request = pinpix_request_new(client, NULL);
    event_loop_prepare(request, (enum call)(choice % 4));
    if (request->call == CALL_PROCESS && choice & 16)
        pinpix_output_memory(request, destination, sizeof destination);
    request->result_count = request->call == CALL_BATCH ? 1 + choice / 16 % 4 : 1;
    request->results = filled(request->result_count * sizeof *request->results, 0);
    request->reply.status = statuses[choice / 4 % 4];

    receive(request, rest);
    request_set_state(request, REQUEST_ATTEMPT_ENDED);
    REQUIRE(pinpix_wait(client, 0) == request);
    for (size_t i = 0; i < request->result_count; i++) {
        const pinpix_result *result = pinpix_request_result(request, i);
        check_result(client, result);
        REQUIRE(request->call != CALL_BATCH || (uintptr_t)result->data % alignof(max_align_t) == 0);
    }
    pinpix_request_free(request);
    return 0;
}
