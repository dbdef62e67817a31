#include "cli/store.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/paths.h"
#include "cli/show.h"

struct file_id {
    uint64_t device, inode;
};

static void *protected_files; /* a tsearch() tree of struct file_id, kept until the exit */
static pthread_mutex_t tree_lock = PTHREAD_MUTEX_INITIALIZER;

static pthread_mutex_t temporary_lock = PTHREAD_MUTEX_INITIALIZER; /* held while one exists */
static sigset_t original_mask;

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct file_id));
}

/* Only a regular file needs it. Writing to a pipe or a terminal destroys nothing. */
void store_protect_file(const struct stat *file)
{
    if (!S_ISREG(file->st_mode))
        return;
    struct file_id *id = or_die(malloc(sizeof *id));
    *id = (struct file_id){file->st_dev, file->st_ino};
    pthread_mutex_lock(&tree_lock);
    if (*(void **)or_die(tsearch(id, &protected_files, compare_ids)) != id)
        free(id);
    pthread_mutex_unlock(&tree_lock);
}

void store_protect(const char *path)
{
    struct stat file;
    if (stat(path, &file) == 0)
        store_protect_file(&file);
}

bool store_is_protected(const char *path)
{
    struct stat file;
    if (!path_status(path, STDOUT_FILENO, &file) || !S_ISREG(file.st_mode))
        return false;
    pthread_mutex_lock(&tree_lock);
    const bool found =
        tfind(&(struct file_id){file.st_dev, file.st_ino}, &protected_files, compare_ids);
    pthread_mutex_unlock(&tree_lock);
    return found;
}

int store_make_parents(const char *path)
{
    int error = 0;
    char *copy = format_text("%s", path);
    for (char *slash = copy; !error && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (!path_is_folder(copy) && mkdir(copy, 0777) != 0 && errno != EEXIST)
            error = errno;
        *slash = '/';
    }
    free(copy);
    return error;
}

/* This and the next three functions return 0 or an errno. */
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

/* Writes a temporary file and renames it to `path`. It keeps the permissions of `old`, if any. */
static int replace(const char *path, const struct stat *old, const void *data, size_t size)
{
    char *temporary = format_text("%.*s.pinpix-%d-%.0f", (int)(path_basename(path) - path), path,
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

static int write_file(const char *path, const void *data, size_t size)
{
    struct stat old, out, link;
    const bool exists = stat(path, &old) == 0;
    /* The path may be /dev/stdout, and the shell may have opened that file for appending. */
    if (exists && fstat(STDOUT_FILENO, &out) == 0 && is_same_file(&old, &out))
        return write_all(STDOUT_FILENO, data, size);
    if (exists && !S_ISREG(old.st_mode))
        return write_and_close(open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY), data, size);

    /* A symbolic link is followed, never replaced. A dangling one is an error. */
    char *real = realpath(path, NULL);
    int error = real ? 0 : errno;
    if (error && lstat(path, &link) == 0)
        return error;

    pthread_mutex_lock(&temporary_lock);
    error = replace(real ? real : path, exists ? &old : NULL, data, size);
    pthread_mutex_unlock(&temporary_lock);
    free(real);
    return error;
}

/*
 * The file has no name until it is whole. The kernel locks the folder only to link it, a third of
 * the time that creating and renaming takes, and that lock is what limits several threads.
 */
bool store_create(const char *path, const void *data, size_t size)
{
    struct stat file;
    if (path_is_stdio(path) || lstat(path, &file) == 0)
        return false;
    char *folder = format_text("%.*s.", (int)(path_basename(path) - path), path);
    const int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    free(folder);
    if (fd < 0)
        return false;

    char unnamed[32];
    snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", fd);
    bool ok = write_all(fd, data, size) == 0 && fstat(fd, &file) == 0;
    if (ok)
        store_protect_file(&file);
    ok = ok && linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    if (close(fd) == 0 || !ok)
        return ok;
    unlink(path); /* some file systems report a failed write only now */
    return false;
}

int store_write(const char *path, const void *data, size_t size)
{
    const int error =
        path_is_stdio(path) ? write_all(STDOUT_FILENO, data, size) : write_file(path, data, size);
    if (!error && !path_is_stdio(path))
        store_protect(path);
    return error;
}

/* The three that stay come from a thread's own reading or writing, and cannot wait. */
void store_block_signals(void)
{
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGPIPE);
    sigdelset(&blocked, SIGTTIN);
    sigdelset(&blocked, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &blocked, &original_mask);
}

void store_unblock_signals(void)
{
    pthread_sigmask(SIG_SETMASK, &original_mask, NULL);
}

void store_deliver_signals(void)
{
    pthread_mutex_lock(&temporary_lock);
    store_unblock_signals();
    store_block_signals();
    pthread_mutex_unlock(&temporary_lock);
}
