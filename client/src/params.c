#include "src/params.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/params.h"
#include "src/c_locale.h"

struct pinpix_params {
    struct dynbuf pairs; /* name, NUL, value, NUL, and so on */
};

struct pair {
    const char *name, *value;
    size_t end; /* where the next pair starts */
};

/* Advances to the next pair, starting from a zeroed one. Returns false after the last. */
static bool next_pair(const pinpix_params *params, struct pair *pair)
{
    if (!params || params->pairs.failed || pair->end == params->pairs.size)
        return false;
    pair->name = params->pairs.data + pair->end;
    pair->value = strchr(pair->name, '\0') + 1;
    pair->end = strchr(pair->value, '\0') + 1 - params->pairs.data;
    return true;
}

pinpix_params *pinpix_params_new(void)
{
    return calloc(1, sizeof(pinpix_params));
}

void pinpix_params_free(pinpix_params *params)
{
    if (params)
        dynbuf_free(&params->pairs);
    free(params);
}

static void unset(pinpix_params *params, const char *name)
{
    struct dynbuf *pairs = &params->pairs;
    size_t kept = 0;
    for (struct pair pair = {0}; next_pair(params, &pair);) {
        const size_t size = pairs->data + pair.end - pair.name;
        if (strcmp(pair.name, name) != 0) {
            memmove(pairs->data + kept, pair.name, size);
            kept += size;
        }
    }
    pairs->size = kept;
}

void pinpix_set_text(pinpix_params *params, const char *name, const char *value)
{
    if (!value || !param_repeats(param_find(name)))
        unset(params, name);
    if (value) {
        dynbuf_add(&params->pairs, name, strlen(name) + 1);
        dynbuf_add(&params->pairs, value, strlen(value) + 1);
    }
}

void params_merge(pinpix_params *params, const pinpix_params *common, const char *query)
{
    dynbuf_clear(&params->pairs);
    if (common) {
        dynbuf_add(&params->pairs, dynbuf_text(&common->pairs), common->pairs.size);
        params->pairs.failed |= common->pairs.failed;
    }
    char *copy = query ? strdup(query) : NULL;
    params->pairs.failed |= query && !copy;
    for (char *rest = copy, *value; (value = strsep(&rest, "&"));) {
        const char *name = strsep(&value, "=");
        pinpix_set_text(params, name, value);
    }
    free(copy);
}

bool params_have_max_wait(const pinpix_params *params)
{
    for (struct pair pair = {0}; next_pair(params, &pair);)
        if (strcmp(pair.name, param_name(PARAM_MAX_WAIT)) == 0)
            return true;
    return false;
}

/* Reads them as the server will. */
static bool parse(const pinpix_params *params, struct params *parsed)
{
    struct error ignored;
    bool ok = true;
    const locale_t locale = c_locale_enter();
    params_init(parsed);
    for (struct pair pair = {0}; ok && next_pair(params, &pair);)
        ok = params_set(parsed, pair.name, pair.value, &ignored);
    ok = ok && params_finish(parsed, &ignored);
    c_locale_leave(locale);
    return ok;
}

/* `multiple` pads only a part of the box, and a picture that may not grow may not cover it. */
static bool size_is_fixed(const struct params *p)
{
    return params_fill_box(p) && !p->multiple && (p->enlarge || p->fit == FIT_CONTAIN);
}

int pinpix_params_tensor(const pinpix_params *params, pinpix_dtype *dtype, int shape[4])
{
    struct params p;
    if (!parse(params, &p) || p.format != FORMAT_RAW || !size_is_fixed(&p))
        return 0;
    *dtype = (pinpix_dtype)p.dtype;
    return params_shape(&p, p.width, p.height, shape);
}

enum syntax { FOR_FRAME_SOCKET, FOR_URL, FOR_JSON };

/* Not strspn(), which builds a table of such a long set at each call. */
static bool is_plain(char c)
{
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == ',' ||
           c == '.' || c == '_' || c == '-';
}

/*
 * The frame socket has no escapes, so there '&' and '=' become '?'. No name or value may contain
 * that, so the server refuses it.
 */
static void write_escaped(const char *word, enum syntax syntax, struct dynbuf *out)
{
    while (*word) {
        size_t run = 0;
        while (is_plain(word[run]))
            run++;
        dynbuf_add(out, word, run);
        if (!*(word += run))
            break;

        const unsigned char special = *word++;
        char text[8];
        if (syntax == FOR_FRAME_SOCKET)
            snprintf(text, sizeof text, "%c", strchr("&=", special) ? '?' : special);
        else
            snprintf(text, sizeof text, syntax == FOR_URL ? "%%%02X" : "\\u%04x", special);
        dynbuf_add_text(out, text);
    }
}

void params_write_query(const pinpix_params *params, bool escape, struct dynbuf *out)
{
    const enum syntax syntax = escape ? FOR_URL : FOR_FRAME_SOCKET;
    const char *separator = "";
    out->failed |= params && params->pairs.failed;
    for (struct pair pair = {0}; next_pair(params, &pair); separator = "&") {
        dynbuf_add_text(out, separator);
        write_escaped(pair.name, syntax, out);
        dynbuf_add_text(out, "=");
        write_escaped(pair.value, syntax, out);
    }
}

static void write_string(const char *before, const char *text, struct dynbuf *out)
{
    dynbuf_add_text(out, before);
    dynbuf_add_text(out, "\"");
    write_escaped(text, FOR_JSON, out);
    dynbuf_add_text(out, "\"");
}

/* Writes "name":["value", ...]. If the parameter is unset, writes nothing and returns false. */
static bool write_repeated(const pinpix_params *params, const char *before, const char *name,
                           struct dynbuf *out)
{
    size_t count = 0;
    for (struct pair pair = {0}; next_pair(params, &pair);) {
        if (strcmp(pair.name, name) != 0)
            continue;
        if (!count)
            write_string(before, name, out);
        write_string(count++ ? "," : ":[", pair.value, out);
    }
    if (count)
        dynbuf_add_text(out, "]");
    return count;
}

static void write_object(const pinpix_params *params, struct dynbuf *out)
{
    size_t members = 0;
    out->failed |= params && params->pairs.failed;
    dynbuf_add_text(out, "{");
    for (struct pair pair = {0}; next_pair(params, &pair);) {
        if (param_repeats(param_find(pair.name)))
            continue;
        write_string(members++ ? "," : "", pair.name, out);
        write_string(":", pair.value, out);
    }
    for (enum param param = 0; param < PARAM_COUNT; param++)
        if (param_repeats(param))
            members += write_repeated(params, members ? "," : "", param_name(param), out);
    dynbuf_add_text(out, "}");
}

void params_write_outputs(pinpix_params *const *outputs, size_t count, struct dynbuf *out)
{
    dynbuf_add_text(out, "[");
    for (size_t i = 0; i < count; i++) {
        dynbuf_add_text(out, i ? "," : "");
        write_object(outputs[i], out);
    }
    dynbuf_add_text(out, "]");
}
