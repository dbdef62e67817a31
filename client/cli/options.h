/* The command line, checked as far as it can be without a server. */
#ifndef PINPIX_CLI_OPTIONS_H
#define PINPIX_CLI_OPTIONS_H

#include <pinpix.h>

#include "common/params.h"

enum command { COMMAND_PROCESS, COMMAND_INFO, COMMAND_STATUS, COMMAND_BENCH };

struct options {
    enum command command;
    char **files;
    int file_count;
    const char *server, *token_file, *ca_file, *output;
    double timeout, retries, jobs, seconds, requests; /* -1 if not given */
    bool stats, json, quiet, skip_existing;
    bool follows_source;   /* OUT's extension chose WebP, so the source decides on `lossless` */
    struct params checked; /* parsed as the server will parse them, to catch mistakes early */
    pinpix_params *params; /* the same parameters, to send */
};

/* Exits after --help, --version and wrong usage. Reorders argv. */
void options_read(struct options *options, int argc, char **argv);

/* A client with the options' settings. */
pinpix_client *options_client(const struct options *options);

/* A numeric option's value, or `fallback` if it was not given. */
static inline double option_or(double given, double fallback)
{
    return given < 0 ? fallback : given;
}

#endif
