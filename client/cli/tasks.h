/* The files to process, and the names of their results. */
#ifndef PINPIX_CLI_TASKS_H
#define PINPIX_CLI_TASKS_H

#include "cli/options.h"

struct task {
    char *path;
    const char *name;  /* the end of `path` that is kept under the output folder */
    const char *rival; /* the path of a task whose result could get the same name, or NULL */
    size_t size;       /* of its file, or 0 if that is not known */
    char *failure;     /* a line for the summary, or NULL */
};

struct tasks {
    struct task *at;
    size_t count, capacity;
    size_t skipped; /* files in folders that lack an image's extension */
    bool to_folder;
};

/*
 * Makes a task for each file on the command line, and in its folders, and protects those files from
 * being overwritten. Exits on wrong usage.
 */
void tasks_list(struct tasks *tasks, const struct options *options);
void tasks_free(struct tasks *tasks);

/* The format that the parameters or the task's extension lead one to expect, or FORMAT_AUTO. */
enum format task_expected_format(const struct task *task, const struct options *options);

/*
 * OUT itself, or a path in that folder with the format's extension. It does not depend on the other
 * tasks, so a later run finds the same one. The caller frees it.
 */
char *task_destination(const struct tasks *tasks, const struct task *task,
                       const struct options *options, const char *format);

/* Makes the file, or standard input for -, the request's input. */
pinpix_status add_input(pinpix_request *request, const char *path);

/* Likewise for a run's only input. Also sets `lossless` if that is a lossless WebP. */
pinpix_status add_input_keeping_lossless(pinpix_request *request, const char *path,
                                         pinpix_params *params);

#endif
