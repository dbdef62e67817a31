#include "cli/store.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/paths.h"
#include "cli/show.h"

struct identity {
    uint64_t device, inode;
};

static void *protected_files; /* a tsearch() tree of identities, kept until the exit */

static int by_identity(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct identity));
}

/* False unless it is a regular file: nothing else can be overwritten. */
static bool identify(const char *path, int standard_fd, struct identity *identity)
{
    struct stat about;
    if ((path_is_standard(path) ? fstat(standard_fd, &about) : stat(path, &about)) != 0)
        return false;
    *identity = (struct identity){about.st_dev, about.st_ino};
    return S_ISREG(about.st_mode);
}

void store_protect(const char *path)
{
    struct identity *identity = need(malloc(sizeof *identity));
    if (!identify(path, STDIN_FILENO, identity) ||
        *(void **)need(tsearch(identity, &protected_files, by_identity)) != identity)
        free(identity);
}

bool store_is_protected(const char *path)
{
    struct identity identity;
    return identify(path, STDOUT_FILENO, &identity) &&
           tfind(&identity, &protected_files, by_identity);
}

/* A failure shows when the file is written. */
void store_make_parents(const char *path)
{
    char *copy = format_text("%s", path);
    for (char *slash = copy; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(copy, 0777);
        *slash = '/';
    }
    free(copy);
}

/* This and the next three return 0 or an errno. */
static int write_all(int fd, const char *data, size_t size)
{
    while (size) {
        const ssize_t written = write(fd, data, size);
        if (written < 0)
            return errno;
        data += written;
        size -= written;
    }
    return 0;
}

static int write_and_close(int fd, const void *data, size_t size)
{
    if (fd < 0)
        return errno;
    const int error = write_all(fd, data, size);
    return close(fd) != 0 && !error ? errno : error;
}

static int replace(const char *path, const struct stat *old, const void *data, size_t size)
{
    char *temporary = format_text("%.*s.pinpix-%d-%.0f", (int)(path_name(path) - path), path,
                                  (int)getpid(), seconds_now() * 1e6);
    const int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0 && old)
        fchmod(fd, old->st_mode & 0777);
    int error = write_and_close(fd, data, size);
    if (!error && rename(temporary, path) != 0)
        error = errno;
    if (error && fd >= 0)
        unlink(temporary);
    free(temporary);
    return error;
}

static bool is_standard_output(const struct stat *file)
{
    struct stat out;
    return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == file->st_dev &&
           out.st_ino == file->st_ino;
}

static int write_file(const char *path, const void *data, size_t size)
{
    struct stat old, link;
    const bool exists = stat(path, &old) == 0;
    if (exists && is_standard_output(&old)) /* as /dev/stdout, which may be appending */
        return write_all(STDOUT_FILENO, data, size);
    if (exists && !S_ISREG(old.st_mode))
        return write_and_close(open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY), data, size);

    /* A link is followed, never replaced. One that leads nowhere is an error. */
    char *real = realpath(path, NULL);
    int error = real ? 0 : errno;
    if (error && lstat(path, &link) == 0)
        return error;

    /* Signals wait, so that Ctrl-C leaves no temporary file. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    error = replace(real ? real : path, exists ? &old : NULL, data, size);
    free(real);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error;
}

const char *store_write(const char *path, const void *data, size_t size)
{
    if (store_is_protected(path))
        return "it would overwrite an input or another result";
    const int error = path_is_standard(path) ? write_all(STDOUT_FILENO, data, size)
                                             : write_file(path, data, size);
    if (!error && !path_is_standard(path))
        store_protect(path);
    return error ? strerror(error) : NULL;
}
