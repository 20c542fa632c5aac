#include "admin/setup/short_form.h"

#include "base/text.h"

#include <strings.h>

#define DAYS(n) (24 * HOURS(n))
#define MOST_FIELDS 64

/* A table of suffixes goes from the largest down, and ends with a row that has no names. */
struct suffix {
    const char *names[7]; /* the first is the one that is written */
    int64_t worth;
};

/* clang-format off */
static const struct suffix times[] = {
    {{"y", "year", "years"}, DAYS(365)},
    {{"w", "week", "weeks"}, DAYS(7)},
    {{"d", "day", "days"}, DAYS(1)},
    {{"h", "hour", "hours"}, HOURS(1)},
    {{"m", "min", "minute", "minutes"}, MINUTES(1)},
    {{"s", "sec", "second", "seconds"}, SECONDS(1)},
    {{"ms"}, 1},
    {{0}, 0},
};

static const struct suffix sizes[] = {
    {{"T", "TB", "Ti", "TiB"}, 1024 * GIB},
    {{"G", "GB", "Gi", "GiB"}, GIB},
    {{"M", "MB", "Mi", "MiB"}, MIB},
    {{"K", "KB", "Ki", "KiB"}, KIB},
    {{"B"}, 1},
    {{0}, 0},
};

static const struct quantity {
    const struct suffix *suffixes; /* NULL for a plain number */
    int64_t worth;
} quantities[] = {
    [UNIT_MILLISECONDS] = {times, 1},
    [UNIT_SECONDS] = {times, SECONDS(1)},
    [UNIT_MINUTES] = {times, MINUTES(1)},
    [UNIT_BYTES] = {sizes, 1},
    [UNIT_MEGABYTES] = {sizes, MIB},
};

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

static struct short_text in_largest_unit(const struct suffix *suffix, int64_t amount)
{
    while (amount % suffix->worth != 0)
        suffix++;
    return text_short("%" PRId64 "%s", amount / suffix->worth, suffix->names[0]);
}

static json_t *amount_to_form(enum unit unit, json_t *value)
{
    const struct quantity *quantity = &quantities[unit];
    int64_t number = json_integer_value(value), amount;
    if (!quantity->suffixes || number <= 0 ||
        __builtin_mul_overflow(number, quantity->worth, &amount))
        return json_incref(value);
    return json_string(in_largest_unit(quantity->suffixes, amount).text);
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

/* Among times, M could be a month. */
static const struct suffix *suffix_named(const struct suffix *suffixes, const char *name)
{
    for (const struct suffix *suffix = suffixes; suffix->worth; suffix++)
        if (text_choice(name, suffix->names) >= 0 && !(suffixes == times && text_equal(name, "M")))
            return suffix;
    return NULL;
}

/* Digits with at most one point among them, as `*whole` / `*divisor`. Returns what follows. */
static const char *read_decimal(const char *text, int64_t *whole, int64_t *divisor)
{
    bool pointed = false;
    *whole = 0;
    *divisor = 1;
    for (; (*text >= '0' && *text <= '9') || (*text == '.' && !pointed); text++) {
        if (*text == '.')
            pointed = true;
        else if (__builtin_mul_overflow(*whole, 10, whole) ||
                 __builtin_add_overflow(*whole, *text - '0', whole) ||
                 __builtin_mul_overflow(*divisor, pointed ? 10 : 1, divisor))
            break;
    }
    return text + strspn(text, " ");
}

/* `name` is Pulsar's for it. */
static enum err read_amount(enum unit unit, const char *name, const struct node *node,
                            int64_t *number, struct error *error)
{
    const struct quantity *quantity = &quantities[unit];
    const char *example = quantity->suffixes == times
                              ? "a time with its unit, such as 90s, 10m or 7d"
                              : "a size with its unit, such as 64K or 10G";
    const char *text = node->text;
    *number = -1;
    if (strcasecmp(text, "unlimited") == 0)
        return OK;
    /* A short name does not tell what a bare number counts. */
    if (node_is_whole(node, number) &&
        (*number <= 0 || !node->key || text_equal(node->key, name) || unit == UNIT_BYTES))
        return OK;

    int64_t divisor;
    const struct suffix *suffix =
        suffix_named(quantity->suffixes, read_decimal(text, number, &divisor));
    if (!suffix || *text < '0' || *text > '9')
        return node_fail(node, error, "Expected %s, not '%.60s'", example, text);
    if (__builtin_mul_overflow(*number, suffix->worth, number))
        return node_fail(node, error, "%.60s is too large", text);
    if (*number % divisor != 0 || *number / divisor % quantity->worth != 0)
        return node_fail(node, error, "%.60s is not a multiple of %s, which this is counted in",
                         text, in_largest_unit(quantity->suffixes, quantity->worth).text);
    *number = *number / divisor / quantity->worth;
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
