/* The server's JSON as structs. A reader returns false if the text is not what it reads. */
#ifndef PINPIX_CLIENT_FIELDS_H
#define PINPIX_CLIENT_FIELDS_H

#include "src/client.h"

bool fields_read_error(const char *text, size_t size, long http, struct failure *failure);
bool fields_read_stats(const char *text, size_t size, struct outcome *outcome);

/* The struct points into `text` and into `*json`, which the caller releases in any case. */
bool fields_read_image(const char *text, json_t **json, pinpix_image_info *info);
bool fields_read_server(const char *text, json_t **json, pinpix_server_info *info);

/* The bytes of a raw result; SIZE_MAX if its shape is absurd. */
size_t fields_tensor_size(const pinpix_stats *stats);

#endif
