/* Namespace isolation policies. They are validated and stored, but one node serves everything. */
#include "admin/pulsar/routes.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define ISOLATION_PATH CLUSTER_PATH "/namespaceIsolationPolicies"
#define MOST_MATCH_STEPS 10000

/* clang-format off */
static const struct shape isolation_shape = {OBJECT_OF(
    {FIELD("namespaces", TEXTS), .initial = "[]"},
    {FIELD("primary", TEXTS), .initial = "[]"},
    {FIELD("secondary", TEXTS), .initial = "[]"},
    {.key = "auto_failover_policy", OBJECT_OF(
        {FIELD("policy_type", CHOICE), .choices = (const char *const[]){"min_available", NULL}},
        {FIELD("parameters", TEXT_MAP)})},
    {FIELD("unload_scope", CHOICE),
     .choices = (const char *const[]){"all_matching", "none", "changed", NULL}})};
/* clang-format on */

/* Returns NULL for a malformed pattern. */
static pcre2_code *compile(const char *pattern)
{
    int code;
    PCRE2_SIZE offset;
    return pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                         PCRE2_ANCHORED | PCRE2_ENDANCHORED, &code, &offset, NULL);
}

static enum err check_patterns(const json_t *policy, const char *key, bool required,
                               struct error *error)
{
    const json_t *patterns = json_object_get(policy, key);
    if (required && json_array_size(patterns) == 0)
        return error_set(error, ERR_BAD_REQUEST, "%s needs at least one pattern", key);
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        pcre2_code *code = compile(json_text_in(patterns, i));
        if (!code)
            return error_set(error, ERR_BAD_REQUEST, "%s has the malformed pattern '%s'", key,
                             json_text_in(patterns, i));
        pcre2_code_free(code);
    }
    return OK;
}

static enum err check_policy(const json_t *policy, struct error *error)
{
    static const char *const keys[] = {"min_limit", "usage_threshold"};
    TRY(record_fits("An isolation policy", policy, error));
    TRY(check_patterns(policy, "namespaces", true, error));
    TRY(check_patterns(policy, "primary", true, error));
    TRY(check_patterns(policy, "secondary", false, error));
    const json_t *failover = json_object_get(policy, "auto_failover_policy");
    if (!json_object_get(failover, "policy_type"))
        return error_set(error, ERR_BAD_REQUEST, "auto_failover_policy needs a policy_type");
    for (size_t i = 0; i < LENGTH(keys); i++) {
        const char *text = json_text_at(json_object_get(failover, "parameters"), keys[i]);
        int64_t number;
        if (!text || !text_to_int(text, &number))
            return error_set(error, ERR_BAD_REQUEST,
                             "auto_failover_policy needs a whole number as its parameter %s",
                             keys[i]);
    }
    return OK;
}

static enum err set_policy(struct request *request)
{
    json_auto_t *policy = NULL;
    TRY(shape_read(&isolation_shape, request->body, "The isolation policy", &policy,
                   request->error));
    if (check_policy(policy, request->error) != OK)
        return error_prefix(request->error, "Invalid format of input policy data. policy: %s",
                            request_path(request, "name"));
    return catalog_put(catalog_of(request), document_name(request), json_incref(policy),
                       request->error);
}

static enum err delete_policy(struct request *request)
{
    catalog_remove(catalog_of(request), document_name(request));
    return OK;
}

/* A pattern may stand for a broker's whole id, or for its host. */
static bool names_broker(const json_t *patterns, const char *broker)
{
    const char *port = strrchr(broker, ':');
    size_t sizes[] = {strlen(broker), port ? (size_t)(port - broker) : strlen(broker)};
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    pcre2_set_match_limit(limits, MOST_MATCH_STEPS);
    bool found = false;
    for (size_t i = 0; i < json_array_size(patterns) && !found; i++) {
        pcre2_code *code = compile(json_text_in(patterns, i));
        for (size_t form = 0; form < LENGTH(sizes); form++)
            found |= pcre2_match(code, (PCRE2_SPTR)broker, sizes[form], 0, 0, data, limits) >= 0;
        pcre2_code_free(code);
    }
    pcre2_match_context_free(limits);
    pcre2_match_data_free(data);
    return found;
}

static json_t *describe_broker(struct request *request, const char *broker)
{
    json_t *description = json_pack("{so sb s[]}", "brokerName", json_of_text(broker), "primary",
                                    false, "namespaceRegex");
    json_auto_t *policies =
        catalog_list(&request->registry->isolation_policies, request->cluster->name);
    const char *name;
    json_t *policy;
    json_object_foreach(policies, name, policy) {
        bool primary = names_broker(json_object_get(policy, "primary"), broker);
        if (!primary && !names_broker(json_object_get(policy, "secondary"), broker))
            continue;
        json_put(description, "policyName", json_string(name));
        json_put(description, "primary", json_boolean(primary));
        json_array_extend(json_object_get(description, "namespaceRegex"),
                          json_object_get(policy, "namespaces"));
    }
    return description;
}

/* Describes the broker that the path names or, as a list, the only one that is active. */
static enum err get_brokers(struct request *request)
{
    const char *named = request_path(request, "broker");
    json_t *description = describe_broker(request, named ?: request->broker->listeners.broker_id);
    return reply_json(request, named ? description : json_pack("[o]", description));
}

/* clang-format off */
const struct route isolation_routes[] = {
    {"GET", ISOLATION_PATH, OF_CLUSTER, FOR_SUPER_USER, list_documents,
     IN_CATALOG(isolation_policies), .summary = "A cluster's isolation policies"},
    {"GET", ISOLATION_PATH "/{name}", OF_CLUSTER, FOR_SUPER_USER, get_document,
     IN_CATALOG(isolation_policies), .summary = "One isolation policy"},
    {"POST", ISOLATION_PATH "/{name}", OF_CLUSTER, FOR_SUPER_USER, set_policy,
     IN_CATALOG(isolation_policies), .summary = "Store an isolation policy",
     .body = "{\"namespaces\":[\"public/.*\"],\"primary\":[\"localhost\"],\"secondary\":[],"
             "\"auto_failover_policy\":{\"policy_type\":\"min_available\","
             "\"parameters\":{\"min_limit\":\"1\",\"usage_threshold\":\"80\"}}}"},
    {"DELETE", ISOLATION_PATH "/{name}", OF_CLUSTER, FOR_SUPER_USER, delete_policy,
     IN_CATALOG(isolation_policies), .summary = "Delete an isolation policy"},
    {"GET", ISOLATION_PATH "/brokers", OF_CLUSTER, FOR_SUPER_USER, get_brokers,
     .summary = "The isolation policies that name each active broker"},
    {"GET", ISOLATION_PATH "/brokers/{broker}", OF_CLUSTER, FOR_SUPER_USER, get_brokers,
     .summary = "The isolation policies that name one broker"},
    {0},
};
/* clang-format on */
