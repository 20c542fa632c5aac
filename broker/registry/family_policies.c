/* Topic policies. They belong to the base name, and each partition enforces them by itself. */
#include "broker/registry/internal.h"

#include "base/log.h"

json_t *family_subscription_rates(const struct family *family)
{
    json_t *rates = json_object(), *stored;
    const char *name;
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        json_object_foreach(family->subscription_rates[scope], name, stored)
            json_put(rates, name, policy_effect(policy_named("subscriptionDispatchRate"), stored));
    return rates;
}

static void choose_filters(const struct family *family, struct topic *topic, const char *names)
{
    struct error error;
    if (entry_filters_choose(&family->namespace->registry->entry_filters, names,
                             topic_filters(topic), &error) != OK &&
        !text_equal(names, topic_host_of(topic)->settings->entry_filters))
        log_warn("The messages of %s wait. %s", topic_name(topic), error.message);
}

/* Returns NULL if the namespace's policies are the family's too. */
static struct policies *resolve_own(const struct family *family)
{
    if (!family_has_policies(family) &&
        (!family->namespace->resolved.deduplication || family_is_persistent(family)))
        return NULL;
    struct policies *own = allocate(sizeof(*own));
    *own = family_resolve(family);
    own->deduplication &= family_is_persistent(family);
    return own;
}

static bool take_over(json_t **own, json_t *model)
{
    bool differs = !json_equal(*own, model);
    json_replace(own, json_incref(model));
    return differs;
}

/* What is left of a migrated topic keeps a copy, which holds even if its successor is set aside. */
static void pass_to_predecessor(const struct family *family)
{
    struct family *predecessor = family->fence ? NULL : family_predecessor(family);
    bool changed = false;
    for (int scope = 0; predecessor && !predecessor->fence && scope < SCOPE_COUNT; scope++) {
        changed |= take_over(&predecessor->policies[scope], family->policies[scope]);
        changed |=
            take_over(&predecessor->subscription_rates[scope], family->subscription_rates[scope]);
    }
    if (changed) {
        family_save(predecessor);
        family_apply_policies(predecessor);
    }
}

void family_apply_policies(struct family *family)
{
    struct policies *outdated = family->resolved;
    family->resolved = resolve_own(family);
    json_auto_t *rates = family_subscription_rates(family);
    json_auto_t *filters = family_policy(family, "entryFilters");
    family_each(topic, family) {
        choose_filters(family, topic, json_text_at(filters, "entryFilterNames") ?: "");
        topic_apply_policies(topic, family->resolved ?: &family->namespace->resolved,
                             json_object_size(rates) > 0 ? rates : NULL);
    }
    free(outdated);
    pass_to_predecessor(family);
    NOTIFY(family->namespace->registry, on_policies, family);
}

enum err family_set_subscription_rate(struct family *family, enum scope scope,
                                      const char *subscription, const json_t *value,
                                      struct error *error)
{
    json_t *stored = NULL;
    TRY(family_refuse_migrated(family, error));
    TRY(name_check_text("Subscription", subscription, error));
    if (value)
        TRY(policy_read(policy_named("subscriptionDispatchRate"), "dispatchRate", value, &stored,
                        error));
    json_auto_t *rates = json_copy(family->subscription_rates[scope]);
    json_object_del(rates, subscription);
    json_put(rates, subscription, stored);
    if (value)
        TRY(record_admit(family->namespace->registry->host->store, DISK_FOR_CLEARING,
                         "The dispatch rates of a topic's subscriptions", rates, error));
    json_replace(&family->subscription_rates[scope], json_incref(rates));
    family_save(family);
    family_apply_policies(family);
    return OK;
}

void family_clear_policies(struct family *family)
{
    json_t *empty = family->namespace->registry->empty;
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        json_replace(&family->policies[scope], json_incref(empty));
        json_replace(&family->subscription_rates[scope], json_incref(empty));
    }
    family_save(family);
    family_apply_policies(family);
}

enum err family_set_properties(struct family *family, json_t *properties, struct error *error)
{
    const json_t *source = json_object_get(properties, SHADOW_SOURCE);
    if ((source || family->is_shadow) &&
        !json_equal(source, json_object_get(family->properties, SHADOW_SOURCE)))
        return error_set(
            error, ERR_INVALID,
            SHADOW_SOURCE
            " is given when a topic is created through the admin API, and cannot change");
    TRY(record_admit(family->namespace->registry->host->store, DISK_FOR_CLEARING,
                     "A topic's properties", properties, error));
    json_replace(&family->properties, json_incref(properties));
    family_save(family);
    NOTIFY(family->namespace->registry, on_properties, family);
    return OK;
}
