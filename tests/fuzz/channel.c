/* The client reading the frame socket, with one request of each kind in flight. */
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fuzz/client.h"
#include "src/event_loop.h"

/* In the order of their tags, from 1. */
enum { HELLO, TO_LIBRARY, TO_MEMORY, TO_BUFFER, IMPORT, BATCH, DEVICE, KINDS };
enum { ROOM = 16, OUTPUTS = 3 };

static void launch(pinpix_client *client, int kind, int memfd)
{
    static const enum call calls[KINDS] = {CALL_HELLO,          CALL_PROCESS, CALL_PROCESS,
                                           CALL_PROCESS,        CALL_IMPORT,  CALL_BATCH,
                                           CALL_ALLOCATE_DEVICE};
    static char frame[ROOM], memory[ROOM], shared[ROOM];
    static pinpix_buffer source, target, wanted[KINDS];
    source = (pinpix_buffer){.client = client, .data = frame, .size = ROOM, .number = 1};
    target = (pinpix_buffer){.client = client, .data = shared, .size = ROOM, .number = 2};

    pinpix_request *request = pinpix_request_new(client, NULL);
    event_loop_prepare(request, calls[kind]);
    if (kind == IMPORT || kind == DEVICE) {
        request->new_buffer = &wanted[kind];
        *request->new_buffer = (pinpix_buffer){.client = client, .size = ROOM};
        request->imported_fd = memfd;
    } else if (kind != HELLO) {
        REQUIRE(!pinpix_input_buffer(request, &source));
    }
    if (kind == TO_MEMORY)
        REQUIRE(!pinpix_output_memory(request, memory, ROOM));
    if (kind == TO_BUFFER)
        REQUIRE(!pinpix_output_buffer(request, &target));
    if (kind == BATCH)
        REQUIRE(!pinpix_output_range(request, 1, &target, ROOM / 2, ROOM / 2));
    REQUIRE(!event_loop_submit(request, kind == BATCH ? OUTPUTS : 1));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static pinpix_client *client;
    client = client ? client : quiet_client();
    pinpix_client_set_parse_stats(client, size % 4);

    int ends[2];
    const int memfd = memfd_create("fuzz", 0);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    client->frame_socket.fd = ends[0];
    client->frame_socket.last_tag = 0;
    for (int kind = 0; kind < KINDS; kind++)
        launch(client, kind, memfd);

    /* In two pieces, since a reply may be cut anywhere. */
    const size_t first = checksum((struct bytes){data, size}) % (size + 1);
    (void)!send(ends[1], data, first, MSG_NOSIGNAL);
    event_loop_poll_frame_socket(client);
    (void)!send(ends[1], data + first, size - first, MSG_NOSIGNAL);
    shutdown(ends[1], SHUT_WR);

    int finished = 0;
    for (pinpix_request *request; (request = pinpix_wait(client, 0)); finished++) {
        for (size_t i = 0; i < request->result_count; i++)
            check_result(client, pinpix_request_result(request, i));
        pinpix_request_free(request);
    }
    REQUIRE(finished == KINDS && client->frame_socket.fd < 0);
    close(ends[1]);
    close(memfd);
    return 0;
}
