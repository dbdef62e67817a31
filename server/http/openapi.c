#include <string.h>

#include "codec/codec.h"
#include "common/presets.h"
#include "common/version.h"
#include "http/assets.h"
#include "http/endpoints.h"

/* The member at a path such as "a.b.c", or NULL. */
static json_t *member(json_t *json, const char *path)
{
    for (char key[32]; *path; path += strlen(key) + (path[strlen(key)] == '.')) {
        snprintf(key, sizeof key, "%.*s", (int)strcspn(path, "."), path);
        json = json_object_get(json, key);
    }
    return json;
}

static json_t *ranged(const char *type, const struct param_spec *spec)
{
    json_t *json = json_pack("{ss sI sI}", "type", type, "minimum", (json_int_t)spec->min,
                             "maximum", (json_int_t)spec->max);
    if (spec->max > INT32_MAX)
        json_object_set_new(json, "format", json_string("int64"));
    return json;
}

static json_t *list_of(json_t *item, int max_items)
{
    return json_pack("{ss so si si}", "type", "array", "items", item, "minItems", 1, "maxItems",
                     max_items);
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

static json_t *schema_of(const struct param_spec *spec)
{
    switch (spec->type) {
    case TYPE_INTEGER:
        return ranged("integer", spec);
    case TYPE_BOOLEAN:
        return json_pack("{ss}", "type", "boolean");
    case TYPE_CHOICE:
        return one_of(spec->choices);
    case TYPE_COLOR:
        return json_pack("{ss ss}", "type", "string", "pattern",
                         "^(#?([0-9A-Fa-f]{3}|[0-9A-Fa-f]{6}|[0-9A-Fa-f]{8})|transparent|"
                         "[0-9]+(,[0-9]+){2,3})$");
    case TYPE_NUMBERS:
        return list_of(ranged("number", spec), (int)param_most_numbers(spec));
    case TYPE_SIZES:
        return list_of(ranged("integer", spec), (int)param_most_numbers(spec));
    case TYPE_POSITION:
        return json_pack("{ss}", "type", "string");
    case TYPE_BOXES:
    case TYPE_MATRICES:
        return list_of(json_pack("{ss}", "type", "string"), PARAMS_MAX_CROPS);
    }
    return NULL;
}

/* NULL if there is none, and for the lists: mean=0, for example, needs a float dtype. */
static json_t *default_of(const struct param_spec *spec)
{
    if (!spec->has_default)
        return NULL;
    switch (spec->type) {
    case TYPE_INTEGER:
        return json_integer(spec->default_value);
    case TYPE_BOOLEAN:
        return json_boolean(spec->default_value);
    case TYPE_CHOICE:
        return json_string(choice_name(spec->choices, spec->default_value));
    case TYPE_COLOR:
        return json_sprintf("%06x", spec->default_value);
    default:
        return NULL;
    }
}

/* {"yolox": "640", ...}, or NULL if no preset has a default for the parameter. */
static json_t *preset_defaults(enum param param)
{
    json_t *json = NULL;
    for (enum preset preset = 0; preset < PRESET_COUNT; preset++) {
        const char *text = preset_default(preset, param);
        if (param == PARAM_STD && preset_describe(preset)->keeps_levels)
            text = "0.00392157"; /* 1 / 255 */
        if (!text)
            continue;
        json = json ? json : json_object();
        json_object_set_new(json, param_value_name(PARAM_PRESET, preset), json_string(text));
    }
    return json;
}

/* What the playground needs beyond the standard keys. A "*" omits a key whose value is NULL. */
static json_t *playground_field(const struct param_spec *spec, json_t *presets)
{
    return json_pack("{ss si so* so*}", "group", spec->playground.group, "position",
                     spec->playground.position, "placeholder",
                     spec->placeholder ? json_string(spec->placeholder) : default_of(spec),
                     "presets", presets);
}

static json_t *parameter(enum param param)
{
    const struct param_spec *spec = param_describe(param);
    json_t *schema = schema_of(spec), *presets = preset_defaults(param);

    /* Generated clients send every published default, which would override the preset's. */
    json_t *default_value = presets ? NULL : default_of(spec);
    if (default_value)
        json_object_set_new(schema, "default", default_value);

    json_t *json = json_pack("{ss ss so}", "name", spec->name, "in", "query", "schema", schema);
    if (spec->type == TYPE_NUMBERS || spec->type == TYPE_SIZES) /* with commas, not repeated */
        json_object_set_new(json, "explode", json_false());
    json_object_set_new(json, "description", json_string(spec->description));
    json_object_set_new(json, "x-playground", playground_field(spec, presets));
    return json;
}

/* Lists a parameter under an operation, such as "paths./v1/info.post.parameters". */
static void add_reference(json_t *api, const char *path, const char *name)
{
    json_array_append_new(member(api, path),
                          json_pack("{ss+}", "$ref", "#/components/parameters/", name));
}

static json_t *error_codes(void)
{
    json_t *json = json_array();
    for (enum status status = STATUS_OK + 1; status < STATUS_COUNT; status++)
        json_array_append_new(json, json_string(status_name(status)));
    return json;
}

static void add_formats(json_t *api)
{
    const struct source_formats sources = codec_source_formats();
    json_object_set_new(member(api, "components.requestBodies.Image"), "description",
                        json_sprintf("%s or a raw frame. The bytes tell the format.",
                                     list_source_formats(&sources, ", ").text));
    json_t *content = member(api, "paths./v1/process.post.responses.200.content");
    for (enum format format = FORMAT_AUTO + 1; format < FORMAT_COUNT; format++)
        json_object_set_new(content, result_format(format)->media_type,
                            json_pack("{s{ss}}", "schema", "$ref", "#/components/schemas/File"));
    json_object_set(member(api, "paths./v1/files/{path}.get.responses.200"), "content", content);
}

mhd_result openapi_reply(struct request *r)
{
    json_t *api = json_loads(asset_openapi, 0, NULL);
    for (enum param param = 0; param < PARAM_COUNT; param++) {
        const struct param_spec *spec = param_describe(param);
        json_object_set_new(member(api, "components.parameters"), spec->name, parameter(param));
        add_reference(api, "paths./v1/process.post.parameters", spec->name);
        add_reference(api, "paths./v1/batch.post.parameters", spec->name);
        add_reference(api, "paths./v1/files/{path}.get.parameters", spec->name);
        if (spec->for_info)
            add_reference(api, "paths./v1/info.post.parameters", spec->name);
    }
    add_formats(api);
    json_object_set_new(member(api, "components.schemas.Error.properties.error.properties.code"),
                        "enum", error_codes());
    json_object_set_new(member(api, "info"), "version", json_string(PINPIX_VERSION));
    return reply_json(r, api);
}
