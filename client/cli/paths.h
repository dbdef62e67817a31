/* File names, extensions and the identity of files. The path - is standard input or output. */
#ifndef PINPIX_CLI_PATHS_H
#define PINPIX_CLI_PATHS_H

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "common/formats.h"

static inline bool path_is_stdio(const char *path)
{
    return strcmp(path, "-") == 0;
}

/* True also for two different names of one file, such as links. */
static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Like stat(), but true for success. For - it describes `stdio_fd`. */
bool path_status(const char *path, int stdio_fd, struct stat *file);

bool path_is_folder(const char *path);
const char *path_basename(const char *path);

/* Points to the extension's dot, or to the path's final NUL if there is no extension. */
const char *path_extension(const char *path);

/* The output format that the extension names, or FORMAT_AUTO. */
enum format path_format(const char *path);

/* Without a dot. An unknown format, as from a newer server, is its own extension. */
const char *extension_for_format(const char *name);

/* Also true for formats that the server refuses, so that such files are reported, not skipped. */
bool path_looks_like_image(const char *path);

/* Whether `output` is to be a folder for the results, and not the name of one result. */
bool paths_go_to_folder(char *const *inputs, int count, const char *output);

#endif
