/* The server's settings, from flags and PINPIX_* variables. */
#ifndef PINPIX_CONFIG_H
#define PINPIX_CONFIG_H

#include "base/listener.h"
#include "http/server.h"

enum action { ACTION_SERVE, ACTION_PROBE, ACTION_SELF_TEST, ACTION_HELP, ACTION_VERSION };

struct config {
    enum action action;
    struct backend_config backend;
    struct engine_config engine;
    struct server_config server;
    struct addresses listen;
    int socket_mode;
    struct address frame_socket; /* off unless is_unix */
    int log_format;              /* enum log_format */
    int logged_requests;         /* enum logged_requests */
};

/* Flags win over variables. The error names the one at fault. */
bool config_read(struct config *config, int argc, char **argv, struct error *err);

void config_print_help(FILE *out);

#endif
