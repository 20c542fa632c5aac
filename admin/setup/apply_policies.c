/* Applies the policies of a namespace or a topic, by their names in the policy table. */
#include "admin/setup/internal.h"

#include "admin/setup/short_form.h"

#define MOST_POLICIES 128

static const char *subject_of(struct level level)
{
    return level.family ? level.family->name : level.namespace->name;
}

static bool same(const json_t *a, const json_t *b)
{
    return a == b || json_equal(a, b);
}

static enum err set_policy(struct policy_change change, struct error *error)
{
    TRY_AT(change.node, error, level_set_policy(change.level, change.policy, change.value, error));
    return OK;
}

static enum err change_policy(struct applying *applying, struct policy_change change)
{
    TRY(set_policy(change, applying->error));
    apply_note(applying, change.node, "%s %s on %s", change.value ? "Set" : "Remove",
               change.policy->name, subject_of(change.level));
    return OK;
}

enum err apply_policy(struct applying *applying, const struct node *node, struct level level,
                      const struct policy *policy)
{
    struct policy_change change = {node, level, .policy = policy};
    TRY(policy_from_node(policy, node, &change.value, applying->error));
    apply_keep(applying, change.value);
    if (same(change.value, json_object_get(level_values(level), policy->name)))
        return OK;
    if (!change.value || !policy->limits_creation)
        return change_policy(applying, change);
    vec_push(&applying->limits, change);
    change.value = apply_keep(applying, json_integer(0)); /* no limit, until apply_limits() */
    return set_policy(change, applying->error);
}

enum err apply_limits(struct applying *applying)
{
    vec_each(change, &applying->limits)
        TRY(change_policy(applying, *change));
    return OK;
}

static enum err check_name(const struct node *node, struct level level, struct error *error)
{
    const char *names[MOST_POLICIES + 1] = {0};
    size_t count = 0;
    policy_each(policy) {
        bool is_here = policy_binding(policy, level.family != NULL) != NULL;
        if (!is_here && text_equal(policy->name, node->key))
            return node_fail(node, error, "This is not among the policies of a %s",
                             level.family ? "topic" : "namespace");
        INVARIANT(count < MOST_POLICIES);
        if (is_here)
            names[count++] = policy->name;
    }
    return node_check_key(node, names, error);
}

/* Some policies must agree with each other, as a retention with a quota, and which has to change
 * first depends on the old values. So those that are refused are tried again while any succeeds. */
enum err apply_policies(struct applying *applying, const struct node *node, struct level level)
{
    TRY(node_expect(node, NODE_MAP, applying->error));
    node_each(child, node)
        TRY(check_name(child, level, applying->error));

    bool done[MOST_POLICIES] = {0};
    struct error first_failure = {0};
    for (bool progress = node_is_given(node); progress; progress &= first_failure.code != OK) {
        progress = false;
        first_failure.code = OK;
        for (size_t i = 0; policy_table[i].name; i++) {
            const struct node *child = done[i] ? NULL : node_get(node, policy_table[i].name);
            if (child && apply_policy(applying, child, level, &policy_table[i]) == OK)
                done[i] = progress = true;
            else if (child && !first_failure.code)
                first_failure = *applying->error;
        }
    }
    *applying->error = first_failure;
    return first_failure.code;
}

enum err apply_subscription_rates(struct applying *applying, const struct node *node,
                                  struct level level)
{
    struct error *error = applying->error;
    TRY(node_expect(node, NODE_MAP, error));
    node_each(child, node) {
        json_auto_t *rate = NULL;
        TRY(policy_from_node(policy_named("subscriptionDispatchRate"), child, &rate, error));
        if (same(rate, json_object_get(level.family->subscription_rates[level.scope], child->key)))
            continue;
        TRY_AT(child, error,
               family_set_subscription_rate(level.family, level.scope, child->key, rate, error));
        apply_note(applying, child, "%s the dispatch rate of subscription %s on %s",
                   rate ? "Set" : "Remove", child->key, subject_of(level));
    }
    return OK;
}
