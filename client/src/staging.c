#include "src/staging.h"

#include "src/shared_buffer.h"

#define ALIGNMENT 256
#define LARGEST_KEPT (64 * MIB)

/* Room for several such inputs, but at most an eighth of the server's pool unless one needs more.
 */
static size_t capacity_for(const pinpix_client *client, size_t size)
{
    const size_t share = client->frame_socket.limits.max_buffer_size / 4;
    return MAX(size, MIN(8 * MAX(size, STAGING_SMALL_INPUT), share) / ALIGNMENT * ALIGNMENT);
}

static bool is_too_small(const pinpix_buffer *buffer, size_t size)
{
    return size > buffer->size ||
           (size > buffer->size / 4 && capacity_for(buffer->client, size) > buffer->size);
}

/* An input that would pass the buffer's end goes to its start. */
static uint64_t next_position(const struct staging *staging, size_t size)
{
    const size_t capacity = staging->buffer->size, used = staging->head % capacity;
    const size_t aligned = ROUND_UP(used, ALIGNMENT);
    return staging->head - used + (aligned + size <= capacity ? aligned : capacity);
}

bool staging_has_room(const struct staging *staging, size_t size)
{
    return staging->head == staging->tail ||
           (!is_too_small(staging->buffer, size) &&
            next_position(staging, size) + size - staging->tail <= staging->buffer->size);
}

/* Gives an empty ring a buffer that suits the size, and that the server still knows. */
static pinpix_status renew(struct staging *staging, pinpix_client *client, size_t size)
{
    staging->head = staging->tail = 0;
    if (!staging->buffer) {
        staging->buffer = client->idle_staging;
        client->idle_staging = NULL;
    }
    const pinpix_status status = shared_buffer_connect(client);
    if (status ||
        (staging->buffer && staging->buffer->number && !is_too_small(staging->buffer, size)))
        return status;
    pinpix_buffer_free(staging->buffer);
    return pinpix_buffer_new(client, capacity_for(client, size), &staging->buffer);
}

pinpix_status staging_add(struct staging *staging, pinpix_client *client, struct bytes input,
                          struct buffer_range *copy)
{
    if (staging->head == staging->tail && renew(staging, client, input.size))
        return client->failure.status;
    const uint64_t position = next_position(staging, input.size);
    *copy = (struct buffer_range){staging->buffer, .offset = position % staging->buffer->size,
                                  .size = input.size};
    memcpy((char *)copy->buffer->data + copy->offset, input.data, input.size);
    staging->head = position + MAX(input.size, 1); /* so that the ring does not look empty */
    return PINPIX_OK;
}

void staging_close(struct staging *staging, pinpix_client *client)
{
    if (staging->buffer && staging->buffer->size <= LARGEST_KEPT && !client->idle_staging)
        client->idle_staging = staging->buffer;
    else
        pinpix_buffer_free(staging->buffer);
    *staging = (struct staging){0};
}
