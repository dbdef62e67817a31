/* Whole lines on standard error, as text or JSON, from any thread. */
#ifndef PINPIX_BASE_LOG_H
#define PINPIX_BASE_LOG_H

#include "common/util.h"

enum log_format { LOG_AS_TEXT, LOG_AS_JSON };
enum log_level { LEVEL_INFO, LEVEL_WARNING, LEVEL_ERROR };

/* Call it before there are threads. */
void log_set_format(enum log_format format);

/* Returns once the line and all before it are written, or the log's reader has stalled. */
void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

#define log_info(...) log_line(LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LEVEL_ERROR, __VA_ARGS__)

/* A line of named fields. One that does not fit is left out whole. */
struct log_record {
    size_t size;
    char text[4096];
};

void log_begin(struct log_record *record, enum log_level level, const char *message);

/* Takes any bytes, and keeps the first 256. Accepts NULL, and then adds nothing. */
void log_add_text(struct log_record *record, const char *key, const char *value);
void log_add_count(struct log_record *record, const char *key, uint64_t value);

/* Adds "_ms" to the key. */
void log_add_ms(struct log_record *record, const char *key, double ms);

/* Never waits for the log's reader: if that is far behind, the line is dropped and counted. */
void log_queue(struct log_record *record);

/* Waits for what is queued, as log_line() does. */
void log_flush(void);

#endif
