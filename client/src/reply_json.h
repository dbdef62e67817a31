/* Parses the server's JSON into structs. Each function returns false for any other kind of text. */
#ifndef PINPIX_CLIENT_REPLY_JSON_H
#define PINPIX_CLIENT_REPLY_JSON_H

#include "src/types.h"

bool reply_json_read_error(const char *text, size_t size, long http, struct failure *failure);
bool reply_json_read_stats(const pinpix_client *client, const char *text, size_t size,
                           struct result_data *data);

/* The struct points into `text` and into `*json`, which the caller releases even on failure. */
bool reply_json_read_image_info(const char *text, json_t **json, pinpix_image_info *info);
bool reply_json_read_server_info(const char *text, json_t **json, pinpix_server_info *info);

#endif
