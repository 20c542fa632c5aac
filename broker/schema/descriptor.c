/* The few fields of descriptor.proto that matter are read in place. protobuf-c would follow nested
 * messages to any depth that a client chose. */
#include "broker/schema/descriptor.h"

#include "base/base64.h"
#include "base/text.h"

#include <strings.h>

#define LONGEST_FULL_NAME 1024
#define MOST_MESSAGES 20000

#define WIRE_GROUP ((enum wire_type)3)

/* These numbers come from descriptor.proto. */
enum {
    SET_FILE = 1,
    FILE_NAME = 1,
    FILE_PACKAGE = 2,
    FILE_MESSAGE = 4,
    FILE_ENUM = 5,
    FILE_SYNTAX = 12,
    MESSAGE_NAME = 1,
    MESSAGE_FIELD = 2,
    MESSAGE_NESTED = 3,
    MESSAGE_ENUM = 4,
    MESSAGE_OPTIONS = 7,
    OPTION_MAP_ENTRY = 7,
    FIELD_NAME = 1,
    FIELD_NUMBER = 3,
    FIELD_LABEL = 4,
    FIELD_TYPE = 5,
    FIELD_TYPE_NAME = 6,
    FIELD_ONEOF = 9,
    LABEL_REQUIRED = 2,
    LABEL_REPEATED = 3,
    ENUM_NAME = 1,
    ENUM_VALUE = 2,
    VALUE_NAME = 1,
    VALUE_NUMBER = 2,
};

#define TYPE(kind, ...) [FIELD_##kind] = {FIELD_##kind, __VA_ARGS__}

static const struct field_type field_types[FIELD_KINDS] = {
    TYPE(DOUBLE, "double", .wire_type = WIRE_FIXED_64),
    TYPE(FLOAT, "float", .wire_type = WIRE_FIXED_32),
    TYPE(INT64, "int64", WIRE_VARINT, 64, .is_signed = true),
    TYPE(UINT64, "uint64", WIRE_VARINT, .bits = 64),
    TYPE(INT32, "int32", WIRE_VARINT, 32, .is_signed = true),
    TYPE(FIXED64, "fixed64", WIRE_FIXED_64, .bits = 64),
    TYPE(FIXED32, "fixed32", WIRE_FIXED_32, .bits = 32),
    TYPE(BOOL, "bool", .wire_type = WIRE_VARINT),
    TYPE(STRING, "string", .wire_type = WIRE_DELIMITED),
    TYPE(GROUP, "group", .wire_type = WIRE_GROUP),
    TYPE(MESSAGE, "message", .wire_type = WIRE_DELIMITED),
    TYPE(BYTES, "bytes", .wire_type = WIRE_DELIMITED),
    TYPE(UINT32, "uint32", WIRE_VARINT, .bits = 32),
    TYPE(ENUM, "enum", WIRE_VARINT, 32, .is_signed = true),
    TYPE(SFIXED32, "sfixed32", WIRE_FIXED_32, 32, .is_signed = true),
    TYPE(SFIXED64, "sfixed64", WIRE_FIXED_64, 64, .is_signed = true),
    TYPE(SINT32, "sint32", WIRE_VARINT, 32, true, .zigzag = true),
    TYPE(SINT64, "sint64", WIRE_VARINT, 64, true, .zigzag = true),
};

/* The last item of this number, or an empty one. */
static struct wire_field item_at(struct slice message, uint64_t number)
{
    struct wire_field found = {.bytes = slice_of("", 0)};
    for (struct wire_field item; wire_field_take(&message, &item);)
        if (item.number == number)
            found = item;
    return found;
}

/* Parsing */

struct parser {
    struct descriptor *descriptor;
    struct error *error;
    const char *file;
    bool proto3;
    struct map files; /* the names of those that have been read */
    int32_t messages; /* with any that repeat a name, since those cost as much */
};

#define invalid(parser, ...) error_set((parser)->error, ERR_INVALID_SCHEMA, __VA_ARGS__)

static enum err check_encoding(struct parser *parser, struct slice message)
{
    for (struct wire_field item; wire_field_take(&message, &item);)
        continue;
    return message.size == 0 ? OK : invalid(parser, "fileDescriptorSet is malformed");
}

static const char *text_at(struct parser *parser, struct slice message, uint64_t number)
{
    struct slice bytes = item_at(message, number).bytes;
    return arena_text(&parser->descriptor->arena, (const char *)bytes.data, bytes.size);
}

/* Returns false if the message has a field of that number. */
static bool add_field(struct described_message *message, struct described_field *field)
{
    if (map_get_id(&message->fields, field->number))
        return false;
    map_put_id(&message->fields, field->number, field);
    map_set_bytes(&message->by_name, field->name, strlen(field->name), field);
    return true;
}

static enum err parse_field(struct parser *parser, struct slice bytes,
                            struct described_message *message)
{
    TRY(check_encoding(parser, bytes));
    uint64_t type = item_at(bytes, FIELD_TYPE).value;
    if (type == 0 || type >= LENGTH(field_types))
        return OK; /* A descriptor may leave the type to be inferred, and we know too little. */
    struct wire_field oneof = item_at(bytes, FIELD_ONEOF);
    struct described_field *field = arena_allocate(&parser->descriptor->arena, sizeof(*field));
    *field = (struct described_field){
        .name = text_at(parser, bytes, FIELD_NAME),
        .type_name = text_at(parser, bytes, FIELD_TYPE_NAME),
        .number = (int64_t)item_at(bytes, FIELD_NUMBER).value,
        .type = &field_types[type],
        .oneof = oneof.number ? (int64_t)(uint32_t)oneof.value + 1 : 0,
        .repeated = item_at(bytes, FIELD_LABEL).value == LABEL_REPEATED,
        .required = item_at(bytes, FIELD_LABEL).value == LABEL_REQUIRED,
        .implicit = message->is_map_entry || (parser->proto3 && !oneof.number),
    };
    if (strlen(field->type_name) > LONGEST_FULL_NAME)
        return invalid(parser, "the type of field '%.100s' has too long a name", field->name);
    if (!add_field(message, field))
        return invalid(parser, "%s has two fields of number %" PRId64, message->full_name,
                       field->number);
    return OK;
}

/* Only decoding needs enums, so one that cannot be used is passed over. */
static void parse_enum(struct parser *parser, struct slice bytes, const char *scope)
{
    struct descriptor *descriptor = parser->descriptor;
    const char *name = text_at(parser, bytes, ENUM_NAME);
    if (strlen(scope) + 1 + strlen(name) > LONGEST_FULL_NAME ||
        map_count(&descriptor->enums) == MOST_MESSAGES)
        return;
    SCRATCH_TEXT(full_name) = text_format("%s%s%s", scope, *scope ? "." : "", name);
    if (map_get(&descriptor->enums, full_name))
        return;
    struct described_enum *symbols = arena_allocate(&descriptor->arena, sizeof(*symbols));
    *symbols = (struct described_enum){0};
    map_put(&descriptor->enums, full_name, symbols);
    for (struct wire_field item; wire_field_take(&bytes, &item);) {
        if (item.number != ENUM_VALUE)
            continue;
        const char *symbol = text_at(parser, item.bytes, VALUE_NAME);
        int64_t *number = arena_allocate(&descriptor->arena, sizeof(*number));
        *number = (int32_t)item_at(item.bytes, VALUE_NUMBER).value;
        map_set_bytes(&symbols->numbers, symbol, strlen(symbol), number);
        if (!map_get_id(&symbols->names, *number))
            map_put_id(&symbols->names, *number, (void *)symbol);
    }
}

/* Each level makes the name longer, so the bound on names is one on depth too. */
static enum err parse_message(struct parser *parser, struct slice bytes, const char *scope)
{
    struct descriptor *descriptor = parser->descriptor;
    TRY(check_encoding(parser, bytes));
    const char *name = text_at(parser, bytes, MESSAGE_NAME);
    size_t size = strlen(scope) + 1 + strlen(name);
    if (!*name || size > LONGEST_FULL_NAME)
        return invalid(parser, "a message needs a full name of 1 to %d bytes", LONGEST_FULL_NAME);
    if (++parser->messages > MOST_MESSAGES)
        return invalid(parser, "a schema may have at most %d messages", MOST_MESSAGES);
    char *full_name = arena_allocate(&descriptor->arena, size + 1);
    stpcpy(stpcpy(stpcpy(full_name, scope), *scope ? "." : ""), name);
    if (map_get(&descriptor->messages, full_name))
        return OK;

    struct described_message *message = arena_allocate(&descriptor->arena, sizeof(*message));
    *message = (struct described_message){
        full_name, parser->file, map_count(&descriptor->messages),
        .is_map_entry = item_at(item_at(bytes, MESSAGE_OPTIONS).bytes, OPTION_MAP_ENTRY).value};
    map_put(&descriptor->messages, full_name, message);
    for (struct wire_field item; wire_field_take(&bytes, &item);) {
        if (item.number == MESSAGE_FIELD)
            TRY(parse_field(parser, item.bytes, message));
        if (item.number == MESSAGE_NESTED)
            TRY(parse_message(parser, item.bytes, full_name));
        if (item.number == MESSAGE_ENUM)
            parse_enum(parser, item.bytes, full_name);
    }
    return OK;
}

static enum err parse_file(struct parser *parser, struct slice bytes)
{
    TRY(check_encoding(parser, bytes));
    parser->file = text_at(parser, bytes, FILE_NAME);
    /* The C++ client lists a file once for each that imports it. */
    if (map_get(&parser->files, parser->file))
        return OK;
    map_put(&parser->files, parser->file, parser);
    const char *package = text_at(parser, bytes, FILE_PACKAGE);
    parser->proto3 = slice_is(item_at(bytes, FILE_SYNTAX).bytes, "proto3");
    for (struct wire_field item; wire_field_take(&bytes, &item);) {
        if (item.number == FILE_MESSAGE)
            TRY(parse_message(parser, item.bytes, package));
        if (item.number == FILE_ENUM)
            parse_enum(parser, item.bytes, package);
    }
    return OK;
}

static enum err parse_envelope(struct parser *parser, const json_t *json)
{
    struct descriptor *descriptor = parser->descriptor;
    const char *encoded = json_text_at(json, "fileDescriptorSet");
    const char *root = json_text_at(json, "rootMessageTypeName");
    const char *file = json_text_at(json, "rootFileDescriptorName");
    if (!encoded || !root || !file)
        return invalid(parser, "it must be a JSON object with the strings fileDescriptorSet, "
                               "rootMessageTypeName and rootFileDescriptorName");

    uint8_t *decoded = arena_allocate(&descriptor->arena, strlen(encoded) + 1);
    struct slice set = slice_of(decoded, base64_decode(encoded, strlen(encoded), decoded));
    TRY(check_encoding(parser, set));
    for (struct wire_field item; wire_field_take(&set, &item);)
        if (item.number == SET_FILE)
            TRY(parse_file(parser, item.bytes));

    descriptor->root = map_get(&descriptor->messages, root);
    if (!descriptor->root || !text_equal(descriptor->root->file, file))
        return invalid(parser, "fileDescriptorSet has no message '%.200s' in a file '%.200s'", root,
                       file);
    return OK;
}

enum err descriptor_parse(struct slice text, struct descriptor *descriptor, struct error *error)
{
    json_auto_t *json = json_loadb((const char *)text.data, text.size, 0, NULL);
    struct parser parser = {descriptor, .error = error};
    enum err err = parse_envelope(&parser, json);
    map_clear(&parser.files, NULL);
    return err;
}

void descriptor_from_parsing_info(const char *info, struct descriptor *descriptor)
{
    json_auto_t *fields = info ? json_loads(info, 0, NULL) : NULL;
    if (!json_is_array(fields))
        return;
    struct described_message *root = arena_allocate(&descriptor->arena, sizeof(*root));
    *root = (struct described_message){.full_name = "the message"};
    map_put(&descriptor->messages, "", root);
    descriptor->root = root;
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *given = json_array_get(fields, i);
        struct described_field *field = arena_allocate(&descriptor->arena, sizeof(*field));
        *field = (struct described_field){
            .name = arena_copy(&descriptor->arena, json_text_at(given, "name")),
            .type_name = "",
            .number = json_int_at(given, "number"),
            .repeated = text_equal(json_text_at(given, "label") ?: "", "LABEL_REPEATED"),
        };
        for (enum field_kind kind = FIELD_DOUBLE; kind < FIELD_KINDS; kind++)
            if (strcasecmp(json_text_at(given, "type") ?: "", field_types[kind].name) == 0)
                field->type = &field_types[kind];
        if (field->name && field->type)
            add_field(root, field);
    }
}

void descriptor_free(struct descriptor *descriptor)
{
    map_each(struct described_message, message, &descriptor->messages) {
        map_clear(&message->fields, NULL);
        map_clear(&message->by_name, NULL);
    }
    map_each(struct described_enum, symbols, &descriptor->enums) {
        map_clear(&symbols->names, NULL);
        map_clear(&symbols->numbers, NULL);
    }
    map_clear(&descriptor->messages, NULL);
    map_clear(&descriptor->enums, NULL);
    arena_free(&descriptor->arena);
}

const struct described_message *descriptor_message_of(const struct descriptor *descriptor,
                                                      const struct described_field *field)
{
    return *field->type_name == '.' ? map_get(&descriptor->messages, field->type_name + 1) : NULL;
}

const struct described_enum *descriptor_enum_of(const struct descriptor *descriptor,
                                                const struct described_field *field)
{
    return *field->type_name == '.' ? map_get(&descriptor->enums, field->type_name + 1) : NULL;
}

/* Resolving */

struct walk {
    const struct descriptor *reader, *writer;
    struct comparison *comparison;
};

/* The wire types that a field may come in, as a set of bits. Repeated numbers may come packed. */
static unsigned wire_types_of(const struct described_field *field)
{
    enum wire_type own = field->type->wire_type;
    return 1U << own | (field->repeated && own != WIRE_GROUP ? 1U << WIRE_DELIMITED : 0);
}

static bool wire_types_agree(const struct described_field *a, const struct described_field *b)
{
    /* Two packed lists look alike from outside, whatever they hold. */
    if (a->type->wire_type != WIRE_DELIMITED && b->type->wire_type != WIRE_DELIMITED)
        return a->type->wire_type == b->type->wire_type;
    return wire_types_of(a) & wire_types_of(b);
}

static enum err resolve_message(const struct walk *walk, const struct described_message *reader,
                                const struct described_message *writer)
{
    struct comparison *comparison = walk->comparison;
    if (!reader || !writer || !comparison_assume(comparison, reader->number, writer->number))
        return OK;
    map_each(struct described_field, field, &reader->fields) {
        const struct described_field *written = map_get_id(&writer->fields, field->number);
        TRY(comparison_enter(comparison, field->name));
        if (written && !wire_types_agree(field, written))
            return comparison_mismatch(
                comparison, "number %" PRId64 " is written as %s, which cannot be read as %s",
                field->number, written->type->name, field->type->name);
        if (written)
            TRY(resolve_message(walk, descriptor_message_of(walk->reader, field),
                                descriptor_message_of(walk->writer, written)));
        comparison_leave(comparison, OK);
    }
    return OK;
}

enum err descriptor_resolve(const struct descriptor *reader, const struct descriptor *writer,
                            struct comparison *comparison)
{
    if (!text_equal(reader->root->full_name, writer->root->full_name))
        return comparison_mismatch(comparison, "the root message %s cannot be read as %s",
                                   writer->root->full_name, reader->root->full_name);
    enum err err =
        resolve_message(&(struct walk){reader, writer, comparison}, reader->root, writer->root);
    comparison_end_walk(comparison);
    /* What is out of reach gets the benefit of the doubt, as every field does in Pulsar. */
    bool undecided = comparison->exhausted;
    comparison->exhausted = false;
    return undecided ? OK : err;
}
