/* What file names tell. */
#ifndef PINPIX_CLI_PATHS_H
#define PINPIX_CLI_PATHS_H

#include <stdbool.h>
#include <string.h>

static inline bool path_is_standard(const char *path)
{
    return strcmp(path, "-") == 0;
}

bool path_is_folder(const char *path);
const char *path_name(const char *path);

/* With its dot; or the path's end, if it has none. */
const char *path_extension(const char *path);

/* The output format that the extension names, or NULL. */
const char *path_format(const char *path);

/* Also true of kinds that the server refuses, so that they are reported and not passed over. */
bool path_looks_like_image(const char *path);

bool paths_go_to_folder(char *const *inputs, int count, const char *output);

#endif
