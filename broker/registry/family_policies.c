/* Topic policies. They belong to the base name, and each partition enforces them by itself. */
#include "broker/registry/internal.h"

#include "base/log.h"

struct policies family_resolve(const struct family *family)
{
    struct policies policies = family->namespace->resolved;
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        policies_overlay(&policies, family->policies[scope]);
    return policies;
}

static void choose_filters(const struct family *family, struct topic *topic)
{
    const struct settings *settings = topic_host_of(topic)->settings;
    const char *names =
        settings->entry_filter_policies
            ? json_text_at(family_policy(family, "entryFilters"), "entryFilterNames")
            : NULL;
    struct error error;
    if (entry_filters_choose(&family->namespace->registry->entry_filters,
                             names ? names : settings->entry_filters, topic_filters(topic),
                             &error) != OK &&
        names)
        log_warn("The messages of %s wait. %s", topic_name(topic), error.message);
}

void family_apply_policies(struct family *family)
{
    struct policies policies = family_resolve(family);
    json_t *rates = json_object();
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        json_object_update(rates, family->subscription_rates[scope]);
    vec_each(topic, &family->topics) {
        if (!*topic)
            continue;
        choose_filters(family, *topic);
        topic_apply_policies(*topic, &policies, rates);
    }
    json_decref(rates);
    NOTIFY(family->namespace->registry, on_policies, family);
}

enum err family_set_policy(struct family *family, enum scope scope, const struct policy *policy,
                           const json_t *value, struct error *error)
{
    struct family changed = *family;
    TRY(level_with(family->policies[scope], policy, value, &changed.policies[scope], error));
    struct policies outcome = family_resolve(&changed);
    const struct namespace *namespace = family->namespace;
    if (value && (level_admit(namespace->registry, namespace->tenant, namespace->policies,
                              changed.policies[scope], policy, error) != OK ||
                  (policy->check && policy->check(&outcome, error) != OK))) {
        json_decref(changed.policies[scope]);
        return error->code;
    }
    json_decref(family->policies[scope]);
    family->policies[scope] = changed.policies[scope];
    family_save(family);
    family_apply_policies(family);
    return OK;
}

enum err family_set_subscription_rate(struct family *family, enum scope scope,
                                      const char *subscription, const json_t *value,
                                      struct error *error)
{
    json_t *stored = NULL;
    TRY(name_check_text("Subscription", subscription, error));
    if (value)
        TRY(policy_normalise(&policy_dispatch_rate, "dispatchRate", value, &stored, error));
    json_t *rates = json_copy(family->subscription_rates[scope]);
    json_object_del(rates, subscription);
    json_put(rates, subscription, stored);
    if (value &&
        record_admit_change(family->namespace->registry->host->store,
                            "The dispatch rates of a topic's subscriptions", rates, error) != OK) {
        json_decref(rates);
        return error->code;
    }
    json_decref(family->subscription_rates[scope]);
    family->subscription_rates[scope] = rates;
    family_save(family);
    family_apply_policies(family);
    return OK;
}

json_t *family_policy(const struct family *family, const char *name)
{
    for (int scope = SCOPE_COUNT - 1; scope >= 0; scope--)
        if (json_object_get(family->policies[scope], name))
            return json_object_get(family->policies[scope], name);
    return namespace_policy(family->namespace, name);
}

void family_clear_policies(struct family *family)
{
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        json_object_clear(family->policies[scope]);
        json_object_clear(family->subscription_rates[scope]);
    }
    family_save(family);
    family_apply_policies(family);
}

enum err family_set_properties(struct family *family, json_t *properties, struct error *error)
{
    TRY(record_admit_change(family->namespace->registry->host->store, "A topic's properties",
                            properties, error));
    json_incref(properties);
    json_decref(family->properties);
    family->properties = properties;
    family_save(family);
    return OK;
}
