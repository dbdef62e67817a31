#include "http/openapi.h"

#include <string.h>

#include "common/params.h"
#include "common/version.h"
#include "http/assets.h"

#define BIG(number) ((json_int_t)(number))

/* The member at a path such as "a.b.c", or NULL. */
static json_t *member(json_t *json, const char *path)
{
    for (char key[32]; *path; path += strlen(key) + (path[strlen(key)] == '.')) {
        snprintf(key, sizeof key, "%.*s", (int)strcspn(path, "."), path);
        json = json_object_get(json, key);
    }
    return json;
}

static json_t *ranged(const char *type, const struct param_form *form)
{
    json_t *json =
        json_pack("{ss sI sI}", "type", type, "minimum", BIG(form->min), "maximum", BIG(form->max));
    if (form->max > INT32_MAX)
        json_object_set_new(json, "format", json_string("int64"));
    return json;
}

static json_t *list_of(json_t *item, int most)
{
    return json_pack("{ss so si si}", "type", "array", "items", item, "minItems", 1, "maxItems",
                     most);
}

/* Aliases are left out. */
static json_t *one_of(const struct choice *choices)
{
    json_t *names = json_array();
    for (const struct choice *c = choices; c->name; c++)
        if (choice_name(choices, c->value) == c->name)
            json_array_append_new(names, json_string(c->name));
    return json_pack("{ss so}", "type", "string", "enum", names);
}

static json_t *schema_of(const struct param_form *form)
{
    switch (form->type) {
    case TYPE_INTEGER:
        return ranged("integer", form);
    case TYPE_BOOLEAN:
        return json_pack("{ss}", "type", "boolean");
    case TYPE_CHOICE:
        return one_of(form->choices);
    case TYPE_COLOR:
        return json_pack("{ss ss}", "type", "string", "pattern", "^#?[0-9A-Fa-f]{6}$");
    case TYPE_NUMBERS:
        return list_of(ranged("number", form), PARAMS_MAX_NUMBERS);
    case TYPE_SIZES:
        return list_of(ranged("integer", form), PARAMS_MAX_NUMBERS);
    case TYPE_BOXES:
        return list_of(json_pack("{ss}", "type", "string"), PARAMS_MAX_CROPS);
    }
    return NULL;
}

/*
 * NULL where saying the default would not be the same as saying nothing, since generated clients
 * send defaults: it depends on other parameters, or the parameter needs another.
 */
static json_t *default_of(enum param param, const struct param_form *form)
{
    if (param == PARAM_STACK || param == PARAM_EXACT || param == PARAM_MAX_WAIT)
        return NULL;
    switch (form->type) {
    case TYPE_INTEGER:
        return form->initial ? json_integer(form->initial) : NULL;
    case TYPE_BOOLEAN:
        return json_boolean(form->initial);
    case TYPE_CHOICE:
        return json_string(choice_name(form->choices, form->initial)); /* NULL for NULL */
    case TYPE_COLOR:
        return json_sprintf("%06x", form->initial);
    default:
        return NULL;
    }
}

static json_t *parameter(enum param param, json_t *words)
{
    const struct param_form form = param_describe(param);
    json_t *schema = schema_of(&form), *initial = default_of(param, &form);
    if (initial)
        json_object_set_new(schema, "default", initial);

    json_t *json =
        json_pack("{ss ss so}", "name", param_name(param), "in", "query", "schema", schema);
    if (form.type == TYPE_NUMBERS || form.type == TYPE_SIZES) /* with commas, not repeated */
        json_object_set_new(json, "explode", json_false());
    json_object_update(json, words);
    return json;
}

static json_t *references(enum param first, enum param last)
{
    json_t *json = json_array();
    for (enum param param = first; param <= last; param++)
        json_array_append_new(
            json, json_pack("{ss+}", "$ref", "#/components/parameters/", param_name(param)));
    return json;
}

static json_t *error_codes(void)
{
    json_t *json = json_array();
    for (enum status status = STATUS_OK + 1; status <= STATUS_INTERNAL; status++)
        json_array_append_new(json, json_string(status_name(status)));
    return json;
}

json_t *openapi_describe(void)
{
    json_t *api = json_loads(asset_openapi, 0, NULL);
    json_t *parameters = member(api, "components.parameters");
    for (enum param param = 0; param < PARAM_COUNT; param++) {
        const char *name = param_name(param);
        json_object_set_new(parameters, name, parameter(param, json_object_get(parameters, name)));
    }
    json_object_set_new(member(api, "paths./v1/process.post"), "parameters",
                        references(0, PARAM_COUNT - 1));
    json_object_set_new(member(api, "paths./v1/batch.post"), "parameters",
                        references(0, PARAM_COUNT - 1));
    json_object_set_new(member(api, "paths./v1/info.post"), "parameters",
                        references(PARAM_SRC_FORMAT, PARAM_MAX_WAIT));
    json_object_set_new(member(api, "components.schemas.Error.properties.error.properties.code"),
                        "enum", error_codes());
    json_object_set_new(member(api, "info"), "version", json_string(PINPIX_VERSION));
    return api;
}
