/* Schema resolution, by the Avro specification, with one exception that Pulsar's users rely on:
 * records match whatever their names, so that PersonV2 can follow PersonV1. */
#include "broker/schema/avro.h"

static enum err resolve(struct comparison *comparison, const char *field,
                        const struct avro_type *reader, const struct avro_type *writer);

static const char *short_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static enum err cannot_read(struct comparison *comparison, const struct avro_type *reader,
                            const struct avro_type *writer)
{
    return comparison_mismatch(comparison, "%s cannot be read as %s%s", avro_label(writer),
                               reader->kind == AVRO_UNION ? "any branch of the " : "",
                               avro_label(reader));
}

static bool promotes(enum avro_kind from, enum avro_kind to)
{
    if (from == AVRO_STRING || from == AVRO_BYTES)
        return to == AVRO_STRING || to == AVRO_BYTES;
    return from >= AVRO_INT && from < to && to <= AVRO_DOUBLE;
}

static bool names_match(struct comparison *comparison, const struct avro_type *reader,
                        const struct avro_type *writer)
{
    const char *name = short_name(writer->full_name);
    const json_t *aliases = json_object_get(reader->source, "aliases");
    bool match = text_equal(short_name(reader->full_name), name);
    for (size_t i = 0; !match && i < json_array_size(aliases); i++, comparison->steps++)
        match = text_equal(short_name(json_string_value(json_array_get(aliases, i))), name);
    return match;
}

static double number_at(const struct avro_type *type, const char *key)
{
    return json_number_value(json_object_get(type->source, key));
}

static bool is_decimal(const struct avro_type *type)
{
    const char *logical_type = json_text_at(type->source, "logicalType");
    return logical_type && text_equal(logical_type, "decimal");
}

/* Of the logical types only decimal has a rule. The others resolve as the types beneath them. */
static enum err resolve_decimal(struct comparison *comparison, const struct avro_type *reader,
                                const struct avro_type *writer)
{
    if (!is_decimal(reader) || !is_decimal(writer) ||
        (number_at(reader, "scale") == number_at(writer, "scale") &&
         number_at(reader, "precision") >= number_at(writer, "precision")))
        return OK;
    return comparison_mismatch(comparison, "decimal(%g, %g) cannot be read as decimal(%g, %g)",
                               number_at(writer, "precision"), number_at(writer, "scale"),
                               number_at(reader, "precision"), number_at(reader, "scale"));
}

static enum err resolve_fixed(struct comparison *comparison, const struct avro_type *reader,
                              const struct avro_type *writer)
{
    if (number_at(reader, "size") != number_at(writer, "size"))
        return comparison_mismatch(comparison, "%s of %.0f bytes cannot be read as one of %.0f",
                                   writer->full_name, number_at(writer, "size"),
                                   number_at(reader, "size"));
    return resolve_decimal(comparison, reader, writer);
}

static enum err resolve_enum(struct comparison *comparison, const struct avro_type *reader,
                             const struct avro_type *writer)
{
    if (json_text_at(reader->source, "default"))
        return OK;
    map_each(const char, symbol, &writer->symbols) {
        TRY(comparison_step(comparison));
        if (!map_get(&reader->symbols, symbol))
            return comparison_mismatch(comparison,
                                       "the reader's enum %s has no symbol %s and no default",
                                       reader->full_name, symbol);
    }
    return OK;
}

/* Avro's Java library takes these defaults though they do not fit, and the generators write
 * them. */
static bool is_tolerated(const struct avro_type *type, const json_t *value)
{
    const char *text = json_string_value(value);
    switch (type->kind) {
    case AVRO_ARRAY:
    case AVRO_MAP:
        return json_is_null(value);
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        return text && (text_equal(text, "NaN") || text_equal(text + (*text == '-'), "Infinity"));
    case AVRO_FIXED:
        return text;
    default:
        return false;
    }
}

/* A reader fills a field that was not written with its default, which must be of its type. */
static enum err check_default(struct comparison *comparison, const char *field,
                              const struct avro_type *type, const json_t *value);

static enum err check_value(struct comparison *comparison, const struct avro_type *type,
                            const json_t *value)
{
    if (!value)
        return comparison_mismatch(comparison, "it is not written, and has no default");
    bool fits = type->kind != AVRO_UNION && (avro_fits(type, value) || is_tolerated(type, value));
    map_each(struct avro_type, branch, &type->branches)
        if (!fits && !comparison->exhausted)
            fits = check_default(comparison, NULL, branch, value) == OK;
    if (!fits)
        return comparison->exhausted
                   ? comparison->error->code
                   : comparison_mismatch(comparison, "it is not written, and its default is no %s",
                                         type->kind == AVRO_UNION ? "branch of its union"
                                                                  : avro_label(type));

    const char *key;
    const json_t *item;
    map_each(struct avro_field, field, &type->fields)
        TRY(check_default(comparison, field->name, field->type,
                          json_object_get(value, field->name)
                              ?: json_object_get(field->source, "default")));
    if (type->kind == AVRO_MAP)
        json_object_foreach((json_t *)value, key, item)
            TRY(check_default(comparison, NULL, type->element, item));
    for (size_t i = 0; type->kind == AVRO_ARRAY && i < json_array_size(value); i++)
        TRY(check_default(comparison, NULL, type->element, json_array_get(value, i)));
    return OK;
}

static enum err check_default(struct comparison *comparison, const char *field,
                              const struct avro_type *type, const json_t *value)
{
    TRY(comparison_enter(comparison, field));
    return comparison_leave(comparison, check_value(comparison, type, value));
}

static enum err resolve_field(struct comparison *comparison, const struct avro_field *field,
                              const struct avro_type *writer)
{
    const struct avro_field *written = map_get(&writer->fields, field->name);
    const json_t *aliases = json_object_get(field->source, "aliases");
    for (size_t i = 0; !written && i < json_array_size(aliases); i++, comparison->steps++)
        written = map_get(&writer->fields, json_string_value(json_array_get(aliases, i)));
    if (written)
        return resolve(comparison, field->name, field->type, written->type);
    return check_default(comparison, field->name, field->type,
                         json_object_get(field->source, "default"));
}

static enum err resolve_record(struct comparison *comparison, const struct avro_type *reader,
                               const struct avro_type *writer)
{
    map_each(struct avro_field, field, &reader->fields)
        TRY(resolve_field(comparison, field, writer));
    return OK;
}

static enum err resolve_named(struct comparison *comparison, const struct avro_type *reader,
                              const struct avro_type *writer)
{
    size_t earlier = comparison->pairs.count;
    if (!comparison_assume(comparison, reader->number, writer->number))
        return OK;
    enum err err = reader->kind == AVRO_RECORD ? resolve_record(comparison, reader, writer)
                   : !names_match(comparison, reader, writer)
                       ? cannot_read(comparison, reader, writer)
                   : reader->kind == AVRO_ENUM ? resolve_enum(comparison, reader, writer)
                                               : resolve_fixed(comparison, reader, writer);
    if (err)
        comparison_retract(comparison, earlier);
    return err;
}

/* The branch of the same name decides. Without one, any that can read the type will do. */
static enum err resolve_into_union(struct comparison *comparison, const struct avro_type *reader,
                                   const struct avro_type *writer)
{
    const struct avro_type *same = map_get(&reader->branches, avro_label(writer));
    if (same)
        return resolve(comparison, NULL, same, writer);
    enum err err = OK;
    map_each(struct avro_type, branch, &reader->branches) {
        TRY(comparison_step(comparison));
        if (branch->kind != writer->kind && !promotes(writer->kind, branch->kind))
            continue;
        err = resolve(comparison, NULL, branch, writer);
        if (!err || comparison->exhausted)
            return err;
    }
    return err ? err : cannot_read(comparison, reader, writer);
}

static enum err resolve_types(struct comparison *comparison, const struct avro_type *reader,
                              const struct avro_type *writer)
{
    if (writer->kind == AVRO_UNION) {
        map_each(struct avro_type, branch, &writer->branches) {
            TRY(comparison_step(comparison));
            TRY(resolve_types(comparison, reader, branch));
        }
        return OK;
    }
    if (reader->kind == AVRO_UNION)
        return resolve_into_union(comparison, reader, writer);
    if (reader->kind != writer->kind)
        return promotes(writer->kind, reader->kind) ? OK : cannot_read(comparison, reader, writer);
    if (reader->full_name)
        return resolve_named(comparison, reader, writer);
    if (reader->element)
        return resolve(comparison, NULL, reader->element, writer->element);
    return reader->kind == AVRO_BYTES ? resolve_decimal(comparison, reader, writer) : OK;
}

static enum err resolve(struct comparison *comparison, const char *field,
                        const struct avro_type *reader, const struct avro_type *writer)
{
    TRY(comparison_enter(comparison, field));
    return comparison_leave(comparison, resolve_types(comparison, reader, writer));
}

enum err avro_resolve(const struct avro *reader, const struct avro *writer,
                      struct comparison *comparison)
{
    enum err err = resolve(comparison, NULL, reader->root, writer->root);
    comparison_end_walk(comparison);
    return err;
}
