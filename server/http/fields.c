#include "http/fields.h"

#include <stdlib.h>
#include <string.h>

#include "common/util.h"

#define SPACES " \t"

const char *const condition_names[CONDITION_COUNT] = {"If-Match", "If-Unmodified-Since",
                                                      "If-None-Match", "If-Modified-Since"};

/* The start of the next item of a comma-separated list. NULL after the last. */
static const char *next_item(const char *item)
{
    const char *comma = strchr(item, ',');
    return comma ? comma + 1 + strspn(comma + 1, SPACES) : NULL;
}

/* Whether an item, but for its parameters, ends here. strchr() finds the final zero too. */
static bool ends_name(const char *at)
{
    return strchr(SPACES ",;", *at) != NULL;
}

static double weight_of(const char *item)
{
    while (*(item += strcspn(item, ",;")) == ';') {
        item += 1 + strspn(item + 1, SPACES);
        if (strncasecmp(item, "q=", 2) == 0)
            return strtod(item + 2, NULL);
    }
    return 1;
}

bool field_accepts(const char *accept, const char *media_type)
{
    const size_t size = strlen(media_type);
    for (const char *item = accept; item; item = next_item(item))
        if (strncasecmp(item, media_type, size) == 0 && ends_name(item + size))
            return weight_of(item) > 0;
    return false;
}

static bool lists_tag(const char *list, const char *tag, bool may_be_weak)
{
    for (const char *item = list; item; item = next_item(item)) {
        const char *opaque = may_be_weak && strncmp(item, "W/", 2) == 0 ? item + 2 : item;
        if (strncmp(opaque, tag, strlen(tag)) == 0)
            return true;
    }
    return *list == '*' && ends_name(list + 1);
}

/* The first is the one that is written. The server never sets a locale, so the names are English.
 */
static const char *const date_formats[] = {"%a, %d %b %Y %T GMT", "%A, %d-%b-%y %T GMT",
                                           "%a %b %e %T %Y"};

void field_write_date(time_t time, char text[HTTP_DATE_SIZE])
{
    struct tm utc;
    strftime(text, HTTP_DATE_SIZE, date_formats[0], gmtime_r(&time, &utc));
}

/* A header that is absent or is no date gives `otherwise`. */
static time_t read_date(const char *text, time_t otherwise)
{
    for (size_t i = 0; text && i < COUNT_OF(date_formats); i++) {
        struct tm utc = {0};
        const char *end = strptime(text, date_formats[i], &utc);
        if (end && !end[strspn(end, SPACES)])
            return timegm(&utc);
    }
    return otherwise;
}

/* As in section 13.2.2: a date counts only if there is no list of tags beside it. */
unsigned field_check_conditions(char *const values[CONDITION_COUNT], const char *tag,
                                time_t modified)
{
    if (values[IF_MATCH] ? !lists_tag(values[IF_MATCH], tag, false)
                         : modified > read_date(values[IF_UNMODIFIED_SINCE], modified))
        return 412;
    if (values[IF_NONE_MATCH] ? lists_tag(values[IF_NONE_MATCH], tag, true)
                              : modified <= read_date(values[IF_MODIFIED_SINCE], modified - 1))
        return 304;
    return 200;
}
