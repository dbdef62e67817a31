/* Whole lines on standard error, from any thread. */
#ifndef PINPIX_BASE_LOG_H
#define PINPIX_BASE_LOG_H

#include "common/util.h"

void log_line(const char *format, ...) PRINTF_LIKE(1);

#define log_info(...) log_line(__VA_ARGS__)
#define log_warning(...) log_line("warning: " __VA_ARGS__)
#define log_error(...) log_line("error: " __VA_ARGS__)

#endif
