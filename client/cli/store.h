/* Writes results whole or not at all, and never over a protected file. - is a standard stream. */
#ifndef PINPIX_CLI_STORE_H
#define PINPIX_CLI_STORE_H

#include <stdbool.h>
#include <stddef.h>

/* Protects the file itself, under all its names and links. */
void store_protect(const char *path);
bool store_is_protected(const char *path);

void store_make_parents(const char *path);

/* Returns NULL, or why it failed. The new file is protected in its turn. */
const char *store_write(const char *path, const void *data, size_t size);

#endif
