/* From text to types. As in Pulsar, a name may hold a dollar sign or any letter, and a field's
 * default is not checked against its type: the clients' own generators break both rules. */
#include "broker/schema/avro.h"

#include "base/text.h"
#include "broker/schema/avro_logical.h"

#include <ctype.h>

#define MOST_TYPES 100000
#define MOST_MEMBERS 10000 /* fields, symbols or branches of one type */
#define LONGEST_AVRO_NAME 1024

/* A short name gets its namespace for free. The second bound makes the cost of parsing a history
 * follow the history's size. */
#define MOST_INHERITED_BYTES (16 * MIB)
#define MOST_INHERITED_PER_BYTE 32 /* of the schema's text */

const char *const avro_kind_names[] = {"null",   "boolean", "int",    "long",   "float",
                                       "double", "bytes",   "string", "record", "enum",
                                       "fixed",  "array",   "map",    "union",  "undefined"};

struct parser {
    struct avro *avro;
    struct error *error;
    const char *namespace; /* of the enclosing record; empty for none */
    const char *field;     /* the innermost one that is open, or that has failed */
    int64_t inherited_bytes, most_inherited_bytes;
};

#define invalid(parser, ...) error_set((parser)->error, ERR_INVALID_SCHEMA, __VA_ARGS__)

static enum err parse_type(struct parser *parser, json_t *json, struct avro_type **type);

static enum avro_kind kind_named(const char *name)
{
    for (enum avro_kind kind = AVRO_NULL; kind < AVRO_UNION; kind++)
        if (text_equal(name, avro_kind_names[kind]))
            return kind;
    return text_equal(name, "error") ? AVRO_RECORD : AVRO_UNDEFINED;
}

static struct avro_type *add_type(struct avro *avro, enum avro_kind kind, json_t *source)
{
    struct avro_type *type = allocate(sizeof(*type));
    *type = (struct avro_type){.kind = kind, .number = avro->types.count, .source = source};
    vec_push(&avro->types, type);
    return type;
}

/* Names */

static enum err read_text(struct parser *parser, const json_t *json, const char *what,
                          const char **text)
{
    *text = json_string_value(json);
    if (!*text || strlen(*text) != json_string_length(json))
        return invalid(parser, "%s must be a string", what);
    if (json_string_length(json) > LONGEST_AVRO_NAME)
        return invalid(parser, "%s is over %d bytes long", what, LONGEST_AVRO_NAME);
    return OK;
}

static enum err check_name(struct parser *parser, const char *name)
{
    bool sound = *name && !isdigit((uint8_t)*name);
    for (const uint8_t *at = (const uint8_t *)name; *at; at++)
        sound &= isalnum(*at) || *at == '_' || *at == '$' || *at >= 0x80;
    return sound ? OK : invalid(parser, "'%s' is not a valid name", name);
}

static enum err check_aliases(struct parser *parser, const json_t *json)
{
    const json_t *aliases = json_object_get(json, "aliases");
    if (aliases && !json_is_array(aliases))
        return invalid(parser, "aliases must be an array");
    const char *alias;
    for (size_t i = 0; i < json_array_size(aliases); i++)
        TRY(read_text(parser, json_array_get(aliases, i), "an alias", &alias));
    return OK;
}

/* The type of this name, which is made as undefined if it is new. */
static struct avro_type *named_type(struct avro *avro, const char *namespace, const char *name)
{
    char *full_name = *namespace && !strchr(name, '.') ? text_format("%s.%s", namespace, name)
                                                       : text_copy(name + (*name == '.'));
    struct avro_type *type = map_get(&avro->named, full_name);
    if (type) {
        free(full_name);
        return type;
    }
    type = add_type(avro, AVRO_UNDEFINED, NULL);
    type->full_name = full_name;
    map_put(&avro->named, full_name, type);
    return type;
}

/* A short name is of the enclosing namespace, or else of none, or else defined further on. */
static struct avro_type *refer(struct parser *parser, const char *name)
{
    struct map *named = &parser->avro->named;
    SCRATCH_TEXT(local_name) = text_format("%s.%s", parser->namespace, name);
    struct avro_type *type = map_get(named, map_get(named, local_name) ? local_name : name);
    return type ? type : named_type(parser->avro, parser->namespace, name);
}

/* Members */

static enum err check_members(struct parser *parser, const json_t *array, const char *what)
{
    if (!json_is_array(array))
        return invalid(parser, "%s must be an array", what);
    if (json_array_size(array) > MOST_MEMBERS)
        return invalid(parser, "a type may have at most %d %s", MOST_MEMBERS, what);
    return OK;
}

static enum err read_member(struct parser *parser, const json_t *json, const char *what,
                            const struct map *members, const char **name)
{
    TRY(read_text(parser, json, what, name));
    TRY(check_name(parser, *name));
    return map_get(members, *name) ? invalid(parser, "'%s' appears twice as %s", *name, what) : OK;
}

static enum err parse_field(struct parser *parser, json_t *json, struct avro_type *record)
{
    static const char *const orders[] = {"ascending", "descending", "ignore", NULL};
    struct avro_field field = {.source = json};
    TRY(read_member(parser, json_object_get(json, "name"), "a field's name", &record->fields,
                    &field.name));
    const char *outer_field = parser->field;
    parser->field = field.name;
    TRY(check_aliases(parser, json));
    const char *order = json_text_at(json, "order");
    if (order && text_choice(order, orders) < 0)
        return invalid(parser, "order must be ascending, descending or ignore");
    TRY(parse_type(parser, json_object_get(json, "type"), &field.type));
    parser->field = outer_field;
    map_put(&record->fields, field.name, memcpy(allocate(sizeof(field)), &field, sizeof(field)));
    return OK;
}

static enum err parse_record(struct parser *parser, struct avro_type *record)
{
    json_t *fields = json_object_get(record->source, "fields");
    TRY(check_members(parser, fields, "fields"));
    const char *outer_namespace = parser->namespace;
    const char *dot = strrchr(record->full_name, '.');
    char *namespace =
        text_format("%.*s", dot ? (int)(dot - record->full_name) : 0, record->full_name);
    parser->namespace = namespace;
    enum err err = OK;
    for (size_t i = 0; !err && i < json_array_size(fields); i++)
        err = parse_field(parser, json_array_get(fields, i), record);
    parser->namespace = outer_namespace;
    free(namespace);
    return err;
}

static enum err parse_enum(struct parser *parser, struct avro_type *type)
{
    const json_t *symbols = json_object_get(type->source, "symbols");
    TRY(check_members(parser, symbols, "symbols"));
    for (size_t i = 0; i < json_array_size(symbols); i++) {
        const char *symbol;
        TRY(read_member(parser, json_array_get(symbols, i), "a symbol", &type->symbols, &symbol));
        map_put(&type->symbols, symbol, (void *)symbol);
    }
    const char *fallback = json_text_at(type->source, "default");
    if (fallback && !map_get(&type->symbols, fallback))
        return invalid(parser, "the default '%.100s' is not a symbol of %s", fallback,
                       type->full_name);
    return OK;
}

static enum err parse_fixed(struct parser *parser, const struct avro_type *type)
{
    const json_t *size = json_object_get(type->source, "size");
    double bytes = json_is_number(size) ? json_number_value(size) : -1;
    if (bytes < 0 || bytes > INT32_MAX || bytes != (int32_t)bytes)
        return invalid(parser, "%s needs a size, from 0 to %d", type->full_name, INT32_MAX);
    return OK;
}

static enum err parse_union(struct parser *parser, struct avro_type *type)
{
    TRY(check_members(parser, type->source, "branches"));
    for (size_t i = 0; i < json_array_size(type->source); i++) {
        struct avro_type *branch;
        TRY(parse_type(parser, json_array_get(type->source, i), &branch));
        if (branch->kind == AVRO_UNION)
            return invalid(parser, "a union may not hold a union");
        if (map_get(&type->branches, avro_label(branch)))
            return invalid(parser, "a union has %s twice", avro_label(branch));
        map_put(&type->branches, avro_label(branch), branch);
    }
    return OK;
}

/* Types */

static enum err parse_named(struct parser *parser, json_t *json, enum avro_kind kind,
                            struct avro_type **parsed)
{
    const char *name, *namespace = parser->namespace;
    TRY(read_text(parser, json_object_get(json, "name"), "a type's name", &name));
    if (json_is_given(json_object_get(json, "namespace")))
        TRY(read_text(parser, json_object_get(json, "namespace"), "a namespace", &namespace));
    TRY(check_name(parser, strchr(name, '.') ? strrchr(name, '.') + 1 : name));
    TRY(check_aliases(parser, json));

    struct avro_type *type = *parsed = named_type(parser->avro, namespace, name);
    if (kind_named(type->full_name) <= AVRO_STRING)
        return invalid(parser, "a type may not be named %s", name);
    if (type->kind != AVRO_UNDEFINED)
        return kind != AVRO_RECORD && json_equal(json, type->source)
                   ? OK
                   : invalid(parser, "%s is defined twice", type->full_name);
    type->kind = kind;
    type->source = json;
    return kind == AVRO_RECORD ? parse_record(parser, type)
           : kind == AVRO_ENUM ? parse_enum(parser, type)
                               : parse_fixed(parser, type);
}

static enum err parse_type(struct parser *parser, json_t *json, struct avro_type **type)
{
    if (parser->avro->types.count >= MOST_TYPES)
        return invalid(parser, "a schema may have at most %d types", MOST_TYPES);
    if (json_is_array(json))
        return parse_union(parser, *type = add_type(parser->avro, AVRO_UNION, json));

    const char *name;
    bool bare = !json_is_object(json);
    TRY(read_text(parser, bare ? json : json_object_get(json, "type"), "type", &name));
    enum avro_kind kind = kind_named(name);
    if (kind <= AVRO_STRING) {
        *type = add_type(parser->avro, kind, json);
        return OK;
    }
    parser->inherited_bytes += strlen(parser->namespace);
    if (parser->inherited_bytes > parser->most_inherited_bytes)
        return invalid(parser,
                       "the types' namespaces may add up to at most %" PRId64
                       " bytes in a schema of this size",
                       parser->most_inherited_bytes);
    if (bare || kind == AVRO_UNDEFINED) {
        *type = refer(parser, name);
        return OK;
    }
    if (kind != AVRO_ARRAY && kind != AVRO_MAP)
        return parse_named(parser, json, kind, type);

    const char *key = kind == AVRO_ARRAY ? "items" : "values";
    if (!json_object_get(json, key))
        return invalid(parser, "the %s has no %s", name, key);
    *type = add_type(parser->avro, kind, json);
    return parse_type(parser, json_object_get(json, key), &(*type)->element);
}

/* Text */

/* Java's parser allows comments, and schema files often start with a licence. */
static void blank_comments(char *text)
{
    bool quoted = false;
    for (char *at = text; *at; at++) {
        if (quoted && at[0] == '\\' && at[1])
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted && text_after(at, "//"))
            memset(at, ' ', strcspn(at, "\n"));
        else if (!quoted && text_after(at, "/*")) {
            const char *end = strstr(at + 2, "*/");
            if (!end)
                return;
            memset(at, ' ', end + 2 - at);
        }
    }
}

json_t *avro_load(struct slice text, json_error_t *problem)
{
    SCRATCH_ARENA(arena);
    char *copy = arena_text(&arena, text.size > 0 ? (const char *)text.data : "", text.size);
    blank_comments(copy);
    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    json_t *json = json_loadb(copy, text.size, flags, problem);
    if (!json && json_error_code(problem) == json_error_numeric_overflow)
        json = json_loadb(copy, text.size, flags | JSON_DECODE_INT_AS_REAL, problem);
    return json;
}

enum err avro_parse(struct slice text, struct avro *avro, struct error *error)
{
    struct parser parser = {
        avro, error, .namespace = "",
        .most_inherited_bytes =
            min(MOST_INHERITED_BYTES, MOST_INHERITED_PER_BYTE * (int64_t)text.size)};
    json_error_t problem;
    avro->json = avro_load(text, &problem);
    if (!avro->json)
        return invalid(&parser, "it is not JSON: %s, at line %d, column %d", problem.text,
                       problem.line, problem.column);
    if (json_depth(avro->json) > DEEPEST_SCHEMA)
        return invalid(&parser, "it is nested more than %d deep", DEEPEST_SCHEMA);
    if (parse_type(&parser, avro->json, &avro->root) != OK)
        return parser.field ? error_prefix(error, "field '%.200s'", parser.field) : error->code;
    map_each(struct avro_type, type, &avro->named)
        if (type->kind == AVRO_UNDEFINED)
            return invalid(&parser, "the type '%s' is not defined", type->full_name);
    vec_each(type, &avro->types)
        (*type)->logical = logical_type_of(*type);
    return OK;
}

void avro_free(struct avro *avro)
{
    vec_each(type, &avro->types) {
        map_clear(&(*type)->fields, free);
        map_clear(&(*type)->symbols, NULL);
        map_clear(&(*type)->branches, NULL);
        free((*type)->full_name);
        free(*type);
    }
    vec_free(&avro->types);
    map_clear(&avro->named, NULL);
    json_decref(avro->json);
}
