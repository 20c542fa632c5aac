#include "admin/setup/short_form.h"

#include "base/quantity.h"

#define MOST_FIELDS 64

/* clang-format off */
static const char *const short_names[][2] = {
    {"retentionTimeInMinutes",       "time"},
    {"retentionSizeInMB",            "size"},
    {"limitTime",                    "time"},
    {"limitSize",                    "size"},
    {"sizeInMB",                     "size"},
    {"dispatchThrottlingRateInMsg",  "messages"},
    {"dispatchThrottlingRateInByte", "bytes"},
    {"publishThrottlingRateInMsg",   "messages"},
    {"publishThrottlingRateInByte",  "bytes"},
    {"ratePeriodInSecond",           "period"},
    {"maxInactiveDurationSeconds",   "after"},
    {"maxDeliveryDelayInMillis",     "maxDelay"},
};
/* clang-format on */

/* NULL if it has none. */
static const char *short_name_of(const char *field)
{
    for (size_t i = 0; i < LENGTH(short_names); i++)
        if (text_equal(short_names[i][0], field))
            return short_names[i][1];
    return NULL;
}

/* Writing */

static json_t *amount_to_form(enum unit unit, json_t *value)
{
    int64_t number = json_integer_value(value);
    struct short_text text = text_of_quantity(number, unit);
    return text_to_int(text.text, &number) ? json_incref(value) : json_string(text.text);
}

static bool has_fields(const struct policy *policy, const json_t *stored)
{
    return policy->shape ? policy->shape->type == SHAPE_OBJECT : json_is_object(stored);
}

/* A quota is stored with its size twice, and with the limit of the other kind. */
static bool is_idle(const struct policy *policy, const char *field, const json_t *value)
{
    const char *other = policy->type == &policy_size_quota  ? "limitTime"
                        : policy->type == &policy_age_quota ? "limitSize"
                                                            : NULL;
    return other && (text_equal(field, "limit") ||
                     (text_equal(field, other) && json_integer_value(value) == 0));
}

json_t *policy_to_form(const struct policy *policy, json_t *stored)
{
    if (!has_fields(policy, stored))
        return amount_to_form(policy->unit, stored);
    json_t *form = json_object(), *value;
    const char *name;
    json_object_foreach(stored, name, value)
        if (!is_idle(policy, name, value))
            json_put(form, short_name_of(name) ?: name,
                     amount_to_form(policy_unit(policy, name), value));
    return form;
}

/* Reading */

/* `name` is Pulsar's for the amount. Only that name tells what a bare number counts. */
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

static enum err read_value(enum unit unit, const char *name, bool counts, const struct node *node,
                           json_t **value, struct error *error)
{
    int64_t number;
    if (unit == UNIT_NONE || node->kind != NODE_SCALAR) {
        *value = counts && node_is_whole(node, &number) ? json_integer(number) : node_to_json(node);
        return OK;
    }
    TRY(read_amount(unit, name, node, &number, error));
    *value = json_integer(number);
    return OK;
}

/* The fields that a policy has, under both their names. */
struct fields {
    const char *spellings[MOST_FIELDS + 1], *names[MOST_FIELDS];
    bool counts[MOST_FIELDS]; /* it is a whole number */
    size_t count;
};

static void add_field(struct fields *fields, const char *name, bool counts)
{
    const char *spellings[] = {short_name_of(name), name};
    for (size_t i = !spellings[0]; i < LENGTH(spellings); i++) {
        INVARIANT(fields->count < MOST_FIELDS);
        fields->spellings[fields->count] = spellings[i];
        fields->counts[fields->count] = counts;
        fields->names[fields->count++] = name;
    }
}

static enum err read_fields(const struct policy *policy, json_t *example, const struct node *node,
                            json_t *object, struct error *error)
{
    struct fields fields = {0};
    for (const struct shape *field = policy->shape ? policy->shape->fields : NULL;
         field && field->name; field++)
        add_field(&fields, field->name, field->type == SHAPE_INT || field->type == SHAPE_INT32);
    for (void *at = json_object_iter(policy->shape ? NULL : example); at;
         at = json_object_iter_next(example, at))
        add_field(&fields, json_object_iter_key(at), json_is_integer(json_object_iter_value(at)));

    TRY(node_check_keys(node, fields.spellings, error));
    node_each(child, node) {
        int place = text_choice(child->key, fields.spellings);
        const char *name = fields.names[place];
        json_t *value;
        if (json_object_get(object, name))
            return node_fail(child, error, "This is %s, which is given already", name);
        TRY(read_value(policy_unit(policy, name), name, fields.counts[place], child, &value,
                       error));
        json_put(object, name, value);
    }
    return OK;
}

/* Pulsar would read the limit that is left out as 0, and refuse that. */
static void lift_missing_limit(json_t *retention)
{
    static const char *const limits[] = {"retentionTimeInMinutes", "retentionSizeInMB"};
    for (int i = 0; i < 2; i++)
        if (json_int_at(retention, limits[i]) != 0 && !json_object_get(retention, limits[!i]))
            json_put_int(retention, limits[!i], -1);
}

enum err policy_from_node(const struct policy *policy, const struct node *node, json_t **value,
                          struct error *error)
{
    json_t *given = json_of_literal(policy->example), *example = NULL;
    INVARIANT(policy_read(policy, policy->name, given, &example, error) == OK);
    enum err err;
    *value = NULL;
    if (has_fields(policy, example))
        err = read_fields(policy, example, node, *value = json_object(), error);
    else
        err = read_value(policy->unit, policy->name, json_is_integer(example), node, value, error);
    if (policy->type == &policy_retention)
        lift_missing_limit(*value);
    json_decref(given);
    json_decref(example);
    if (err)
        json_decref(*value);
    return err;
}
