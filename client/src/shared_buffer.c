#include "src/shared_buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/descriptor.h"
#include "src/device_memory.h"
#include "src/event_loop.h"
#include "src/frame_socket.h"
#include "src/request.h"

static pinpix_status send_hello(pinpix_request *request)
{
    const char *token = request->client->token;
    event_loop_prepare(request, CALL_HELLO);
    request->max_retries = 0; /* the server closes the connection after refusing a hello */
    dynbuf_add_text(&request->text, token ? token : "");
    return event_loop_run(request);
}

pinpix_status shared_buffer_connect(pinpix_client *client)
{
    event_loop_poll_frame_socket(client); /* to notice if the server has closed it */
    if (client->frame_socket.fd >= 0)
        return PINPIX_OK;
    if (frame_socket_connect(client))
        return PINPIX_UNREACHABLE;

    pinpix_request *request = pinpix_request_new(client, NULL);
    const pinpix_status status = request ? send_hello(request) : OUT_OF_MEMORY(&client->failure);
    pinpix_request_free(request);
    if (status)
        frame_socket_close(client);
    return status;
}

/* Host and GPU addresses never coincide. */
struct buffer_range shared_buffer_find(const pinpix_client *client, const void *data, size_t size)
{
    for (pinpix_buffer *b = LIST_FIRST(&client->buffers); b; b = LIST_NEXT(b, link)) {
        const size_t offset = (uintptr_t)data - (uintptr_t)b->data;
        if (size <= b->size && offset <= b->size - size)
            return (struct buffer_range){b, .offset = offset, .size = size};
    }
    return (struct buffer_range){0};
}

/*
 * Makes the memory of request->new_buffer, and has the server number it. On failure it sets the
 * client's failure. Only import_memory() uses `fd`.
 */
typedef pinpix_status buffer_maker(pinpix_request *request, int fd);

/* This comes before any page is touched, so that a mistaken size cannot use up the memory. */
static pinpix_status check_size(pinpix_client *client, size_t size)
{
    const uint64_t largest = client->frame_socket.limits.max_buffer_size;
    if (size && size <= largest)
        return PINPIX_OK;
    return FAILURE(&client->failure, size ? PINPIX_BODY_TOO_LARGE : PINPIX_BAD_REQUEST,
                   "a shared buffer takes 1 to %" PRIu64 " bytes (half of --pool-size), got %zu",
                   largest, size);
}

/*
 * The kernel charges a page to the process that first touches it, so this one maps the memory
 * before the server does. If that fails, the server can better say what is wrong with `fd`.
 */
static pinpix_status import_memory(pinpix_request *request, int fd)
{
    pinpix_buffer *buffer = request->new_buffer;
    struct failure *failure = &request->client->failure;
    if (check_size(request->client, buffer->size))
        return failure->status;
    buffer->data = descriptor_map(fd, buffer->size, descriptor_is_writable(fd));
    const int error = errno;

    event_loop_prepare(request, CALL_IMPORT);
    request->imported_fd = fd;
    const pinpix_status status = event_loop_run(request);
    if (status || buffer->data)
        return status;
    return FAILURE(failure, PINPIX_NO_MEMORY, "cannot map a shared buffer: %s", ERRNO_TEXT(error));
}

/* The pages exist from the start and the size is sealed, so no access can raise SIGBUS. */
static pinpix_status make_host_memory(pinpix_request *request, int fd)
{
    const size_t size = request->new_buffer->size;
    struct failure *failure = &request->client->failure;
    if (check_size(request->client, size))
        return failure->status;

    fd = memfd_create("pinpix-frame", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    const bool made = fd >= 0 && TEMP_FAILURE_RETRY(fallocate(fd, 0, 0, (off_t)size)) == 0 &&
                      fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    const pinpix_status status =
        made ? import_memory(request, fd)
             : FAILURE(failure, PINPIX_NO_MEMORY, "cannot make a shared buffer of %zu bytes: %s",
                       size, ERRNO_TEXT(errno));
    if (fd >= 0)
        close(fd);
    return status;
}

static pinpix_status make_device_memory(pinpix_request *request, int fd)
{
    (void)fd;
    event_loop_prepare(request, CALL_ALLOCATE_DEVICE);
    return event_loop_run(request);
}

static pinpix_status make_buffer(pinpix_client *client, buffer_maker *make, int fd, size_t size,
                                 pinpix_buffer **buffer)
{
    *buffer = NULL;
    /* Checked before connecting, since the socket could get the number of a closed descriptor. */
    if (make == import_memory && fcntl(fd, F_GETFD) < 0)
        return FAILURE(&client->failure, PINPIX_MISUSE, "descriptor %d is not open", fd);
    if (!client->frame_socket_path)
        return FAILURE(&client->failure, PINPIX_MISUSE,
                       "shared buffers need pinpix_client_set_frame_socket()");
    pinpix_buffer *created = malloc(sizeof *created);
    if (!created)
        return OUT_OF_MEMORY(&client->failure);
    *created = (pinpix_buffer){.client = client, .size = size};
    LIST_INSERT_HEAD(&client->buffers, created, link);

    pinpix_request *request = pinpix_request_new(client, NULL);
    pinpix_status status =
        request ? shared_buffer_connect(client) : OUT_OF_MEMORY(&client->failure);
    if (!status) {
        request->new_buffer = created;
        status = make(request, fd);
    }
    pinpix_request_free(request);
    if (status)
        pinpix_buffer_free(created);
    else
        *buffer = created;
    return status;
}

pinpix_status pinpix_buffer_new(pinpix_client *client, size_t size, pinpix_buffer **buffer)
{
    return make_buffer(client, make_host_memory, -1, size, buffer);
}

pinpix_status pinpix_buffer_new_device(pinpix_client *client, size_t size, pinpix_buffer **buffer)
{
    return make_buffer(client, make_device_memory, -1, size, buffer);
}

pinpix_status pinpix_buffer_import(pinpix_client *client, int fd, size_t size,
                                   pinpix_buffer **buffer)
{
    return make_buffer(client, import_memory, fd, size, buffer);
}

static void detach(pinpix_request *request)
{
    if (request->state == REQUEST_IDLE && request->call == CALL_PROCESS &&
        !request->targets->buffer)
        request_clear_memory(request);
    else
        pinpix_request_reset(request);
}

void pinpix_buffer_free(pinpix_buffer *buffer)
{
    if (!buffer)
        return;
    pinpix_client *client = buffer->client;
    for (enum request_state state = 0; state < REQUEST_STATE_COUNT; state++) {
        for (pinpix_request *r = TAILQ_FIRST(&client->requests[state]), *next; r; r = next) {
            next = TAILQ_NEXT(r, link);
            if (request_uses_buffer(r, buffer))
                detach(r);
        }
    }
    if (buffer->device)
        device_memory_unmap(buffer->device);
    else if (buffer->data)
        munmap(buffer->data, buffer->size);
    if (buffer->number) {
        frame_socket_release(client, buffer->number);
        event_loop_poll_frame_socket(client);
    }
    LIST_REMOVE(buffer, link);
    free(buffer);
}

void *pinpix_buffer_data(const pinpix_buffer *buffer)
{
    return buffer->device ? NULL : buffer->data;
}

void *pinpix_buffer_device_data(const pinpix_buffer *buffer)
{
    return buffer->device ? buffer->data : NULL;
}

int pinpix_buffer_device(const pinpix_buffer *buffer)
{
    return buffer->device ? device_memory_ordinal(buffer->device) : -1;
}

const char *pinpix_buffer_memory(const pinpix_buffer *buffer)
{
    return buffer->memory;
}

size_t pinpix_buffer_size(const pinpix_buffer *buffer)
{
    return buffer->size;
}
