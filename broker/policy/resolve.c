/* Inheritance: from the settings and the stored levels to the values in force. */
#include "broker/policy/policy.h"

_Static_assert(offsetof(struct policies, group) == 0, "No field may have the offset 0");

static bool is_off(const struct shape *field, const json_t *value)
{
    if (json_is_integer(value))
        return field->off && json_integer_value(value) <= 0;
    json_auto_t *off = json_of_literal(field->off);
    return json_equal(value, off);
}

static bool is_enforced(const struct policy *policy)
{
    shape_each(field, &policy->value)
        if (field->offset)
            return true;
    return false;
}

/* The broker's level */

/* Takes the reference to `json`, which may be NULL and otherwise must have the shape. */
static json_t *in_stored_form(const struct shape *shape, json_t *json)
{
    json_t *stored = NULL;
    INVARIANT(!json || shape_read(shape, json, "", &stored, &(struct error){0}) == OK);
    json_decref(json);
    return stored;
}

static json_t *read_setting(const struct shape *field, const struct settings *settings)
{
    const struct option *setting = option_find(setting_table, field->setting);
    INVARIANT(setting);
    if (field->second_setting && setting_is_at_default(setting, settings))
        setting = option_find(setting_table, field->second_setting);
    SCRATCH_TEXT(text) = option_format(setting, settings);
    json_t *json = field->type == SHAPE_CHOICES ? json_of_list(text) : json_of_text(text);
    return in_stored_form(field, json);
}

static json_t *field_from_settings(const struct shape *field, const struct settings *settings)
{
    json_auto_t *value = field->setting ? read_setting(field, settings) : NULL;
    return value && !(field->fixed && is_off(field, value)) ? json_incref(value)
                                                            : json_of_literal(field->fixed);
}

static json_t *value_from_settings(const struct policy *policy, const struct settings *settings)
{
    if (policy->fallback)
        return policy->fallback(settings);
    if (policy->value.type != SHAPE_OBJECT)
        return field_from_settings(&policy->value, settings);
    json_t *object = NULL;
    shape_each(field, &policy->value)
        if (field->setting || field->fixed) {
            object = object ?: json_object();
            json_put(object, field->key, field_from_settings(field, settings));
        }
    return object;
}

json_t *policies_from_settings(const struct settings *settings)
{
    json_t *level = json_object();
    policy_each(policy)
        json_put(level, policy->name,
                 in_stored_form(&policy->value, value_from_settings(policy, settings)));
    return level;
}

/* One policy */

static bool limits_nothing(const struct policy *policy, json_t *value)
{
    shape_each(field, &policy->value)
        if (field->off && !is_off(field, shape_part(field, value)))
            return false;
    return true;
}

/* A value out of bounds, which another version may have stored, is passed over, because the code
 * that enforces it relies on those bounds. */
json_t *policy_effect(const struct policy *policy, json_t *stored)
{
    if (!stored || !is_enforced(policy))
        return json_incref(stored);
    json_auto_t *value = NULL;
    struct error error;
    bool sound = shape_read(&policy->value, stored, "", &value, &error) == OK &&
                 (!policy->tidy || policy->tidy(stored, value, &error) == OK);
    return sound && !(policy->defers && limits_nothing(policy, value)) ? json_incref(value) : NULL;
}

static json_t *value_at(const struct policy *policy, const struct policy_levels *levels,
                        enum policy_source source)
{
    const json_t *level = levels->at[source];
    if (json_object_size(level) == 0)
        return NULL;
    if (policy->derive)
        return policy->derive(level);
    if (source == FROM_BROKER)
        return json_incref(json_object_get(level, policy->name));
    json_auto_t *stored = policy_stored(policy, level);
    return policy_effect(policy, stored);
}

static bool is_allowed(const struct policy *policy, const struct settings *settings)
{
    struct shape allowance = {.type = SHAPE_BOOL, .setting = policy->allowed_by};
    return !policy->allowed_by || read_setting(&allowance, settings) == json_true();
}

json_t *policy_resolve(const struct policy *policy, const struct policy_levels *levels,
                       enum policy_source *source)
{
    json_t *value = value_at(policy, levels, FROM_BROKER);
    enum policy_source decider = FROM_BROKER;
    for (enum policy_source level = FROM_NAMESPACE; level < SOURCE_COUNT; level++) {
        json_auto_t *narrower = value_at(policy, levels, level);
        if (narrower && is_allowed(policy, levels->settings)) {
            json_replace(&value, value && policy->merge ? policy->merge(value, narrower)
                                                        : json_incref(narrower));
            decider = level;
        }
    }
    if (source)
        *source = decider;
    return value;
}

/* The struct that is enforced */

static void set_member(const struct shape *field, const json_t *value, struct policies *policies)
{
    void *member = (char *)policies + field->offset;
    if (field->type == SHAPE_BOOL)
        *(bool *)member = json_is_true(value);
    else if (field->type == SHAPE_CHOICE)
        *(int *)member = value ? text_choice(json_string_value(value), field->choices) : -1;
    else if (field->type == SHAPE_CHOICES)
        for (size_t i = 0; i < json_array_size(value); i++)
            *(int64_t *)member |= 1 << text_choice(json_text_in(value, i), field->choices);
    else
        *(int64_t *)member = json_integer_value(value);
}

static void set_members(const struct policy *policy, json_t *value, struct policies *policies)
{
    shape_each(field, &policy->value)
        if (field->offset)
            set_member(field, shape_part(field, value), policies);
}

struct policies policies_resolve(const struct policy_levels *levels)
{
    struct policies policies = {0};
    policy_each(policy) {
        if (!is_enforced(policy))
            continue;
        enum policy_source source;
        json_auto_t *value = policy_resolve(policy, levels, &source);
        set_members(policy, value, &policies);
        if (policy->chosen)
            *((bool *)&policies + policy->chosen) = source != FROM_BROKER;
    }
    /* In the settings, 0 and 0 is how Pulsar says that there is no retention. */
    policies.retention.chosen |= policies.retention.minutes != 0;
    return policies;
}

struct dispatch_rate dispatch_rate_of(json_t *value)
{
    struct policies policies = {0};
    set_members(policy_named("subscriptionDispatchRate"), value, &policies);
    return policies.subscription_rate;
}
