/*
 * Opens a file that a stranger names, and only if it lies beneath a folder. Linux has openat2() for
 * this from version 5.6, but JetPack 4 has 4.9.
 */
#ifndef PINPIX_BASE_BENEATH_H
#define PINPIX_BASE_BENEATH_H

#include <sys/stat.h>

/*
 * Opens a regular file for reading, and describes it in `info`. Returns -1 and sets errno if the
 * path, or where its links lead, is outside `root`, or has a name that is empty or starts with a
 * dot. `root` is looked up at each call, so it may be a link that is switched to another folder.
 */
int beneath_open(const char *root, const char *path, struct stat *info);

#endif
