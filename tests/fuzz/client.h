/* What the two targets of the client library share. Neither ever connects. */
#ifndef PINPIX_TESTS_FUZZ_CLIENT_H
#define PINPIX_TESTS_FUZZ_CLIENT_H

#include <string.h>

#include "fuzz/fuzz.h"
#include "src/types.h"

static inline pinpix_client *quiet_client(void)
{
    pinpix_client *client = pinpix_client_new("unix:");
    REQUIRE(client && !pinpix_client_set_frame_socket(client, ""));
    pinpix_client_set_busy_retries(client, 0);
    return client;
}

static volatile size_t sink;

/* Reads all that a program may read of a result. */
static inline void check_result(const pinpix_client *client, const pinpix_result *result)
{
    REQUIRE(result && !result->status == !*result->message);
    for (const char *c = result->message; *c; c++)
        REQUIRE((unsigned char)*c >= ' ');
    sink += strlen(result->request_id);
    if (result->data)
        sink += checksum((struct bytes){result->data, result->size});

    const pinpix_stats *stats = result->stats;
    if (!stats)
        return;
    REQUIRE(client->parses_stats ? *stats->format != '\0'
                                 : strstr(stats->json, "\"sent\":") != NULL);
    REQUIRE((size_t)stats->rank <= COUNT_OF(stats->shape));
    sink += strlen(stats->json) + strlen(stats->backend) + strlen(stats->dtype);
}

#endif
