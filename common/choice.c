#include "common/choice.h"

#include <stdio.h>
#include <strings.h>

bool choice_parse(const struct choice *choices, const char *subject, const char *text, int *value,
                  struct error *err)
{
    for (const struct choice *c = choices; c->name; c++) {
        if (strcasecmp(c->name, text) == 0) {
            *value = c->value;
            return true;
        }
    }

    char list[176] = "";
    size_t used = 0;
    for (const struct choice *c = choices; c->name && used < sizeof list; c++)
        if (choice_name(choices, c->value) == c->name)
            used += snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "", c->name);
    return FAIL(err, STATUS_BAD_PARAMETER, "%s must be one of %s, got '%.40s'", subject, list,
                text);
}

const char *choice_name(const struct choice *choices, int value)
{
    for (const struct choice *c = choices; c->name; c++)
        if (c->value == value)
            return c->name;
    return NULL;
}
