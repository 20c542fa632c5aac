#include "admin/setup/short_form.h"

#define MOST_SPELLINGS 64

/* Finds a field by its key or its short name, or returns NULL. */
static const struct shape *find_field(const struct policy *policy, const char *key)
{
    shape_each(field, &policy->value)
        if (text_equal(field->key, key) || text_equal(field->short_name ?: field->key, key))
            return field;
    return NULL;
}

/* Writing */

static json_t *amount_to_form(enum unit unit, json_t *value)
{
    int64_t number = json_integer_value(value);
    struct short_text text = text_of_quantity(number, unit);
    return text_to_int(text.text, &number) ? json_incref(value) : json_string(text.text);
}

json_t *policy_to_form(const struct policy *policy, json_t *stored)
{
    if (policy->value.type != SHAPE_OBJECT)
        return amount_to_form(policy->value.unit, stored);
    json_t *form = json_object(), *value;
    const char *key;
    json_object_foreach(stored, key, value) {
        const struct shape *field = find_field(policy, key);
        if (field && !(field->idle && json_integer_value(value) == 0))
            json_put(form, field->short_name ?: key, amount_to_form(field->unit, value));
    }
    return form;
}

/* Reading */

/* Reads a size or a time. Only Pulsar's `name` for it tells what a bare number counts. */
static enum err read_amount(enum unit unit, const char *name, const struct node *node,
                            int64_t *number, struct error *error)
{
    bool labelled = !node->key || text_equal(node->key, name);
    struct error cause;
    if (quantity_parse(node->text, unit, QUANTITY_LIMIT | (labelled ? 0 : QUANTITY_UNLABELLED),
                       number, &cause) != OK)
        return node_fail(node, error, "%s", cause.message);
    return OK;
}

enum err duration_from_node(const struct node *node, int64_t *ms, struct error *error)
{
    TRY(node_expect(node, NODE_SCALAR, error));
    if (!node_is_given(node))
        return OK;
    TRY(read_amount(UNIT_MILLISECONDS, "", node, ms, error));
    return *ms < 0 ? node_fail(node, error, "It must be 0 or more") : OK;
}

static enum err read_value(const struct shape *shape, const char *name, const struct node *node,
                           json_t **value, struct error *error)
{
    int64_t number;
    if (shape->unit != UNIT_NONE && node->kind == NODE_SCALAR) {
        TRY(read_amount(shape->unit, name, node, &number, error));
        *value = json_integer(number);
    } else if (shape_is_integer(shape) && node_is_whole(node, &number)) {
        *value = json_integer(number);
    } else {
        *value = node_to_json(node);
    }
    return OK;
}

static enum err check_keys(const struct policy *policy, const struct node *node,
                           struct error *error)
{
    const char *spellings[MOST_SPELLINGS + 1] = {0};
    size_t count = 0;
    shape_each(field, &policy->value) {
        const char *own[] = {field->old_key, field->short_name, field->key};
        INVARIANT(count + LENGTH(own) <= MOST_SPELLINGS);
        for (size_t i = 0; i < LENGTH(own); i++)
            if (own[i])
                spellings[count++] = own[i];
    }
    return node_check_keys(node, spellings, error);
}

static enum err read_fields(const struct policy *policy, const struct node *node, json_t **object,
                            struct error *error)
{
    static const struct shape under_old_key = {.type = SHAPE_INT};
    TRY(check_keys(policy, node, error));
    *object = json_object();
    node_each(child, node) {
        const struct shape *field = find_field(policy, child->key) ?: &under_old_key;
        const char *key = field->key ?: child->key;
        json_t *value;
        if (json_object_get(*object, key))
            return node_fail(child, error, "This is %s, which is given already", key);
        TRY(read_value(field, key, child, &value, error));
        json_put(*object, key, value);
    }
    return OK;
}

/* Pulsar would read the limit that a retention leaves out as 0, and refuse that. */
static void lift_missing_limit(json_t *value)
{
    static const char *const limits[] = {"retentionTimeInMinutes", "retentionSizeInMB"};
    for (int i = 0; i < 2; i++)
        if (json_int_at(value, limits[i]) != 0 && !json_object_get(value, limits[!i]))
            json_put_int(value, limits[!i], -1);
}

enum err policy_from_node(const struct policy *policy, const struct node *node, json_t **stored,
                          struct error *error)
{
    json_auto_t *value = NULL;
    if (!node_is_given(node))
        return OK;
    TRY(policy->value.type == SHAPE_OBJECT
            ? read_fields(policy, node, &value, error)
            : read_value(&policy->value, policy->name, node, &value, error));
    if (policy->value.type == SHAPE_OBJECT)
        lift_missing_limit(value);
    TRY_AT(node, error, policy_read(policy, policy->name, value, stored, error));
    return OK;
}
