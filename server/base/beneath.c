/*
 * Only walk() opens anything. It goes down from the root a name at a time and follows no link, so
 * it cannot leave the root, whatever changes meanwhile. A path with links is first turned into one
 * without, and is then walked like any other.
 */
#include "base/beneath.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int fail(int error)
{
    errno = error;
    return -1;
}

static bool has_plain_names(const char *path)
{
    return *path != '.' && *path != '/' && !strstr(path, "/.") && !strstr(path, "//");
}

/* Opening a pipe or a device has effects, so it looks first. It may be swapped in between. */
static int open_regular(int folder, const char *name, struct stat *info)
{
    if (fstatat(folder, name, info, AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    if (!S_ISREG(info->st_mode))
        return fail(ELOOP);
    const int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || (fstat(fd, info) == 0 && S_ISREG(info->st_mode)))
        return fd;
    close(fd);
    return fail(ENOENT);
}

/* Overwrites the path. If it meets a link, errno is ELOOP or ENOTDIR. */
static int walk(const char *root, char *path, struct stat *info)
{
    if (!has_plain_names(path))
        return fail(ENOENT);
    int fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    while (fd >= 0 && path) {
        const int folder = fd;
        const char *name = strsep(&path, "/");
        fd = path ? openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                  : open_regular(folder, name, info);
        close(folder);
    }
    return fd;
}

static int resolve_and_walk(const char *root, const char *path, struct stat *info)
{
    char real_root[PATH_MAX], whole[2 * PATH_MAX], real[PATH_MAX];
    if (!realpath(root, real_root))
        return -1;
    snprintf(whole, sizeof whole, "%s/%s", real_root, path);
    if (!realpath(whole, real))
        return -1;
    const size_t size = real_root[1] ? strlen(real_root) : 0;
    if (strncmp(real, real_root, size) != 0 || real[size] != '/')
        return fail(ENOENT);
    return walk(real_root, real + size + 1, info);
}

int beneath_open(const char *root, const char *path, struct stat *info)
{
    char copy[PATH_MAX];
    if (!memccpy(copy, path, '\0', sizeof copy))
        return fail(ENAMETOOLONG);
    const int fd = walk(root, copy, info);
    return fd < 0 && (errno == ELOOP || errno == ENOTDIR) ? resolve_and_walk(root, path, info) : fd;
}
