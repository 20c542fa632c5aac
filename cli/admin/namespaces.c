/* The verbs of namespaces and tenants, besides those that follow from the policy table. */
#include "cli/admin/call.h"

#define NAMESPACE "namespaces/{namespace}"
#define GET_AGE "GET " NAMESPACE "/offloadThresholdInSeconds"
#define SET_AGE "PUT " NAMESPACE "/offloadThresholdInSeconds"

static enum err clear_backlog(struct call *call)
{
    char answer[16] = "y";
    if (!call_has(call, "force")) {
        fputs("Are you sure you want to clear the backlog? (Y or N) ", stdout);
        fflush(stdout);
        if (!fgets(answer, sizeof(answer), stdin))
            return error_set(call->error, ERR_INVALID, "Nobody answered. Use --force");
    }
    bool confirmed = text_choice(text_trim(answer), (const char *const[]){"y", "yes", NULL}) >= 0;
    return confirmed ? call_run(call) : OK;
}

static enum err get_offload_threshold(struct call *call)
{
    TRY(call_run(call));
    TRY(call_ask(call, GET_AGE));
    call_say(call, "offloadThresholdInSeconds: {}", call->reply);
    return OK;
}

static enum err set_offload_threshold(struct call *call)
{
    TRY(call_run(call));
    call->body = json_object_get(call->values, "seconds");
    return call_send(call, SET_AGE);
}

static enum err remove_snapshot_interval(struct call *call)
{
    enum err err = call_run(call);
    return err && call->rest.status == 405
               ? call_ask(call, "POST " NAMESPACE "/deduplicationSnapshotInterval")
               : err;
}

static enum err create_namespace(struct call *call)
{
    if (json_int_at(json_object_get(call->body, "bundles"), "numBundles") == 0)
        json_object_del(call->body, "bundles");
    return call_run(call);
}

static enum err create_tenant(struct call *call)
{
    if (json_array_size(json_object_get(call->body, "allowedClusters")) == 0) {
        TRY(call_ask(call, "GET clusters"));
        json_object_set(call->body, "allowedClusters", call->reply);
    }
    return call_run(call);
}

static enum err update_tenant(struct call *call)
{
    TRY(call_ask(call, "GET tenants/{tenant}"));
    json_object_update_missing(call->body, call->reply);
    return call_run(call);
}

/* clang-format off */
#define ONLY_BUNDLE MAY("--bundle -b", TEXT, "bundle", "Only this bundle, as in " WHOLE_RING)
#define KEY NEED("--key -k", TEXT, "key", "team", "The key")

const struct verb namespace_verbs[] = {
    VERB("list", "TENANT", "GET namespaces/{tenant}", "List a tenant's namespaces"),
    VERB("create", "NAMESPACE", "PUT " NAMESPACE, "Create a namespace", .body = "{}", .run = create_namespace,
         FLAGS(MAY("--clusters -c", LIST, ".replication_clusters", "Its clusters"),
               MAY("--bundles -b", INT, ".bundles.numBundles", "How many bundles"))),
    VERB("policies", "NAMESPACE", "GET " NAMESPACE, "Show all its policies"),
    VERB("delete", "NAMESPACE", "DELETE " NAMESPACE, "Delete a namespace", FLAGS(FORCE("Delete its topics too"))),
    VERB("topics destinations", "NAMESPACE", "GET " NAMESPACE "/topics", "List its topics",
         FLAGS(MAY("--mode -m", TEXT, "?mode", "Which", .choices = "PERSISTENT NON_PERSISTENT ALL"), SYSTEM_TOPICS)),
    VERB("clear-backlog", "NAMESPACE", "POST " NAMESPACE "[/{bundle}]/clearBacklog[/{sub}]",
         "Acknowledge every message of its topics", .run = clear_backlog,
         FLAGS(MAY("--sub -s", TEXT, "sub", "Only for this subscription"), ONLY_BUNDLE,
               MAY("--force -force -f", ON, "force", "Do not ask first", .sample = ""))),
    VERB("unsubscribe", "NAMESPACE", "POST " NAMESPACE "[/{bundle}]/unsubscribe/{sub}", "Delete a subscription from all its topics",
         FLAGS(NEED("--sub -s", TEXT, "sub", "my-sub", "The subscription"), ONLY_BUNDLE)),

    VERB("bundles", "NAMESPACE", "GET " NAMESPACE "/bundles", "Show its bundles"),
    VERB("unload", "NAMESPACE", "PUT " NAMESPACE "[/{bundle}]/unload", "Close its topics, so that their clients reconnect",
         FLAGS(ONLY_BUNDLE, MAY("--destinationBroker -d", TEXT, "?destinationBroker", "The broker to take the bundle", .with = "--bundle"))),
    VERB("split-bundle", "NAMESPACE", "PUT " NAMESPACE "/{bundle}/split", "Split a bundle",
         FLAGS(EITHER("--bundle-type -bt", TEXT, "bundle", "LARGEST", "The busiest bundle", .choices = "LARGEST HOT"),
               EITHER("--bundle -b", TEXT, "bundle", NULL, "This bundle, as in " WHOLE_RING),
               MAY("--unload -u", ON, "?unload", "Unload the parts"),
               MAY("--split-algorithm-name -san", TEXT, "?splitAlgorithmName", "How, as in range_equally_divide"),
               MAY("--split-boundaries -sb", LIST, ".", "Where, for specified_positions_divide"))),
    VERB("get-topic-positions", "NAMESPACE", "GET " NAMESPACE "/{bundle}/topicHashPositions", "Show the hashes of a bundle's topics",
         FLAGS(NEED("--bundle -b", TEXT, "bundle", "0x00000000_0x40000000", "The bundle"),
               MAY("--topic-list -tl", LIST, "?topics", "Only these topics"))),

    VERB("permissions", "NAMESPACE", "GET " NAMESPACE "/permissions", "Show what each role may do", .output = PRINT_MAP),
    VERB("grant-permission", "NAMESPACE", "POST " NAMESPACE "/permissions/{role}", "Set what a role may do", FLAGS(ROLE, ACTIONS)),
    VERB("revoke-permission", "NAMESPACE", "DELETE " NAMESPACE "/permissions/{role}", "Take a role's permissions away", FLAGS(ROLE)),
    VERB("subscription-permission", "NAMESPACE", "GET " NAMESPACE "/permissions/subscription",
         "Show who may use each subscription", .output = PRINT_MAP),
    VERB("grant-subscription-permission", "NAMESPACE", "POST " NAMESPACE "/permissions/subscription/{sub}", "Set who may use a subscription",
         FLAGS(SUBSCRIPTION, NEED("--roles -rs", LIST, ".", "billing", "The roles"))),
    VERB("revoke-subscription-permission", "NAMESPACE", "DELETE " NAMESPACE "/permissions/{sub}/{role}",
         "Take a subscription away from a role", FLAGS(SUBSCRIPTION, ROLE)),

    VERB("get-properties", "NAMESPACE", "GET " NAMESPACE "/properties", "Show its properties"),
    VERB("set-properties", "NAMESPACE", "PUT " NAMESPACE "/properties", "Set properties",
         FLAGS(NEED("--properties -p", PAIR, ".", "team=billing", "A property"))),
    VERB("clear-properties", "NAMESPACE", "DELETE " NAMESPACE "/properties", "Remove all its properties"),
    VERB("get-property", "NAMESPACE", "GET " NAMESPACE "/property/{key}", "Show one property", FLAGS(KEY)),
    VERB("set-property", "NAMESPACE", "PUT " NAMESPACE "/property/{key}/{value}", "Set one property",
         FLAGS(KEY, NEED("--value -v", TEXT, "value", "billing", "The value"))),
    VERB("remove-property", "NAMESPACE", "DELETE " NAMESPACE "/property/{key}", "Remove one property, and show what it was",
         FLAGS(KEY), .says = "{}"),

    VERB("get-anti-affinity-namespaces", "", "GET namespaces/{cluster}/antiAffinity/{group}", "List the namespaces of an anti-affinity group",
         FLAGS(NEED("--cluster -c", TEXT, "cluster", "standalone", "The cluster"),
               NEED("--group -g", TEXT, "group", "my-group", "The group"),
               MAY("--tenant -p", TEXT, "?tenant", "A tenant that the caller administers", .sample = "public"))),
    VERB("update-migration-state", "NAMESPACE", "POST " NAMESPACE "/migration", "Say whether it has moved to another cluster",
         FLAGS(MAY("--migrated", ON, ".", "It has", .initial = "false"))),

    /* Pulsar spreads these over two policies, or removes the policy by posting nothing. */
    VERB("get-offload-threshold", "NAMESPACE", "GET " NAMESPACE "/offloadThreshold and " GET_AGE, "Get: the size and age at which a topic is offloaded",
         .says = "offloadThresholdInBytes: {}", .run = get_offload_threshold),
    VERB("set-offload-threshold", "NAMESPACE", "PUT " NAMESPACE "/offloadThreshold and " SET_AGE, "Set: the size and age at which a topic is offloaded",
         .run = set_offload_threshold,
         FLAGS(NEED("--size -s", BYTES, ".", "10G", "The size, or -1 for none"),
               MAY("--time -t", SECONDS, "seconds", "The age, or -1 for none", .initial = "-1"))),
    VERB("remove-deduplication-snapshot-interval", "NAMESPACE", "DELETE " NAMESPACE "/deduplicationSnapshotInterval",
         "Remove: seconds between snapshots of deduplication's state", .run = remove_snapshot_interval),
    {0},
};

static const struct flag tenant_flags[] = {
    MAY("--admin-roles -r", LIST, ".adminRoles", "The roles that administer it", .sample = "alice,bob"),
    MAY("--allowed-clusters -c", LIST, ".allowedClusters", "Its clusters"),
    {0},
};

const struct verb tenant_verbs[] = {
    VERB("list", "", "GET tenants", "List the tenants"),
    VERB("get", "TENANT", "GET tenants/{tenant}", "Show a tenant's roles and clusters"),
    VERB("create", "TENANT", "PUT tenants/{tenant}", "Create a tenant, by default on every cluster",
         .flags = tenant_flags, .body = "{\"adminRoles\":[]}", .run = create_tenant),
    VERB("update", "TENANT", "POST tenants/{tenant}", "Change a tenant's roles or clusters",
         .flags = tenant_flags, .body = "{}", .run = update_tenant),
    VERB("delete", "TENANT", "DELETE tenants/{tenant}", "Delete a tenant", FLAGS(FORCE("Delete its namespaces too"))),
    {0},
};
/* clang-format on */
