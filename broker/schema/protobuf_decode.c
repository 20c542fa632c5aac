/* From Protobuf's encoding to JSON. The parts of a field may lie anywhere in its message, so a
 * message is first sorted by field. */
#include "broker/schema/descriptor.h"

#include "base/text.h"
#include "broker/schema/coding.h"

struct reader {
    const struct descriptor *descriptor;
    struct budget budget;
    struct json_writer *out;
    struct error *error;
};

/* An item is one occurrence of a field. */
struct item {
    uint64_t tag, value; /* of a delimited one, `value` is the size */
    const uint8_t *end;
};

struct items {
    VEC(struct item) list;
};

/* A run is all the items of one field, in the order in which they came. */
struct run {
    const struct item *items;
    size_t count;
};

static enum err write_message(struct reader *reader, const struct described_message *type,
                              struct slice bytes);

static int64_t number_of(const struct item *item)
{
    return (int64_t)(item->tag >> 3);
}

static bool is_delimited(const struct item *item)
{
    return (item->tag & 7) == WIRE_DELIMITED;
}

static struct slice bytes_of(const struct item *item)
{
    return slice_of(item->end - item->value, item->value);
}

static int compare_items(const void *first, const void *second)
{
    const struct item *a = first, *b = second;
    return order_of(number_of(a), number_of(b)) ?: (a->end > b->end) - (a->end < b->end);
}

static void items_free(struct items *items)
{
    vec_free(&items->list);
}

#define SCRATCH_ITEMS(name) struct items name __attribute__((cleanup(items_free))) = {0}

static enum err read_items(struct reader *reader, struct slice bytes, struct items *items)
{
    for (struct wire_field field; bytes.size > 0; reader->budget.values++) {
        TRY(budget_check(&reader->budget, 0, reader->error));
        if (!wire_field_take(&bytes, &field) || field.number == 0)
            return refuse_value(reader->error, "a field is malformed, cut short or a group");
        vec_push(&items->list, (struct item){wire_tag(field.number, field.type),
                                             field.value + field.bytes.size, bytes.data});
    }
    vec_sort(&items->list, compare_items);
    return OK;
}

static struct run run_of(const struct items *items, int64_t number)
{
    const struct item *list = items->list.items;
    int64_t from = bisect(at, 0, items->list.count, number_of(&list[at]) < number);
    int64_t end = bisect(at, from, items->list.count, number_of(&list[at]) == number);
    return (struct run){list ? list + from : NULL, end - from};
}

/* Values */

static void write_number(struct reader *reader, const struct described_field *field, uint64_t bits)
{
    const struct field_type *type = field->type;
    bits &= type->bits == 32 ? UINT32_MAX : UINT64_MAX;
    int64_t number = type->zigzag       ? zigzag_value(bits)
                     : type->bits == 32 ? (int32_t)bits
                                        : (int64_t)bits;
    const struct described_enum *symbols = descriptor_enum_of(reader->descriptor, field);
    const char *symbol = symbols ? map_get_id(&symbols->names, number) : NULL;
    bool single = type->kind == FIELD_FLOAT;
    if (symbol)
        json_write_string(reader->out, slice_of_text(symbol));
    else if (type->kind == FIELD_BOOL)
        json_write_bare(reader->out, bits ? "true" : "false");
    else if (type->bits == 0)
        json_write_real(reader->out, real_of_bits(bits, single), single);
    else if (type->is_signed)
        json_write_int(reader->out, number);
    else
        json_write_unsigned(reader->out, bits);
}

static enum err write_delimited(struct reader *reader, const struct described_field *field,
                                struct slice bytes)
{
    if (field->type->kind == FIELD_MESSAGE)
        return write_message(reader, descriptor_message_of(reader->descriptor, field), bytes);
    if (field->type->kind == FIELD_STRING && !bytes_are_utf8(bytes.data, bytes.size))
        return refuse_value(reader->error, "a string is not UTF-8");
    (field->type->kind == FIELD_STRING ? json_write_string : json_write_base64)(reader->out, bytes);
    return OK;
}

static enum err check_wire_type(struct reader *reader, const struct described_field *field,
                                const struct item *item)
{
    if ((item->tag & 7) != field->type->wire_type)
        return refuse_value(reader->error, "it is not written as a %s", field->type->name);
    return budget_check(&reader->budget, reader->out->text.count, reader->error);
}

/* The last value counts, and messages are merged. With none, the value is its type's zero. */
static enum err write_single(struct reader *reader, const struct described_field *field,
                             struct run run)
{
    for (size_t i = 0; i < run.count; i++)
        TRY(check_wire_type(reader, field, &run.items[i]));
    const struct item *last = run.count > 0 ? &run.items[run.count - 1] : NULL;
    if (field->type->wire_type != WIRE_DELIMITED) {
        write_number(reader, field, last ? last->value : 0);
        return OK;
    }
    if (run.count <= 1 || field->type->kind != FIELD_MESSAGE)
        return write_delimited(reader, field, last ? bytes_of(last) : slice_of_text(""));
    struct encoding merged = {0};
    for (size_t i = 0; i < run.count; i++)
        encoding_put(&merged, bytes_of(&run.items[i]).data, run.items[i].value);
    reader->budget.values += (int64_t)merged.bytes.count / 16; /* for the memory */
    enum err err = write_delimited(reader, field, slice_of(merged.bytes.items, merged.bytes.count));
    vec_free(&merged.bytes);
    return err;
}

static enum err write_packed(struct reader *reader, const struct described_field *field,
                             struct slice bytes)
{
    enum wire_type wire_type = field->type->wire_type;
    size_t width = wire_type == WIRE_VARINT ? 0 : wire_type == WIRE_FIXED_32 ? 4 : 8;
    for (uint64_t bits = 0; bytes.size > 0; reader->budget.values++) {
        TRY(budget_check(&reader->budget, reader->out->text.count, reader->error));
        if (width == 0 ? !varint_take(&bytes, &bits) : bytes.size < width)
            return refuse_value(reader->error, "a packed number is cut short");
        memcpy(&bits, bytes.data, width);
        bytes = slice_from(bytes, width);
        write_number(reader, field, bits);
    }
    return OK;
}

static enum err write_list(struct reader *reader, const struct described_field *field,
                           struct run run)
{
    json_write_bare(reader->out, "[");
    for (const struct item *item = run.items; item < run.items + run.count; item++)
        TRY(is_delimited(item) && field->type->wire_type != WIRE_DELIMITED
                ? write_packed(reader, field, bytes_of(item))
                : write_single(reader, field, (struct run){item, 1}));
    json_write_end(reader->out, "]");
    return OK;
}

static enum err write_map_entry(struct reader *reader, const struct described_message *type,
                                struct slice bytes)
{
    const struct described_field *key = map_get_id(&type->fields, 1),
                                 *value = map_get_id(&type->fields, 2);
    if (!key || !value ||
        (key->type->bits == 0 && key->type->kind != FIELD_BOOL && key->type->kind != FIELD_STRING))
        return refuse_value(reader->error, "%s is no entry of a map", type->full_name);
    SCRATCH_ITEMS(items);
    SCRATCH_WRITER(name);
    struct reader naming = {reader->descriptor, .out = &name, .error = reader->error};
    TRY(read_items(reader, bytes, &items));
    TRY(write_single(&naming, key, run_of(&items, 1)));
    if (json_scan_first(json_written(&name)) == '"')
        json_write_json(reader->out, json_written(&name));
    else
        json_write_string(reader->out, json_written(&name));
    json_write_end(reader->out, ":");
    return write_single(reader, value, run_of(&items, 2));
}

static enum err write_field(struct reader *reader, const struct described_field *field,
                            struct run run)
{
    const struct described_message *inner = descriptor_message_of(reader->descriptor, field);
    if (run.count == 0 && !field->repeated &&
        (!field->implicit || field->type->kind == FIELD_MESSAGE))
        return OK;
    json_write_at(reader->out, field->name);
    if (!field->repeated)
        return write_single(reader, field, run);
    if (!inner || !inner->is_map_entry || field->type->kind != FIELD_MESSAGE)
        return write_list(reader, field, run);
    json_write_bare(reader->out, "{");
    for (size_t i = 0; i < run.count; i++) {
        TRY(check_wire_type(reader, field, &run.items[i]));
        TRY(write_map_entry(reader, inner, bytes_of(&run.items[i])));
    }
    json_write_end(reader->out, "}");
    return OK;
}

/* Without its type, a field is a number, or else bytes that are written as Avro's JSON has them. */
static void write_unknown(struct reader *reader, struct run run)
{
    json_write_at(reader->out, text_short("%" PRId64, number_of(run.items)).text);
    if (run.count > 1)
        json_write_bare(reader->out, "[");
    for (const struct item *item = run.items; item < run.items + run.count; item++) {
        if (!is_delimited(item))
            json_write_unsigned(reader->out, item->value);
        else if (bytes_are_utf8(bytes_of(item).data, item->value))
            json_write_string(reader->out, bytes_of(item));
        else
            json_write_latin1(reader->out, bytes_of(item));
    }
    if (run.count > 1)
        json_write_end(reader->out, "]");
}

static enum err write_fields(struct reader *reader, const struct described_message *type,
                             struct slice bytes)
{
    SCRATCH_ITEMS(items);
    TRY(read_items(reader, bytes, &items));
    reader->budget.values += (int64_t)map_count(&type->fields);
    json_write_bare(reader->out, "{");
    map_each(struct described_field, field, &type->fields)
        if (write_field(reader, field, run_of(&items, field->number)) != OK)
            return error_prefix(reader->error, "%.100s", field->name);
    for (size_t at = 0; at < items.list.count;) {
        struct run run = run_of(&items, number_of(&items.list.items[at]));
        if (!map_get_id(&type->fields, number_of(run.items)))
            write_unknown(reader, run);
        at += run.count;
    }
    json_write_end(reader->out, "}");
    return OK;
}

/* `type` is NULL if the descriptor lacks it. */
static enum err write_message(struct reader *reader, const struct described_message *type,
                              struct slice bytes)
{
    static const struct described_message unknown;
    TRY(budget_enter(&reader->budget, reader->out->text.count, reader->error));
    return budget_leave(&reader->budget, write_fields(reader, type ?: &unknown, bytes));
}

enum err protobuf_decode(const struct descriptor *descriptor, struct slice bytes,
                         struct json_writer *out, struct error *error)
{
    return write_message(&(struct reader){descriptor, .out = out, .error = error}, descriptor->root,
                         bytes);
}
