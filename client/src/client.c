/* Creating, configuring and freeing a client. */
#include "src/types.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/version.h"
#include "src/frame_socket.h"
#include "src/http.h"

const char *pinpix_version(void)
{
    return PINPIX_VERSION;
}

/*
 * Applies the defaults, removes trailing slashes, and adds http:// before a host. A bare path gets
 * no scheme, and so is refused: libcurl would look up its first folder as a host.
 */
static char *normalize_address(const char *given)
{
    if (!given)
        given = secure_getenv("PINPIX_SERVER");
    if (!given || !*given)
        given = "127.0.0.1:8080";
    if (http_socket_path(given))
        return strdup(given);

    int length = (int)strlen(given);
    while (length && given[length - 1] == '/')
        length--;
    char *url;
    const char *scheme = strstr(given, "://") || *given == '/' || *given == '.' ? "" : "http://";
    return asprintf(&url, "%s%.*s", scheme, length, given) < 0 ? NULL : url;
}

pinpix_client *pinpix_client_new(const char *address)
{
    pinpix_client *client = malloc(sizeof *client);
    if (!client)
        return NULL;
    *client = (pinpix_client){
        .address = normalize_address(address),
        .timeout_ms = 120000,
        .connect_timeout_ms = 10000,
        .busy_retries = 5,
        .parses_stats = true,
        .http_sockets = -1,
        .frame_socket = {.fd = -1, .received_fd = -1, .unsent_fd = -1},
    };
    for (enum request_state state = 0; state < REQUEST_STATE_COUNT; state++)
        TAILQ_INIT(&client->requests[state]);

    client->status_request = pinpix_request_new(client, NULL);
    if (client->address && client->status_request && http_open(client))
        return client;
    pinpix_client_free(client);
    return NULL;
}

void pinpix_client_free(pinpix_client *client)
{
    if (!client)
        return;
    notifier_close(&client->notifier);
    for (enum request_state state = 0; state < REQUEST_STATE_COUNT; state++)
        while (!TAILQ_EMPTY(&client->requests[state]))
            pinpix_request_free(TAILQ_FIRST(&client->requests[state]));
    frame_socket_close(client);
    while (!LIST_EMPTY(&client->buffers))
        pinpix_buffer_free(LIST_FIRST(&client->buffers));
    http_close(client);
    free(client->address);
    free(client->token);
    free(client->ca_file);
    free(client->frame_socket_path);
    free(client);
}

const char *pinpix_client_error(const pinpix_client *client)
{
    return client->failure.message;
}

static pinpix_status set_string(pinpix_client *client, char **field, const char *text)
{
    char *copy = text ? strdup(text) : NULL;
    if (text && !copy)
        return OUT_OF_MEMORY(&client->failure);
    free(*field);
    *field = copy;
    return PINPIX_OK;
}

pinpix_status pinpix_client_set_token(pinpix_client *client, const char *token)
{
    for (const char *c = token; c && *c; c++)
        if (*c <= ' ' || *c > '~')
            return FAILURE(&client->failure, PINPIX_MISUSE,
                           "a token must be printable ASCII, without spaces or line ends");
    return set_string(client, &client->token, token);
}

pinpix_status pinpix_client_set_ca_file(pinpix_client *client, const char *path)
{
    return set_string(client, &client->ca_file, path);
}

pinpix_status pinpix_client_set_frame_socket(pinpix_client *client, const char *path)
{
    pinpix_buffer_free(client->idle_staging);
    client->idle_staging = NULL;
    if (!LIST_EMPTY(&client->buffers))
        return FAILURE(&client->failure, PINPIX_MISUSE,
                       "the frame socket cannot change while there are shared buffers");
    frame_socket_close(client);
    return set_string(client, &client->frame_socket_path, path);
}

void pinpix_client_set_timeout_ms(pinpix_client *client, uint32_t ms)
{
    client->timeout_ms = ms;
}

void pinpix_client_set_connect_timeout_ms(pinpix_client *client, uint32_t ms)
{
    client->connect_timeout_ms = ms;
}

void pinpix_client_set_busy_retries(pinpix_client *client, uint32_t count)
{
    client->busy_retries = count;
}

void pinpix_client_set_parse_stats(pinpix_client *client, bool parse)
{
    client->parses_stats = parse;
}
