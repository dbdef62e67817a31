#include "common/formats.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define EXTENSIONS(...) .extensions = ((const char *const[]){__VA_ARGS__, NULL})

static const struct result_format_spec results[] = {
#define RESULT_FORMAT(constant, value, type, ...)                                                  \
    [constant] = {.name = value, .media_type = type, __VA_ARGS__},
#include "common/format_table.h"
    [FORMAT_BY_ACCEPT] = {.name = "auto", .stores_alpha = true},
};

const struct choice result_format_choices[] = {
#define RESULT_FORMAT(constant, value, type, ...)                                                  \
    {value, constant}, {"." value, constant}, {type, constant},
#include "common/format_table.h"
    {"auto", FORMAT_BY_ACCEPT},
    {"jpg", FORMAT_JPEG},
    {".jpg", FORMAT_JPEG},
    {"image/jpg", FORMAT_JPEG},
    {NULL, 0},
};

static const char *const source_extensions[] = {
#define SOURCE_FORMAT(name, title, ...) __VA_ARGS__,
#include "common/format_table.h"
    NULL,
};

const struct result_format_spec *result_format(enum format format)
{
    return &results[format];
}

static bool contains(const char *const *extensions, const char *extension)
{
    for (; *extensions; extensions++)
        if (strcasecmp(*extensions, extension) == 0)
            return true;
    return false;
}

enum format result_format_for_extension(const char *extension)
{
    for (enum format format = FORMAT_AUTO + 1; format < FORMAT_COUNT; format++)
        if (contains(results[format].extensions, extension))
            return format;
    return FORMAT_AUTO;
}

bool is_source_extension(const char *extension)
{
    return contains(source_extensions, extension);
}

static void append(struct format_list *list, const char *separator, const char *word)
{
    const size_t used = strlen(list->text);
    snprintf(list->text + used, sizeof list->text - used, "%s%s", separator, word);
}

struct format_list list_source_formats(const struct source_formats *formats,
                                       const char *last_separator)
{
    struct format_list list = {""};
    const size_t last = formats->count - 1;
    for (size_t i = 0; i <= last; i++)
        append(&list, i == 0 ? "" : i < last ? ", " : last_separator, formats->titles[i]);
    return list;
}

struct format_list list_result_extensions(void)
{
    struct format_list list = {""};
    const int first = FORMAT_AUTO + 1, last = FORMAT_COUNT - 1;
    for (int i = first; i <= last; i++)
        append(&list, i == first ? "." : i < last ? ", ." : " or .", results[i].extensions[0]);
    return list;
}
