#include "src/request.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/event_loop.h"
#include "src/reply.h"

pinpix_request *pinpix_request_new(pinpix_client *client, void *user)
{
    pinpix_request *request = client ? malloc(sizeof *request) : NULL;
    if (request) {
        *request = (pinpix_request){.client = client, .user = user};
        TAILQ_INSERT_TAIL(&client->requests[REQUEST_IDLE], request, link);
    }
    return request;
}

void *pinpix_request_user(const pinpix_request *request)
{
    return request->user;
}

void request_clear_inputs(pinpix_request *request)
{
    while (request->input_count)
        dynbuf_free(&request->inputs[--request->input_count].file);
    request->source.buffer = NULL;
}

void request_clear_memory(pinpix_request *request)
{
    request_clear_inputs(request);
    memset(request->targets, 0, sizeof request->targets);
    request->destination.data = NULL;
}

void pinpix_request_reset(pinpix_request *request)
{
    event_loop_cancel(request);
    reply_free_results(request);
    request_clear_memory(request);
}

void pinpix_request_free(pinpix_request *request)
{
    if (!request)
        return;
    pinpix_request_reset(request);
    TAILQ_REMOVE(&request->client->requests[REQUEST_IDLE], request, link);
    dynbuf_free(&request->text);
    reply_free(&request->reply);
    free(request->inputs);
    free(request);
}

pinpix_status request_check_idle(pinpix_request *request)
{
    if (request->state == REQUEST_IDLE)
        return PINPIX_OK;
    return FAILURE(&request->client->failure, PINPIX_MISUSE,
                   "the request is in flight until pinpix_wait() returns it");
}

static pinpix_status check_range(pinpix_request *request, struct buffer_range range)
{
    struct failure *failure = &request->client->failure;
    if (range.buffer->client != request->client)
        return FAILURE(failure, PINPIX_MISUSE, "the shared buffer belongs to another client");
    if (range.offset > range.buffer->size || range.size > range.buffer->size - range.offset)
        return FAILURE(failure, PINPIX_MISUSE,
                       "%zu bytes at offset %zu reach past a shared buffer of %zu", range.size,
                       range.offset, range.buffer->size);
    return PINPIX_OK;
}

pinpix_status pinpix_input_memory(pinpix_request *request, const void *data, size_t size)
{
    struct failure *failure = &request->client->failure;
    if (request_check_idle(request))
        return PINPIX_MISUSE;
    if (!data && size)
        return FAILURE(failure, PINPIX_MISUSE, "the input is NULL");

    struct input *inputs = realloc(request->inputs, (request->input_count + 1) * sizeof *inputs);
    if (!inputs)
        return OUT_OF_MEMORY(failure);
    request->inputs = inputs;
    /* Given NULL, libcurl would read standard input. */
    inputs[request->input_count++] = (struct input){.bytes = {data ? data : "", size}};
    return PINPIX_OK;
}

pinpix_status request_read_file(pinpix_client *client, const char *path, struct dynbuf *file)
{
    dynbuf_clear(file);
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    const int error = fd < 0 ? errno : dynbuf_read(file, fd);
    if (fd >= 0)
        close(fd);
    return error ? FAILURE(&client->failure, error == ENOMEM ? PINPIX_NO_MEMORY : PINPIX_IO,
                           "cannot read %s: %s", path, ERRNO_TEXT(error))
                 : PINPIX_OK;
}

pinpix_status pinpix_input_file(pinpix_request *request, const char *path)
{
    struct dynbuf file = {0};
    pinpix_status status = request_read_file(request->client, path, &file);
    if (!status)
        status = pinpix_input_memory(request, file.data, file.size);
    if (status)
        dynbuf_free(&file);
    else
        request->inputs[request->input_count - 1].file = file;
    return status;
}

pinpix_status pinpix_input_range(pinpix_request *request, pinpix_buffer *buffer, size_t offset,
                                 size_t size)
{
    const struct buffer_range range = {buffer, .offset = offset, .size = size};
    if (check_range(request, range))
        return PINPIX_MISUSE;
    /* It counts as an input, but its bytes are never sent. */
    const pinpix_status status = pinpix_input_memory(request, NULL, 0);
    if (!status)
        request->source = range;
    return status;
}

pinpix_status pinpix_input_exact(pinpix_request *request, pinpix_buffer *buffer, size_t offset,
                                 size_t size)
{
    const pinpix_status status = pinpix_input_range(request, buffer, offset, size);
    if (!status)
        request->source.is_exact = true;
    return status;
}

pinpix_status pinpix_input_buffer(pinpix_request *request, pinpix_buffer *buffer)
{
    return pinpix_input_range(request, buffer, 0, buffer->size);
}

pinpix_status pinpix_output_memory(pinpix_request *request, void *data, size_t capacity)
{
    if (request_check_idle(request))
        return PINPIX_MISUSE;
    request->targets[0].buffer = NULL;
    request->destination.data = data;
    request->destination.capacity = capacity;
    return PINPIX_OK;
}

pinpix_status pinpix_output_range(pinpix_request *request, size_t index, pinpix_buffer *buffer,
                                  size_t offset, size_t capacity)
{
    const struct buffer_range range = {buffer, .offset = offset, .size = capacity};
    if (request_check_idle(request) || (buffer && check_range(request, range)))
        return PINPIX_MISUSE;
    if (index >= FRAME_MAX_OUTPUTS)
        return FAILURE(&request->client->failure, PINPIX_MISUSE,
                       "a request has at most %d outputs, so there is no output %zu",
                       FRAME_MAX_OUTPUTS, index);
    if (index == 0)
        request->destination.data = NULL;
    request->targets[index] = range;
    return PINPIX_OK;
}

pinpix_status pinpix_output_buffer(pinpix_request *request, pinpix_buffer *buffer)
{
    return pinpix_output_range(request, 0, buffer, 0, buffer ? buffer->size : 0);
}

pinpix_status pinpix_request_status(const pinpix_request *request)
{
    return pinpix_request_result(request, 0) ? request->failure.status : PINPIX_MISUSE;
}

const pinpix_result *pinpix_request_result(const pinpix_request *request, size_t index)
{
    const bool exists = request->state == REQUEST_IDLE && index < request->result_count;
    return exists ? &request->results[index].result : NULL;
}
