/* Reading one policy's value, and keeping it in a level. */
#include "broker/policy/policy.h"

const struct policy *policy_find(const char *name)
{
    policy_each(policy)
        if (*policy->name == *name && text_equal(policy->name, name))
            return policy;
    return NULL;
}

const struct policy *policy_named(const char *name)
{
    const struct policy *policy = policy_find(name);
    INVARIANT(policy);
    return policy;
}

const struct policy_binding *policy_binding(const struct policy *policy, bool on_topic)
{
    const struct policy_binding *binding = on_topic ? &policy->on_topic : &policy->on_namespace;
    return binding->path ? binding : NULL;
}

static enum err read_value(const struct policy *policy, const char *name, const char *complaint,
                           const json_t *json, json_t **stored, struct error *error)
{
    json_auto_t *value = NULL;
    TRY(shape_read(&policy->value, json, name, &value, error));
    if (policy->tidy)
        TRY(policy->tidy(json, value, error));
    if (shape_refuse_negatives(&policy->value, name, value, error) != OK)
        return complaint ? error_set(error, ERR_INVALID, "%s", complaint) : ERR_INVALID;
    *stored = json_incref(value);
    return OK;
}

enum err policy_read(const struct policy *policy, const char *name, const json_t *json,
                     json_t **stored, struct error *error)
{
    return read_value(policy, name, policy->complaint, json, stored, error);
}

enum err policy_read_at(const struct policy *policy, bool on_topic, const json_t *json,
                        json_t **stored, struct error *error)
{
    const char *complaint = (on_topic ? &policy->on_topic : &policy->on_namespace)->complaint;
    return read_value(policy, policy->name, complaint ?: policy->complaint, json, stored, error);
}

static bool is_part_of(const struct policy *part, const struct policy *whole)
{
    return part->part_of && text_equal(part->part_of, whole->name);
}

void policy_store(const struct policy *policy, json_t *level, json_t *stored)
{
    policy_each(part)
        if (is_part_of(part, policy))
            json_object_del(level, part->name);
    json_t *whole = policy->part_of ? json_copy(json_object_get(level, policy->part_of)) : NULL;
    if (whole) {
        json_object_del(whole, policy->part_key);
        json_put(level, policy->part_of, whole);
    }
    json_object_del(level, policy->name);
    json_put(level, policy->name, stored);
}

/* A namespace can be created with both a part and its whole. A part of -1 is then how Pulsar's JSON
 * says that there is none. */
static json_t *part_in(const struct policy *part, const json_t *level)
{
    json_t *alone = json_object_get(level, part->name);
    json_t *field = json_object_get(json_object_get(level, part->part_of), part->part_key);
    return alone && json_integer_value(alone) != -1 ? alone : field ?: alone;
}

json_t *policy_stored(const struct policy *policy, const json_t *level)
{
    if (policy->part_of)
        return json_incref(part_in(policy, level));
    json_t *value = json_copy(json_object_get(level, policy->name));
    policy_each(part) {
        if (!is_part_of(part, policy) || !json_object_get(level, part->name))
            continue;
        value = value ?: json_object();
        json_object_set(value, part->part_key, part_in(part, level));
    }
    return value;
}
