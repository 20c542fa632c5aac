/* Two Avro schemas are the same if their identities are. The specification's canonical form drops
 * defaults and logical types, and Pulsar gives a change in those a version of its own. */
#include "broker/schema/avro.h"

#include <strings.h>

/* A copy of what `source` says besides the given keys, if it is an object. */
static json_t *attributes(json_t *source, const char *const *without)
{
    json_t *copy = json_is_object(source) ? json_copy(source) : json_object();
    for (; *without; without++)
        json_object_del(copy, *without);
    return copy;
}

static json_t *definition(const struct avro_type *type);

static json_t *mention(const struct avro_type *type)
{
    return type->full_name ? json_string(type->full_name) : definition(type);
}

static json_t *field_definition(const struct avro_field *field)
{
    json_t *json = attributes(field->source, (const char *[]){"doc", "aliases", NULL});
    const char *order = json_text_at(json, "order");
    if (order && strcasecmp(order, "ascending") == 0)
        json_object_del(json, "order");
    json_put(json, "type", mention(field->type));
    return json;
}

static json_t *definition(const struct avro_type *type)
{
    json_t *members = json_array();
    map_each(struct avro_field, field, &type->fields)
        json_array_append_new(members, field_definition(field));
    map_each(struct avro_type, branch, &type->branches)
        json_array_append_new(members, mention(branch));
    if (type->element)
        json_array_append_new(members, mention(type->element));

    json_t *json = attributes(
        type->source, (const char *[]){"doc", "aliases", "name", "namespace", "items", "values",
                                       type->kind == AVRO_ENUM ? "default" : NULL, NULL});
    json_put(json, "type", json_string(avro_kind_names[type->kind]));
    json_put(json, "fields", members);
    return json;
}

char *avro_identity(const struct avro *avro)
{
    json_t *named = json_object();
    map_each(struct avro_type, type, &avro->named)
        json_put(named, type->full_name, definition(type));
    json_auto_t *whole = json_pack("[oo]", mention(avro->root), named);
    char *text = json_dumps(whole, JSON_COMPACT | JSON_SORT_KEYS);
    INVARIANT(text);
    return text;
}
