#include "pipeline/outputs.h"

#include <errno.h>
#include <iconv.h>
#include <jansson.h>
#include <malloc.h>
#include <semaphore.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "pipeline/job.h"

/* Enough for the largest valid list, with generous indentation. */
#define MAX_JSON_SIZE MIB
enum { MAX_JSON_VALUES = 49152 };

/*
 * A long list's tree takes megabytes outside the pool. So however many workers there are, only a
 * few parse one at once, and each then returns the memory, which its thread's arena would keep.
 */
enum { LONG_LIST_VALUES = 2048, LONG_LISTS_AT_ONCE = 4 };
static sem_t long_list_turns;

__attribute__((constructor)) static void init_long_list_turns(void)
{
    sem_init(&long_list_turns, 0, LONG_LISTS_AT_ONCE);
}

/*
 * An upper bound on the number of JSON values. They are limited before parsing, because 3 bytes of
 * text can make jansson allocate 250.
 */
static size_t count_values(struct bytes text)
{
    size_t count = 1;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == ',' || text.data[i] == '[' || text.data[i] == '{';
    return count;
}

/*
 * Windows PowerShell saves files as UTF-16. iconv takes the byte order from the file's mark.
 * EINVAL only means a stray last byte, such as a newline that a shell appended.
 */
static json_t *load_utf16(struct bytes text, json_error_t *error)
{
    size_t room = 2 * text.size;
    char *from = (char *)text.data, *utf8 = malloc(room), *end = utf8;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    json_t *json = NULL;
    if (converter != (iconv_t)-1) {
        if (utf8 && (iconv(converter, &from, &text.size, &end, &room) == 0 || errno == EINVAL))
            json = json_loadb(utf8, end - utf8, JSON_REJECT_DUPLICATES, error);
        else if (utf8)
            snprintf(error->text, sizeof error->text, "it is not valid UTF-16");
        iconv_close(converter);
    }
    free(utf8);
    return json;
}

/* jansson reads only UTF-8 without a byte-order mark. */
static json_t *load(struct bytes text, json_error_t *error)
{
    if (BYTES_HAVE(text, 0, "\xff\xfe") || BYTES_HAVE(text, 0, "\xfe\xff"))
        return load_utf16(text, error);
    if (BYTES_HAVE(text, 0, "\xef\xbb\xbf"))
        text = bytes_after(text, 3);
    return json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, error);
}

/* Appends a value as a query would have it. Lists may be nested `depth` deep, as in a matrix. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool append_value(char *text, size_t size, const json_t *value, int depth)
{
    if (json_is_array(value)) {
        bool ok = depth > 0;
        for (size_t i = 0; ok && i < json_array_size(value); i++)
            ok = append_value(text, size, json_array_get(value, i), depth - 1);
        return ok;
    }

    const size_t used = strlen(text);
    const char *separator = used ? "," : "";
    int added = -1;
    if (json_is_string(value))
        added = snprintf(text + used, size - used, "%s%s", separator, json_string_value(value));
    else if (json_is_number(value))
        added = snprintf(text + used, size - used, "%s%.17g", separator, json_number_value(value));
    else if (json_is_boolean(value))
        added = snprintf(text + used, size - used, "%s%s", separator,
                         json_is_true(value) ? "true" : "false");
    return added >= 0 && (size_t)added < size - used;
}

static bool set_value(struct params *params, const char *key, json_t *value, struct error *err)
{
    if (json_is_string(value))
        return params_set(params, key, json_string_value(value), err);

    char text[PARAMS_MAX_VALUE + 1] = "";
    if (!append_value(text, sizeof text, value, 2))
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "%.40s must be a number, a string, a boolean, or a list of numbers of up to %d "
                    "characters",
                    key, PARAMS_MAX_VALUE);
    return params_set(params, key, text, err);
}

/*
 * Tells several values, [[1,2,3,4], ...] or ["1,2,3,4", ...], from the one value [1,2,3,4], and
 * from one matrix, whose rows have 3 numbers.
 */
static bool is_list_of_values(const char *key, const json_t *value)
{
    const enum param param = param_find(key);
    const json_t *first = json_array_get(value, 0);
    const bool is_row = param == PARAM_WARP && json_array_size(first) == 3 &&
                        json_is_number(json_array_get(first, 0));
    return param_repeats(param) && !is_row &&
           (json_is_array(first) ||
            (json_is_string(first) && strchr(json_string_value(first), ',')));
}

static bool is_empty_list(const char *key, const json_t *value)
{
    return param_repeats(param_find(key)) && json_is_array(value) && !json_array_size(value);
}

static bool read_output(json_t *object, struct params *params, struct error *err)
{
    if (!json_is_object(object))
        return FAIL(err, STATUS_BAD_PARAMETER, "it must be an object of parameters");

    const char *key;
    json_t *value;
    params_init(params);
    json_object_foreach (object, key, value) {
        if (is_empty_list(key, value)) {
            params_set(params, key, PARAMS_EMPTY_LIST, err);
            continue;
        }
        const bool repeated = is_list_of_values(key, value);
        const size_t count = repeated ? json_array_size(value) : !json_is_null(value);
        for (size_t i = 0; i < count; i++)
            if (!set_value(params, key, repeated ? json_array_get(value, i) : value, err))
                return false;
    }
    return true;
}

/*
 * Whether two outputs describe the input alike: as an image file, or as the same raw frame. They
 * may differ in src_window, src_gains and src_curve, which each plan applies for itself.
 */
static bool same_source(const struct params *a, const struct params *b)
{
    struct source first = {0}, second = {0};
    struct error ignored;
    if (!a->src_format || !b->src_format)
        return a->src_format == b->src_format;
    return source_from_params(&first, a, &ignored) && source_from_params(&second, b, &ignored) &&
           layout_equal(&first.frame, &second.frame) && a->src_matrix == b->src_matrix &&
           a->src_range == b->src_range;
}

static bool fail_in_output(size_t output, struct error *err)
{
    error_prefix(err, "outputs[%zu]", output);
    return false;
}

static bool read_list(json_t *list, const struct params *defaults, struct params **outputs,
                      unsigned *count, struct error *err)
{
    const size_t size = json_array_size(list);
    if (size < 1 || size > JOB_MAX_OUTPUTS)
        return FAIL(err, STATUS_BAD_PARAMETER, "outputs must be a list of 1 to %d objects, got %zu",
                    JOB_MAX_OUTPUTS, size);
    struct params *all = *outputs = malloc(size * sizeof **outputs);
    if (!all)
        return FAIL(err, STATUS_INTERNAL, "out of memory");

    bool set_by_outputs[PARAM_COUNT] = {false};
    for (size_t i = 0; i < size; i++) {
        if (!read_output(json_array_get(list, i), &all[i], err))
            return fail_in_output(i, err);
        for (enum param param = 0; param < PARAM_COUNT; param++)
            set_by_outputs[param] |= params_has(&all[i], param);
    }
    for (size_t i = 0; i < size; i++) {
        if (!params_inherit(&all[i], defaults, set_by_outputs, err))
            return fail_in_output(i, err);
        if (i && !same_source(&all[0], &all[i]))
            return FAIL(err, STATUS_BAD_PARAMETER,
                        "outputs[%zu]: the src_ parameters must be valid and the same for all "
                        "outputs; give them in the query",
                        i);
    }
    *count = size;
    return true;
}

static bool parse(struct bytes text, const struct params *defaults, struct params **outputs,
                  unsigned *count, struct error *err)
{
    json_error_t error = {.text = "out of memory"};
    json_t *json = load(text, &error);
    if (!json)
        return FAIL(err, STATUS_BAD_PARAMETER, "outputs is not valid JSON: line %d, column %d: %s",
                    error.line, error.column, error.text);

    const bool ok = json_is_array(json)
                        ? read_list(json, defaults, outputs, count, err)
                        : FAIL(err, STATUS_BAD_PARAMETER, "outputs must be a list: [{...}, {...}]");
    json_decref(json);
    return ok;
}

bool outputs_parse(struct bytes text, const struct params *defaults, struct params **outputs,
                   unsigned *count, struct error *err)
{
    if (text.size > MAX_JSON_SIZE)
        return FAIL(err, STATUS_BAD_PARAMETER, "outputs has %zu bytes, and may have at most %zu",
                    text.size, MAX_JSON_SIZE);
    const size_t values = count_values(text);
    if (values > MAX_JSON_VALUES)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "outputs has more than %d values: it takes up to %d objects of up to %d crops",
                    MAX_JSON_VALUES, JOB_MAX_OUTPUTS, PARAMS_MAX_CROPS);
    if (values <= LONG_LIST_VALUES)
        return parse(text, defaults, outputs, count, err);

    while (sem_wait(&long_list_turns) != 0)
        continue;
    const bool ok = parse(text, defaults, outputs, count, err);
    malloc_trim(0);
    sem_post(&long_list_turns);
    return ok;
}
