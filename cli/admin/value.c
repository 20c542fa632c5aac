#include "cli/admin/value.h"

#include "admin/setup/node.h"
#include "admin/setup/setup.h"
#include "base/io/loop.h"
#include "base/iso_time.h"
#include "base/option.h"
#include "proto/message_id.h"
#include "proto/topic_name.h"

static enum err expected(const char *what, const char *text, struct error *error)
{
    return error_set(error, ERR_BAD_REQUEST, "Expected %s, not '%s'", what, text);
}

static enum err parse_quantity(enum flag_kind kind, const char *text, json_t **value,
                               struct error *error)
{
    static const enum unit units[] = {
        [FLAG_BYTES] = UNIT_BYTES,         [FLAG_MEGABYTES] = UNIT_MEGABYTES,
        [FLAG_MILLIS] = UNIT_MILLISECONDS, [FLAG_SECONDS] = UNIT_SECONDS,
        [FLAG_MINUTES] = UNIT_MINUTES,     [FLAG_AGO] = UNIT_MILLISECONDS,
    };
    unsigned rules = QUANTITY_PULSAR_FLAG | (kind == FLAG_AGO ? 0 : QUANTITY_LIMIT);
    int64_t count;
    if (quantity_parse(text, units[kind], rules, &count, error) != OK)
        return error->code = ERR_BAD_REQUEST;
    *value = json_integer(kind == FLAG_AGO ? clock_wall_us() / 1000 - count : count);
    return OK;
}

static enum err parse_id(const char *text, json_t **value, struct error *error)
{
    struct position at;
    if (!position_from_flag(text, &at))
        return expected("ledgerId:entryId, earliest or latest", text, error);
    *value = json_pack("{sI sI}", "ledgerId", (json_int_t)at.ledger_id, "entryId",
                       (json_int_t)at.entry_id);
    return OK;
}

char *value_choices(const struct flag *flag)
{
    struct texts names = {0};
    for (const char *at = flag->choices; *at; at += strcspn(at, " "), at += *at == ' ')
        vec_push(&names.list, text_format("%.*s", (int)strcspn(at, "= "), at));
    char *joined = text_joined((const char *const *)names.list.items, names.list.count, " or ");
    texts_free(&names);
    return joined;
}

static enum err parse_text(const struct flag *flag, const char *text, json_t **value,
                           struct error *error)
{
    if (!flag->choices) {
        *value = json_string(text);
        return OK;
    }
    for (const char *at = flag->choices; *at; at += strcspn(at, " "), at += *at == ' ') {
        size_t size = strcspn(at, "= ");
        if (size == strlen(text) && strncasecmp(at, text, size) == 0) {
            at += at[size] == '=' ? size + 1 : 0;
            *value = json_stringn(at, strcspn(at, " "));
            return OK;
        }
    }
    SCRATCH_TEXT(choices) = value_choices(flag);
    return expected(choices, text, error);
}

static enum err add_item(const struct flag *flag, const char *item, json_t *items,
                         struct error *error)
{
    if (json_is_array(items)) {
        json_t *value;
        TRY(parse_text(flag, item, &value, error));
        json_array_append_new(items, value);
        return OK;
    }
    return *item != '=' && json_put_pair(items, item) ? OK : expected("key=value", item, error);
}

static enum err parse_items(const struct flag *flag, const char *text, json_t **value,
                            struct error *error)
{
    json_t *items = flag->kind == FLAG_LIST ? json_array() : json_object();
    char *copy = text_copy(text), *rest = copy;
    enum err err = OK;
    for (char *item; !err && (item = strsep(&rest, flag->kind == FLAG_PAIR ? "" : ","));)
        err = *item ? add_item(flag, item, items, error) : OK;
    free(copy);
    if (err)
        json_decref(items);
    else
        *value = items;
    return err;
}

static enum err parse_file(const char *path, json_t **value, struct error *error)
{
    json_error_t problem;
    *value =
        text_equal(path, "-") ? json_loadf(stdin, 0, &problem) : json_load_file(path, 0, &problem);
    if (*value)
        return OK;
    if (problem.line < 1)
        return error_set(error, ERR_INVALID, "%s", problem.text);
    return error_set(error, ERR_INVALID, "%s, line %d: %s", path, problem.line, problem.text);
}

/* YAML would take {a:b} and {a=b} for a key without a value. */
static bool has_glued_pair(const struct node *node)
{
    node_each(child, node)
        if (has_glued_pair(child))
            return true;
    return node->key && node->kind == NODE_NULL && !*node->text;
}

/* The error leaves out the text, which often holds passwords. */
static enum err parse_object(const char *text, json_t **value, struct error *error)
{
    struct setup *document;
    if (setup_parse(slice_of_text(text), &document, error) != OK)
        return error_prefix(error, "Expected a JSON object");
    const struct node *root = document->root;
    enum err err = root && root->kind == NODE_MAP && !has_glued_pair(root)
                       ? node_read_json(root, value, error)
                       : error_set(error, ERR_BAD_REQUEST,
                                   "Expected a JSON object, as in '{\"key\": \"value\"}'");
    setup_free(document);
    return err;
}

static enum err parse_name(enum flag_kind kind, const char *text, json_t **value,
                           struct error *error)
{
    const char *slash = strchr(text, '/');
    if (kind == FLAG_NAMESPACE && (!slash || strchr(slash + 1, '/')))
        return expected("tenant/namespace", text, error);
    SCRATCH_ARENA(arena);
    struct topic_name name = {.full = text};
    enum err err = kind == FLAG_TOPIC
                       ? topic_name_parse(text, &arena, &name, error)
                       : name_check("Tenant", arena_text(&arena, text, slash - text), error);
    if (!err && kind == FLAG_NAMESPACE)
        err = name_check("Namespace", slash + 1, error);
    if (!err)
        *value = json_string(name.full);
    return err ? error->code = ERR_BAD_REQUEST : OK;
}

enum err value_parse(const struct flag *flag, const char *text, json_t **value, struct error *error)
{
    bool truth;
    int64_t whole;
    double real;
    if (!text_is_utf8(text))
        return expected("UTF-8", text, error);
    switch (flag->kind) {
    case FLAG_ON:
    case FLAG_OFF:
    case FLAG_BOOL:
        if (!text_to_bool(text, &truth))
            return expected("true or false", text, error);
        *value = json_boolean(truth == (flag->kind != FLAG_OFF));
        return OK;
    case FLAG_INT:
        if (!text_to_int(text, &whole))
            return expected("a whole number", text, error);
        *value = json_integer(whole);
        return OK;
    case FLAG_REAL:
        if (!text_to_real(text, &real) || !(*value = json_real(real)))
            return expected("a number", text, error);
        return OK;
    case FLAG_DATE:
        if (!date_parse(text, &whole))
            return expected("a date such as 2030-01-31T09:30:00Z", text, error);
        *value = json_integer(whole);
        return OK;
    case FLAG_BYTES:
    case FLAG_MEGABYTES:
    case FLAG_MILLIS:
    case FLAG_SECONDS:
    case FLAG_MINUTES:
    case FLAG_AGO:
        return parse_quantity(flag->kind, text, value, error);
    case FLAG_LIST:
    case FLAG_PAIR:
    case FLAG_PAIRS:
        return parse_items(flag, text, value, error);
    case FLAG_TEXTS:
        *value = json_pack("[s]", text);
        return OK;
    case FLAG_ID:
        return parse_id(text, value, error);
    case FLAG_FILE:
        return parse_file(text, value, error);
    case FLAG_OBJECT:
        return parse_object(text, value, error);
    case FLAG_TOPIC:
    case FLAG_NAMESPACE:
        return parse_name(flag->kind, text, value, error);
    case FLAG_TEXT:
        break;
    }
    return parse_text(flag, text, value, error);
}
