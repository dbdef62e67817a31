/*
 * Writes a result completely or not at all, and never over an input or another result. Any thread
 * may call these, but from its store_is_protected() to its store_write() no other may do the same.
 */
#ifndef PINPIX_CLI_STORE_H
#define PINPIX_CLI_STORE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

/* Forbids overwriting this file, under any of its names and links. */
void store_protect(const char *path);
void store_protect_file(const struct stat *file);

/* Here, and in store_write(), - is standard output. */
bool store_is_protected(const char *path);

/* Creates the folders above `path`. Returns 0 or an errno. */
int store_make_parents(const char *path);

/*
 * The quick way to write, if the name is free, its folder exists and the file system has O_TMPFILE.
 * The file is then protected. Otherwise, or on any error, it changes nothing and returns false.
 */
bool store_create(const char *path, const void *data, size_t size);

/* Returns 0 or an errno. `path` must not be protected, and is protected from then on. */
int store_write(const char *path, const void *data, size_t size);

/*
 * A signal such as Ctrl-C's must not leave a temporary file behind. So the main thread blocks
 * signals while others run, and often has them delivered, at a moment when there is no such file.
 */
void store_block_signals(void);
void store_deliver_signals(void);
void store_unblock_signals(void);

#endif
