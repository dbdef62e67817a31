/* Shared buffers. */
#include <stdlib.h>
#include <sys/mman.h>

#include "src/channel.h"
#include "src/flight.h"

static pinpix_status greet(pinpix_request *request)
{
    pinpix_client *client = request->client;
    channel_advance(client); /* notices a server that went away meanwhile */
    if (client->channel.fd >= 0)
        return PINPIX_OK;
    if (channel_connect(client))
        return PINPIX_UNREACHABLE;

    flight_prepare(request, CALL_HELLO);
    request->most_retries = 0; /* the server closes after a refusal */
    blob_add_text(&request->text, client->token ? client->token : "");
    const pinpix_status status = flight_run(request);
    if (status)
        channel_close(client);
    return status;
}

static pinpix_status allocate(pinpix_request *request, pinpix_buffer *buffer)
{
    const pinpix_status status = greet(request);
    if (status)
        return status;
    flight_prepare(request, CALL_ALLOCATE);
    request->allocating = buffer;
    return flight_run(request);
}

pinpix_status pinpix_buffer_new(pinpix_client *client, size_t size, pinpix_buffer **buffer)
{
    *buffer = NULL;
    if (!client->frame_socket)
        return FAILURE(&client->failure, PINPIX_MISUSE,
                       "shared buffers need pinpix_client_set_frame_socket()");
    pinpix_buffer *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return OUT_OF_MEMORY(&client->failure);
    *fresh = (pinpix_buffer){.client = client, .size = size};
    LIST_INSERT_HEAD(&client->buffers, fresh, link);

    pinpix_request *request = pinpix_request_new(client, NULL);
    const pinpix_status status =
        request ? allocate(request, fresh) : OUT_OF_MEMORY(&client->failure);
    pinpix_request_free(request);
    if (status)
        pinpix_buffer_free(fresh);
    else
        *buffer = fresh;
    return status;
}

void pinpix_buffer_free(pinpix_buffer *buffer)
{
    if (!buffer)
        return;
    pinpix_client *client = buffer->client;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        for (pinpix_request *r = TAILQ_FIRST(&client->requests[phase]), *next; r; r = next) {
            next = TAILQ_NEXT(r, link);
            if (r->source == buffer || r->target == buffer)
                pinpix_request_reset(r);
        }
    }
    if (buffer->data)
        munmap(buffer->data, buffer->size);
    if (buffer->number) {
        channel_release(client, buffer->number);
        channel_advance(client);
    }
    LIST_REMOVE(buffer, link);
    free(buffer);
}

void *pinpix_buffer_data(const pinpix_buffer *buffer)
{
    return buffer->data;
}

size_t pinpix_buffer_size(const pinpix_buffer *buffer)
{
    return buffer->size;
}
