#include "src/reply_json.h"

#include <stdlib.h>
#include <string.h>

#include "src/c_locale.h"

static json_t *load(const char *text, size_t size)
{
    const locale_t locale = c_locale_enter();
    json_t *json = json_loadb(text, size, 0, NULL);
    c_locale_leave(locale);
    return json;
}

/* These four return "", 0 or false if the object or the key is missing, or has another type. */
static const char *string(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static json_int_t integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static bool boolean(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

bool reply_json_read_error(const char *text, size_t size, long http, struct failure *failure)
{
    json_t *json = load(text, size);
    const json_t *error = json_object_get(json, "error");
    const bool valid = *string(error, "message");
    if (valid)
        failure_set(failure, failure_status(string(error, "code"), http), "%s",
                    string(error, "message"));
    json_decref(json);
    return valid;
}

static void read_bytes_and_times(const json_t *bytes, const json_t *ms, pinpix_stats *stats)
{
    stats->bytes_received = integer(bytes, "received");
    stats->bytes_host_copied = integer(bytes, "host_copied");
    stats->bytes_h2d = integer(bytes, "h2d");
    stats->bytes_d2h = integer(bytes, "d2h");
    stats->bytes_mapped = integer(bytes, "mapped");
    stats->bytes_sent = integer(bytes, "sent");
    stats->ms_receive = number(ms, "receive");
    stats->ms_queue = number(ms, "queue");
    stats->ms_decode = number(ms, "decode");
    stats->ms_h2d = number(ms, "h2d");
    stats->ms_kernel = number(ms, "kernel");
    stats->ms_d2h = number(ms, "d2h");
    stats->ms_encode = number(ms, "encode");
    stats->ms_total = number(ms, "total");
}

static void read_output(const json_t *output, const json_t *to_source, pinpix_stats *stats)
{
    const json_t *shape = json_object_get(output, "shape");
    stats->format = string(output, "format");
    stats->width = integer(output, "width");
    stats->height = integer(output, "height");
    stats->channels = integer(output, "channels");
    stats->dtype = string(output, "dtype");
    stats->rank = MIN(json_array_size(shape), COUNT_OF(stats->shape));
    for (int i = 0; i < stats->rank; i++)
        stats->shape[i] = json_integer_value(json_array_get(shape, i));
    stats->has_to_source = json_array_size(to_source) == COUNT_OF(stats->to_source);
    for (size_t i = 0; i < COUNT_OF(stats->to_source); i++)
        stats->to_source[i] = json_number_value(json_array_get(to_source, i));
}

static void read_warnings(const json_t *list, struct result_data *data)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(list) && count + 1 < COUNT_OF(data->warnings); i++)
        if (json_is_string(json_array_get(list, i)))
            data->warnings[count++] = json_string_value(json_array_get(list, i));
    data->warnings[count] = NULL;
    data->stats.warnings = data->warnings;
    data->stats.warning_count = count;
}

static void read_stats(const json_t *json, struct result_data *data)
{
    pinpix_stats *stats = &data->stats;
    const json_t *source = json_object_get(json, "source");
    *stats = (pinpix_stats){
        .struct_size = sizeof *stats,
        .json = string(json, ""),
        .backend = string(json, "backend"),
        .device = string(json, "device"),
        .memory = string(json, "memory"),
        .decoder = string(json, "decoder"),
        .encoder = string(json, "encoder"),
        .zero_copy = boolean(json, "zero_copy"),
        .pool_hit = boolean(json, "pool_hit"),
        .batch = integer(json, "batch"),
        .source_format = string(source, "format"),
        .source_width = integer(source, "width"),
        .source_height = integer(source, "height"),
        .fallback = string(json, "fallback"),
    };
    read_bytes_and_times(json_object_get(json, "bytes"), json_object_get(json, "ms"), stats);
    read_output(json_object_get(json, "output"), json_object_get(json, "to_source"), stats);
    read_warnings(json_object_get(json, "warnings"), data);
}

/* No string can hold the key with its quotes, as they would be escaped there. */
static bool find_bytes_sent(pinpix_stats *stats)
{
    static const char key[] = "\"sent\":";
    const char *sent = strstr(stats->json, key);
    stats->bytes_sent = sent ? strtoull(sent + strlen(key), NULL, 10) : 0;
    return sent;
}

bool reply_json_read_stats(const pinpix_client *client, const char *text, size_t size,
                           struct result_data *data)
{
    while (size && text[size - 1] == '\n')
        size--;

    /* Store the text in the tree under the unused key "", so that both are freed together. */
    json_t *json = data->json = client->parses_stats ? load(text, size) : json_object();
    if (json_object_set_new(json, "", json_stringn_nocheck(text, size)) != 0)
        return false;
    read_stats(json, data);
    return client->parses_stats ? *data->stats.format : find_bytes_sent(&data->stats);
}

bool reply_json_read_image_info(const char *text, json_t **json, pinpix_image_info *info)
{
    const json_t *image = *json = load(text, strlen(text));
    *info = (pinpix_image_info){
        .struct_size = sizeof *info,
        .json = text,
        .format = string(image, "format"),
        .width = integer(image, "width"),
        .height = integer(image, "height"),
        .channels = integer(image, "channels"),
        .orientation = integer(image, "orientation"),
        .bit_depth = integer(image, "bit_depth"),
        .alpha = boolean(image, "alpha"),
        .icc = boolean(image, "icc"),
        .animated = boolean(image, "animated"),
    };
    return *info->format;
}

bool reply_json_read_server_info(const char *text, json_t **json, pinpix_server_info *info)
{
    const json_t *server = *json = load(text, strlen(text));
    const json_t *limits = json_object_get(server, "limits");
    const json_t *pool = json_object_get(server, "pool");
    *info = (pinpix_server_info){
        .struct_size = sizeof *info,
        .json = text,
        .version = string(server, "version"),
        .backend = string(server, "backend"),
        .device = string(server, "device"),
        .memory = string(server, "memory"),
        .workers = integer(server, "workers"),
        .queued = integer(server, "queued"),
        .max_body = integer(limits, "max_body"),
        .max_pixels = integer(limits, "max_pixels"),
        .pool_capacity_bytes = integer(pool, "capacity_bytes"),
        .pool_allocated_bytes = integer(pool, "allocated_bytes"),
        .pool_in_use_bytes = integer(pool, "in_use_bytes"),
    };
    return *info->backend;
}
