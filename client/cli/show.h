/* What the CLI prints, and how it gives up. */
#ifndef PINPIX_CLI_SHOW_H
#define PINPIX_CLI_SHOW_H

#include <jansson.h>
#include <pinpix.h>
#include <stdio.h>

#include "common/util.h"

enum { EXIT_USAGE = 2, STAGES = 8 };

/* One line on standard error, after "pinpix: ". */
void complain(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void die(int status, const char *format, ...) PRINTF_LIKE(2);

/* These exit when memory runs out. The caller frees the text. */
void *need(void *memory) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

double seconds_now(void);

extern const char *const stage_names[STAGES];
void stage_times(const pinpix_stats *stats, double ms[STAGES]);

void show_stats(FILE *out, const char *file, const pinpix_stats *stats);

/* One line of JSON. Takes over the value. */
void show_json(FILE *out, json_t *json);

/* The server's JSON, or the failure's, with the names added. `written` may be NULL. */
void show_file_json(FILE *out, const char *file, const char *written, const char *json);
void show_failure_json(FILE *out, const char *file, pinpix_status status, const char *message);

/* The progress bar, on standard error. Erase it before printing anything else. */
void show_progress(size_t done, size_t failed, size_t total, double seconds);
void erase_progress(void);

#endif
