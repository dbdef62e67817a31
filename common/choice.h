/* Named values, as parameters and flags take them. */
#ifndef PINPIX_COMMON_CHOICE_H
#define PINPIX_COMMON_CHOICE_H

#include "common/status.h"

/* A list ends with a NULL name. A value's first name is its proper one; later ones are aliases. */
struct choice {
    const char *name;
    int value;
};

/* Ignores case. The error names `subject` and lists the proper names. */
bool choice_parse(const struct choice *choices, const char *subject, const char *text, int *value,
                  struct error *err);

/* NULL if the list lacks the value. */
const char *choice_name(const struct choice *choices, int value);

#endif
