/* One schema of any type: as clients give it, and parsed. */
#pragma once

#include "base/sha256.h"
#include "broker/schema/avro.h"
#include "broker/schema/descriptor.h"
#include "proto/frame.h"

#define LARGEST_SCHEMA (2 * MIB)

/* A definition borrows its data and its properties. */
struct definition {
    Schema__Type type;
    struct slice data;
    json_t *properties;  /* an object of strings; NULL in a part of a KEY_VALUE */
    bool may_be_jackson; /* one of type JSON may be written in JSON Schema, and not only in Avro */
};

/* The size of a definition is that of its data, and of its properties as JSON. */
static inline int64_t definition_size(const struct definition *definition)
{
    return definition->data.size + json_dumpb(definition->properties, NULL, 0, JSON_COMPACT);
}

/* Returns a copy with its data in `arena`, and with properties that the caller releases. */
struct definition definition_copy(const struct definition *definition, struct arena *arena);

/* These spell a type as the admin API does. BYTES is read as NONE, which is how Pulsar keeps it. */
const char *schema_type_name(Schema__Type type);
enum err schema_type_parse(const char *name, Schema__Type *type, struct error *error);

/* Spells the type of a part as the properties of a KEY_VALUE do. */
static inline const char *part_type_name(Schema__Type type)
{
    return type == SCHEMA__TYPE__None ? "BYTES" : schema_type_name(type);
}

/* The admin API's form of the data: the same text, except that a KEY_VALUE schema is a JSON object
 * of its two parts. The first fills in `data`, with memory from `arena`. */
enum err definition_read_text(struct definition *definition, const char *text, struct arena *arena,
                              struct error *error);
json_t *definition_text(const struct definition *definition);

/* Returns a definition as the binary protocol carries it. The result points into the arguments. */
Schema definition_to_wire(const struct definition *definition, char *name, struct arena *arena);

/* The definition borrows the schema's data. The caller releases its properties. */
struct definition definition_from_wire(const Schema *schema);

/* Puts each part behind its size, as KeyValue does. A part without data is absent. */
struct slice pair_join(struct slice key, struct slice value, struct arena *arena);

/* Takes the first part off `rest`. False if it is cut short. */
bool pair_take(struct slice *rest, struct slice *part);

/* Whether a KEY_VALUE's key travels as the message's key, and not in the payload. */
bool definition_is_separated(const struct definition *pair);

/* The key's and the value's schema within one of type KEY_VALUE. */
enum err definition_split(const struct definition *pair, struct definition parts[2],
                          struct error *error);

/* The KEY_VALUE of two schemas, with properties that the caller releases. A part whose name is
 * NULL is named after its type. */
struct definition definition_join(const struct definition parts[2], const char *const names[2],
                                  bool separated, struct arena *arena);

/* A parsed schema borrows the data of its definition. */
struct parsed_schema {
    struct definition definition;
    struct avro avro;
    struct descriptor descriptor;
    struct parsed_schema *parts; /* the two of a KEY_VALUE */
};

/* Fails with ERR_INVALID_SCHEMA if the data does not suit the type, and leaves nothing to free. */
enum err schema_parse(const struct definition *definition, struct parsed_schema *schema,
                      struct error *error);
void schema_free(struct parsed_schema *schema);

/* Two schemas have the same identity only if they are one version. */
struct sha256_text schema_identity(const struct parsed_schema *schema);

/* Whether `reader` can read everything that `writer` can write. */
enum err schema_resolve(const struct parsed_schema *reader, const struct parsed_schema *writer,
                        struct comparison *comparison);
