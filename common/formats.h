/* What the server and the client know about file formats. format_table.h lists the formats. */
#ifndef PINPIX_COMMON_FORMATS_H
#define PINPIX_COMMON_FORMATS_H

#include "common/choice.h"

/* The format of a result. */
enum format {
    FORMAT_AUTO, /* the source decides */
#define RESULT_FORMAT(constant, ...) constant,
#include "common/format_table.h"
    FORMAT_COUNT,
    FORMAT_BY_ACCEPT = 100, /* format=auto: the request's Accept header decides, with the source */
};

/* A RESULT_FORMAT row of format_table.h. */
struct result_format_spec {
    const char *name;
    const char *media_type;

    /* EXTENSIONS("jpg", ...), without dots. The list ends with NULL. Results get the first. */
    const char *const *extensions;

    int max_side; /* in pixels; 0 if the format has no limit below the server's */

    bool stores_gray;        /* if false, color=auto turns a grey source into RGB */
    bool takes_gray_profile; /* if false, one is applied, since browsers would ignore it */
    bool stores_alpha;       /* if false, alpha is flattened and color=rgba is refused */
    bool is_lossy;           /* `exact` then defaults to false, which allows the plan's shortcuts */
    bool takes_ycbcr;        /* its encoder accepts JPEG's 4:2:0 planes in place of RGB */
    bool is_tensor;          /* the samples are sent as they are, with no codec */
};

/* For FORMAT_AUTO, every member is zero. FORMAT_BY_ACCEPT has only a name and `stores_alpha`. */
const struct result_format_spec *result_format(enum format format);

static inline bool format_is_tensor(enum format format)
{
    return result_format(format)->is_tensor;
}

/* The values of the `format` parameter. Each has aliases, such as ".png" and "image/png". */
extern const struct choice result_format_choices[];

/* These take an extension without its dot, in any case. FORMAT_AUTO means that none matches. */
enum format result_format_for_extension(const char *extension);
bool is_source_extension(const char *extension);

enum {
#define SOURCE_FORMAT(name, ...) SOURCE_FORMAT_##name,
#include "common/format_table.h"
    SOURCE_FORMAT_COUNT,
};

/* Some of the SOURCE_FORMAT rows, in their order. */
struct source_formats {
    size_t count;
    const char *names[SOURCE_FORMAT_COUNT], *titles[SOURCE_FORMAT_COUNT];
};

/* A list for a message. */
struct format_list {
    char text[128];
};

/* Such as "JPEG, PNG or PNM", where `last_separator` is " or ". */
struct format_list list_source_formats(const struct source_formats *formats,
                                       const char *last_separator);

/* Such as ".jpg, .png or .npy". */
struct format_list list_result_extensions(void);

#endif
