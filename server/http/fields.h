/* The values of the headers that choose a format or make a request conditional (RFC 9110). */
#ifndef PINPIX_HTTP_FIELDS_H
#define PINPIX_HTTP_FIELDS_H

#include <stdbool.h>
#include <time.h>

enum { HTTP_DATE_SIZE = 30 };

/* Whether Accept names the type, with a `q` over 0. Wildcards do not count. `accept` may be NULL.
 */
bool field_accepts(const char *accept, const char *media_type);

void field_write_date(time_t time, char text[HTTP_DATE_SIZE]);

enum condition { IF_MATCH, IF_UNMODIFIED_SINCE, IF_NONE_MATCH, IF_MODIFIED_SINCE, CONDITION_COUNT };
extern const char *const condition_names[CONDITION_COUNT];

/*
 * The status for a GET with these headers, of which any may be NULL: 200, 304 or 412. `tag` is a
 * strong entity tag, with its quotes.
 */
unsigned field_check_conditions(char *const values[CONDITION_COUNT], const char *tag,
                                time_t modified);

#endif
