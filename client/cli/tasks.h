/* The files to process, and the names of their results. */
#ifndef PINPIX_CLI_TASKS_H
#define PINPIX_CLI_TASKS_H

#include "cli/options.h"

struct task {
    char *path;
    const char *name; /* the end of `path` that is kept under the output folder */
    bool has_twin;    /* another name differs only in its extension */
    char *failure;    /* a line for the summary, or NULL */
};

struct tasks {
    struct task *at;
    size_t count, capacity;
    size_t passed_over; /* files in folders that are not images by their names */
    bool to_folder;
};

/* Lists the operands, with folders walked. Exits on wrong usage. */
void tasks_list(struct tasks *tasks, const struct options *options);
void tasks_free(struct tasks *tasks);

/* Where a result of this format goes in a folder. The caller frees it. */
char *task_destination(const struct task *task, const char *folder, const char *format);

/* Adds the file, or standard input for -. */
pinpix_status input_path(pinpix_request *request, const char *path);

#endif
