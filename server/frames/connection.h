/* One client of the frame socket. */
#ifndef PINPIX_FRAMES_CONNECTION_H
#define PINPIX_FRAMES_CONNECTION_H

#include "frames/frames.h"

/*
 * Serves `fd` until the client leaves or `stop_fd` turns readable. Returns once its requests are
 * done and its buffers freed. Leaves `fd` open.
 */
void connection_serve(const struct frames_config *config, int fd, int stop_fd);

#endif
