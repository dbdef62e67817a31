#include "http/multipart.h"

#include <stdio.h>
#include <string.h>

#include "base/bytes.h"

enum { MAX_HEADER_BLOCK = 8192 };

static const char *skip_space(const char *text)
{
    return text + strspn(text, " \t");
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

/* Copies a quoted or bare value as far as it fits, and returns what follows it. */
static const char *read_value(const char *text, char *value, size_t size)
{
    const bool quoted = *text == '"';
    size_t length = 0;
    for (text += quoted; *text && *text != (quoted ? '"' : ';'); text++) {
        /* Only a quote is unescaped: browsers leave the backslashes of a Windows path alone. */
        if (quoted && text[0] == '\\' && text[1] == '"' && text[2] && text[2] != ';')
            text++;
        if (length + 1 < size)
            value[length++] = *text;
    }
    while (!quoted && length && strchr(" \t", value[length - 1]))
        length--;
    value[length] = '\0';
    return text;
}

/* Finds `key` in a header's value of the form: type; key=value; other="value" */
static bool find_parameter(const char *text, const char *key, char *value, size_t size)
{
    while ((text = strchr(text, ';'))) {
        text = skip_space(text + 1);
        const size_t length = strcspn(text, "=; \t");
        const bool match = length == strlen(key) && starts_with(text, key);
        text = skip_space(text + length);
        if (*text != '=')
            continue;
        text = read_value(skip_space(text + 1), value, size);
        if (match)
            return true;
    }
    *value = '\0';
    return false;
}

bool multipart_boundary(const char *content_type, char boundary[MAX_BOUNDARY + 1],
                        struct error *err)
{
    char value[MAX_BOUNDARY + 2];
    *boundary = '\0';
    if (!content_type || !starts_with(skip_space(content_type), "multipart/"))
        return true;
    if (!find_parameter(content_type, "boundary", value, sizeof value) || !*value ||
        strlen(value) > MAX_BOUNDARY)
        return FAIL(err, STATUS_BAD_REQUEST,
                    "a multipart Content-Type needs a boundary of 1 to %d characters; let your "
                    "HTTP client set the header",
                    MAX_BOUNDARY);
    memcpy(boundary, value, strlen(value) + 1);
    return true;
}

bool multipart_check_coding(const char *name, const char *value, struct error *err)
{
    /* Some HTTP libraries put a character set in Content-Encoding, though it is no coding. */
    static const char *const plain[] = {"",     "identity", "none",  "binary",
                                        "7bit", "8bit",     "utf-8", "utf8"};
    if (strcasecmp(name, "Content-Encoding") != 0 &&
        strcasecmp(name, "Content-Transfer-Encoding") != 0)
        return true;

    value = skip_space(value);
    size_t length = strlen(value);
    while (length && strchr(" \t", value[length - 1]))
        length--;
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (strlen(plain[i]) == length && strncasecmp(value, plain[i], length) == 0)
            return true;
    return FAIL(err, STATUS_UNSUPPORTED_FORMAT,
                "the server does not decode %s: %.40s; send the image's own bytes", name, value);
}

/* Whether a delimiter ends here, and is not just the start of a longer line. */
static bool ends_delimiter(struct bytes after)
{
    if (BYTES_HAVE(after, 0, "--"))
        return true;
    while (after.size && (*after.data == ' ' || *after.data == '\t'))
        after = bytes_after(after, 1);
    return BYTES_HAVE(after, 0, "\r\n");
}

/* Moves past the next delimiter, and gives what came before it. */
static bool next_delimiter(struct multipart *form, struct bytes *before)
{
    struct bytes rest = form->rest;
    for (const uint8_t *at;
         (at = memmem(rest.data, rest.size, form->delimiter, form->delimiter_size));) {
        rest = bytes_after(rest, at - rest.data + form->delimiter_size);
        if (ends_delimiter(rest)) {
            *before = (struct bytes){form->rest.data, at - form->rest.data};
            form->rest = rest;
            return true;
        }
    }
    return false;
}

bool multipart_open(struct multipart *form, struct bytes body, const char *boundary,
                    struct error *err)
{
    form->rest = body;
    form->delimiter_size = snprintf(form->delimiter, sizeof form->delimiter, "\r\n--%s", boundary);

    /* The first delimiter needs no line break before it. */
    const size_t bare = form->delimiter_size - 2;
    if (body.size >= bare && memcmp(body.data, form->delimiter + 2, bare) == 0 &&
        ends_delimiter(bytes_after(body, bare))) {
        form->rest = bytes_after(body, bare);
        return true;
    }
    struct bytes preamble;
    return next_delimiter(form, &preamble) ||
           FAIL(err, STATUS_BAD_REQUEST,
                "the multipart body has no line with its boundary '%.70s' (lines end with CRLF)",
                boundary);
}

static void read_header(const char *name, const char *text, struct part *part)
{
    char value[2];
    if (strcasecmp(name, "Content-Disposition") == 0) {
        find_parameter(text, "name", part->name, sizeof part->name);
        /* For a file input left empty, browsers send an empty file with an empty name. */
        if (find_parameter(text, "filename*", value, sizeof value) ||
            find_parameter(text, "filename", value, sizeof value))
            part->is_file |= *value || part->content.size;
    } else if (strcasecmp(name, "Content-Type") == 0 && part->content.size) {
        const char *type = skip_space(text);
        part->is_file |=
            starts_with(type, "image/") || starts_with(type, "application/octet-stream");
    }
}

bool multipart_next(struct multipart *form, struct part *part, struct error *err)
{
    if (BYTES_HAVE(form->rest, 0, "--"))
        return false;

    struct bytes whole;
    if (!next_delimiter(form, &whole))
        return FAIL(err, STATUS_BAD_REQUEST, "the multipart body ends before its closing boundary");

    /* A part without content may share its blank line with the delimiter that follows. */
    const size_t reach = MIN(whole.size + 2, MAX_HEADER_BLOCK);
    const uint8_t *blank = memmem(whole.data, reach, "\r\n\r\n", 4);
    if (!blank)
        return FAIL(err, STATUS_BAD_REQUEST,
                    "a part of the multipart body has no blank line after its headers");
    const size_t header_size = blank - whole.data;
    *part = (struct part){.content = bytes_after(whole, MIN(header_size + 4, whole.size))};

    char headers[MAX_HEADER_BLOCK], *state;
    memcpy(headers, whole.data, header_size);
    headers[header_size] = '\0';
    struct error coding = {0};
    for (char *line = strtok_r(headers, "\r\n", &state); line;
         line = strtok_r(NULL, "\r\n", &state)) {
        const char *name = strsep(&line, ":");
        if (line) {
            read_header(name, line, part);
            multipart_check_coding(name, line, &coding);
        }
    }
    if (!part->is_file || !coding.status)
        return true;
    *err = coding;
    return false;
}
