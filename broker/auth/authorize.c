/* The rules: who may do what. */
#include "broker/auth/internal.h"

bool roles_include(const char *list, const char *role)
{
    for (size_t size; *(list += strspn(list, ", \t")); list += size) {
        size = strcspn(list, ",");
        const char *rest = text_after(list, role);
        if (rest && rest + strspn(rest, " \t") == list + size)
            return true;
    }
    return false;
}

static bool wildcard_matches(const char *pattern, const char *role)
{
    size_t fixed = strlen(pattern) - 1, size = strlen(role);
    return size >= fixed && ((pattern[fixed] == '*' && memcmp(pattern, role, fixed) == 0) ||
                             (*pattern == '*' && text_equal(pattern + 1, role + size - fixed)));
}

static bool actions_permit(const json_t *actions, enum permission permission)
{
    if (permission == FOR_CLIENT)
        return actions_permit(actions, FOR_PRODUCER) || actions_permit(actions, FOR_CONSUMER);
    return json_has_text(actions, action_names[permission - FOR_PRODUCER]);
}

static bool grants_permit(const struct access *access, const struct grants *grants,
                          const char *role, enum permission permission)
{
    if (!grants)
        return false;
    if (actions_permit(json_object_get(grants->roles, role), permission))
        return true;
    const char *pattern;
    const json_t *actions;
    if (access->settings->wildcards)
        json_object_foreach(grants->roles, pattern, actions)
            if (wildcard_matches(pattern, role) && actions_permit(actions, permission))
                return true;
    return false;
}

/* V5 clients reach a topic by either name, and read what is left of it from before a migration. */
static const struct grants *grants_on_namesake(const struct access *access,
                                               const struct grants *grants,
                                               const struct topic_name *topic)
{
    if (!topic->persistent || map_is_empty(&grants->topics))
        return NULL;
    const struct family *family =
        family_namesake(access->registry, SCALABLE_SCHEME, topic->base)
            ?: family_namesake(access->registry, PERSISTENT_SCHEME, topic->base);
    return family ? map_get(&grants->topics, family->name) : NULL;
}

/* Grants on the namespace, the topic and the partition add up. */
static bool is_granted(const struct access *access, const char *role, enum permission permission,
                       const struct resource *resource)
{
    const struct grants *grants = map_get(&access->grants, resource->namespace);
    const struct topic_name *topic = resource->topic;
    if (!grants)
        return false;
    if (permission == FOR_CONSUMER && resource->subscription) {
        const json_t *roles = json_object_get(grants->subscriptions, resource->subscription);
        if (json_array_size(roles) > 0 && !json_has_text(roles, role))
            return false;
    }
    return grants_permit(access, grants, role, permission) ||
           (topic &&
            (grants_permit(access, map_get(&grants->topics, topic->base), role, permission) ||
             grants_permit(access, map_get(&grants->topics, topic->full), role, permission) ||
             grants_permit(access, grants_on_namesake(access, grants, topic), role, permission)));
}

/* As in Pulsar, a refusal is 403 for a namespace itself and for policies, and otherwise 401. */
static enum err refuse(const char *role, enum permission permission,
                       const struct resource *resource, struct error *error)
{
    static const char *const deeds[] = {
        [FOR_CLIENT] = "use",
        [FOR_PRODUCER] = "produce to",
        [FOR_CONSUMER] = "consume from",
        [FOR_FUNCTIONS] = "manage the functions of",
        [FOR_SOURCES] = "manage the sources of",
        [FOR_SINKS] = "manage the sinks of",
        [FOR_PACKAGES] = "manage the packages of",
        [FOR_ADMIN] = "administer",
    };
    if (permission == FOR_SUPER_USER || !(resource->namespace || resource->tenant))
        return error_set(error, ERR_UNAUTHORIZED,
                         "This operation requires super-user access, which role '%s' lacks", role);
    bool for_code = permission >= FOR_FUNCTIONS && permission <= FOR_PACKAGES;
    bool forbidden = resource->policy || (resource->namespace && !resource->topic && !for_code);
    return error_set(error, forbidden ? ERR_FORBIDDEN : ERR_UNAUTHORIZED,
                     "Role '%s' is not authorized to %s %s%s%s", role, deeds[permission],
                     resource->topic       ? resource->topic->full
                     : resource->namespace ? resource->namespace
                                           : resource->tenant,
                     resource->subscription ? " on subscription " : "",
                     resource->subscription ? resource->subscription : "");
}

static const struct tenant *tenant_of(const struct access *access, const struct resource *resource)
{
    if (!resource->namespace)
        return map_get(&access->registry->tenants, resource->tenant);
    return map_get_bytes(&access->registry->tenants, resource->namespace,
                         strcspn(resource->namespace, "/"));
}

static enum err authorize_role(const struct access *access, const char *role,
                               enum permission permission, const struct resource *resource,
                               struct error *error)
{
    if (roles_include(access->settings->super_user_roles, role))
        return OK;
    if (permission == FOR_SUPER_USER || !(resource->namespace || resource->tenant))
        return refuse(role, permission, resource, error);

    const struct tenant *tenant = tenant_of(access, resource);
    if (!tenant)
        return error_set(error, ERR_NOT_FOUND, "Tenant does not exist");
    if (json_has_text(json_object_get(tenant->info, "adminRoles"), role))
        return OK;

    const struct namespace *namespace =
        resource->namespace ? map_get(&access->registry->namespaces, resource->namespace) : NULL;
    if (permission == FOR_ADMIN || !namespace || !is_granted(access, role, permission, resource))
        return refuse(role, permission, resource, error);
    if (permission == FOR_CONSUMER && resource->subscription &&
        namespace->resolved.subscription_auth_mode == SUBSCRIPTION_AUTH_PREFIX &&
        !text_after(resource->subscription, role))
        return error_set(error, ERR_UNAUTHORIZED,
                         "The subscription name needs to be prefixed by the role, like %s-xxxx",
                         role);
    return OK;
}

/* Any one of the listed roles is enough. The role that has logged in counts only as a super-user.
 */
static enum err authorize_listed(const struct access *access, const struct identity *identity,
                                 enum permission permission, const struct resource *resource,
                                 struct error *error)
{
    enum err err = roles_include(access->settings->super_user_roles, identity->role)
                       ? OK
                       : refuse(identity->role, permission, resource, error);
    for (size_t i = 0; err && i < json_array_size(identity->listed); i++)
        err = authorize_role(access, json_string_value(json_array_get(identity->listed, i)),
                             permission, resource, error);
    return err;
}

enum err authorize(const struct access *access, const struct identity *identity,
                   enum permission permission, struct resource resource, struct error *error)
{
    if (!access->settings->authentication || permission == FOR_ANYONE)
        return OK;
    if (!identity || !*identity->role)
        return error_set(error, ERR_UNAUTHENTICATED, "Authentication required");
    if (permission == FOR_UNSTATED)
        return error_set(error, ERR_FORBIDDEN, "Nobody is authorized to do this");
    if (permission == FOR_ANY_ROLE)
        return OK;

    /* To move or delete one of the broker's own subscriptions loses messages for everybody. */
    if (resource.subscription && subscription_name_is_reserved(resource.subscription))
        permission = max(permission, FOR_ADMIN);
    if (resource.topic)
        resource.namespace = resource.topic->namespace;
    if (*identity->confinement && (permission == FOR_SUPER_USER || !resource.namespace ||
                                   !text_equal(resource.namespace, identity->confinement)))
        return error_set(error, ERR_UNAUTHORIZED, "The token is good only within namespace %s",
                         identity->confinement);
    if (!access->settings->authorization && !resource.needs_super_user)
        return OK;
    if (*identity->proxy_role)
        TRY(authorize_role(access, identity->proxy_role, permission, &resource, error));
    if (identity->listed)
        return authorize_listed(access, identity, permission, &resource, error);
    return authorize_role(access, identity->role, permission, &resource, error);
}
