#include "src/staging.h"

#include "src/shared_buffer.h"

#define ALIGNMENT 256

static size_t pool_size(const pinpix_client *client)
{
    return 2 * client->frame_socket.limits.max_buffer_size;
}

/* So that the 64 clients that a server takes leave it half of its pool while they are idle. */
static size_t largest_kept(const pinpix_client *client)
{
    return pool_size(client) / 128;
}

/* Room for several such inputs, but at most an eighth of the pool unless one needs more. */
static size_t capacity_for(const pinpix_client *client, size_t size)
{
    const size_t wanted = MAX(8 * size, MIN(8 * MIB, largest_kept(client)));
    return MAX(size, MIN(wanted, pool_size(client) / 8) / ALIGNMENT * ALIGNMENT);
}

bool staging_can_ask_for_less(const pinpix_client *client, size_t size)
{
    return capacity_for(client, 0) < capacity_for(client, size);
}

/* One that was made for a single huge input would take the pool from the work on others. */
static bool suits(const pinpix_buffer *buffer, size_t size)
{
    const size_t best = capacity_for(buffer->client, size);
    if (best > buffer->size)
        return size <= buffer->size / 4;
    return buffer->size <= pool_size(buffer->client) / 8 || size > buffer->size / 2;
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
           (suits(staging->buffer, size) &&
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
    if (status || (staging->buffer && staging->buffer->number && suits(staging->buffer, size)))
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
    if (staging->buffer && staging->buffer->size <= largest_kept(client) && !client->idle_staging)
        client->idle_staging = staging->buffer;
    else
        pinpix_buffer_free(staging->buffer);
    *staging = (struct staging){0};
}
