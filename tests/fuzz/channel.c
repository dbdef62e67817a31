/* The client reading the frame socket, with one request of each kind in flight. */
#include <sys/socket.h>
#include <unistd.h>

#include "fuzz/client.h"
#include "src/channel.h"
#include "src/flight.h"

/* In the order of their tags, from 1. */
enum { HELLO, ALLOCATE, TO_LIBRARY, TO_MEMORY, TO_BUFFER, KINDS };
enum { ROOM = 16 };

static void launch(pinpix_client *client, int kind)
{
    static char frame[ROOM], memory[ROOM], shared[ROOM];
    static pinpix_buffer source, target, wanted;
    source = (pinpix_buffer){.client = client, .data = frame, .size = ROOM, .number = 1};
    target = (pinpix_buffer){.client = client, .data = shared, .size = ROOM, .number = 2};
    wanted = (pinpix_buffer){.client = client, .size = ROOM};

    pinpix_request *request = pinpix_request_new(client, NULL);
    if (kind >= TO_LIBRARY)
        REQUIRE(!pinpix_input_buffer(request, &source));
    if (kind == TO_MEMORY)
        REQUIRE(!pinpix_output_memory(request, memory, ROOM));
    if (kind == TO_BUFFER)
        REQUIRE(!pinpix_output_buffer(request, &target));
    flight_prepare(request, kind == HELLO      ? CALL_HELLO
                            : kind == ALLOCATE ? CALL_ALLOCATE
                                               : CALL_PROCESS);
    request->allocating = kind == ALLOCATE ? &wanted : NULL;
    REQUIRE(!flight_begin(request, 1));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static pinpix_client *client;
    client = client ? client : quiet_client();

    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    client->channel.fd = ends[0];
    client->channel.last_tag = 0;
    for (int kind = 0; kind < KINDS; kind++)
        launch(client, kind);

    /* In two pieces, since a reply may be cut anywhere. */
    const size_t first = checksum((struct bytes){data, size}) % (size + 1);
    (void)!send(ends[1], data, first, MSG_NOSIGNAL);
    channel_advance(client);
    (void)!send(ends[1], data + first, size - first, MSG_NOSIGNAL);
    shutdown(ends[1], SHUT_WR);

    int landed = 0;
    for (pinpix_request *request; (request = pinpix_wait(client, 0)); landed++) {
        check_result(pinpix_request_result(request, 0));
        pinpix_request_free(request);
    }
    REQUIRE(landed == KINDS && client->channel.fd < 0);
    close(ends[1]);
    return 0;
}
