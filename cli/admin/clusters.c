/* The verbs of clusters, and of their isolation policies. */
#include "cli/admin/call.h"

#define CLUSTER "clusters/{cluster}"
#define DOMAINS CLUSTER "/failureDomains"
#define ISOLATION CLUSTER "/namespaceIsolationPolicies"

static enum err list_clusters(struct call *call)
{
    const char *own = NULL;
    if (call_has(call, "current")) {
        TRY(call_ask(call, "GET brokers/configuration/runtime"));
        own = json_text_at(call->reply, "clusterName");
    }
    TRY(call_send(call, call->verb->request));
    for (size_t i = 0; i < json_array_size(call->reply); i++) {
        const json_t *name = json_array_get(call->reply, i);
        bool is_own = own && text_equal(own, json_string_value(name) ?: "");
        call_say(call, is_own ? "{}(*)" : "{}", name);
    }
    return OK;
}

/* Lists one level of what a cluster holds, and deletes each item after what that holds. */
static enum err empty_level(struct call *call, size_t depth)
{
    static const struct level {
        const char *list, *key, *delete;
        enum flag_kind kind;
        size_t inside[2];
    } levels[] = {
        {"GET tenants", "tenant", "DELETE tenants/{tenant}", FLAG_TEXT, {1}},
        {"GET namespaces/{tenant}",
         "namespace",
         "DELETE namespaces/{namespace}",
         FLAG_NAMESPACE,
         {2, 3}},
        {"GET persistent/{namespace}/partitioned",
         "topic",
         "DELETE {topic}/partitions?force=true",
         FLAG_TOPIC,
         {0}},
        {"GET persistent/{namespace}", "topic", "DELETE {topic}?force=true", FLAG_TOPIC, {0}},
    };
    const struct level *level = &levels[depth];
    TRY(call_ask(call, level->list));
    const json_t *names = call->reply;
    for (size_t i = 0; i < json_array_size(names); i++) {
        TRY(call_set(call, level->key, level->kind,
                     json_string_value(json_array_get(names, i)) ?: ""));
        for (size_t j = 0; j < LENGTH(level->inside) && level->inside[j]; j++)
            TRY(empty_level(call, level->inside[j]));
        TRY(call_ask(call, level->delete));
    }
    return OK;
}

static enum err delete_cluster(struct call *call)
{
    if (call_has(call, "all")) {
        /* A mistyped name must not cost every tenant. */
        TRY(call_ask(call, "GET " CLUSTER));
        TRY(empty_level(call, 0));
    }
    return call_run(call);
}

/* clang-format off */
#define BROKER_URLS \
    MAY("--broker-url", TEXT, ".brokerServiceUrl", "Its pulsar:// URL", .sample = "pulsar://localhost:6650"), \
    MAY("--broker-url-secure", TEXT, ".brokerServiceUrlTls", "Its pulsar+ssl:// URL")
#define DOMAIN NEED("--domain-name", TEXT, "domain", "my-domain", "The failure domain")
#define DOMAIN_BROKERS \
    FLAGS(DOMAIN, MAY("--broker-list", LIST, ".brokers", "Its brokers", .sample = "localhost:8080")), .body = "{}"

static const struct flag cluster_flags[] = {
    MAY("--cluster-config-file", FILE, ".", "A JSON file with the cluster's data, which other flags override"),
    MAY("--url", TEXT, ".serviceUrl", "Its http:// URL", .sample = "http://localhost:8080"),
    MAY("--url-secure", TEXT, ".serviceUrlTls", "Its https:// URL"),
    BROKER_URLS,
    MAY("--proxy-url", TEXT, ".proxyServiceUrl", "A proxy in front of it"),
    MAY("--proxy-protocol", TEXT, ".proxyProtocol", "How that routes", .choices = "SNI"),
    MAY("--listener-name", TEXT, ".listenerName", "The listener to ask it for"),
    MAY("--auth-plugin", TEXT, ".authenticationPlugin", "How brokers log in to it"),
    MAY("--auth-parameters", TEXT, ".authenticationParameters", "With what"),
    MAY("--tls-enable", ON, ".brokerClientTlsEnabled", "Reach it over TLS"),
    MAY("--tls-allow-insecure", ON, ".tlsAllowInsecureConnection", "Accept any certificate from it"),
    MAY("--tls-trust-certs-filepath", TEXT, ".brokerClientTrustCertsFilePath", "The authorities of its certificate"),
    MAY("--tls-certs-filepath", TEXT, ".brokerClientCertificateFilePath", "The certificate to show it"),
    MAY("--tls-key-filepath", TEXT, ".brokerClientKeyFilePath", "That certificate's key"),
    MAY("--tls-enable-keystore", ON, ".brokerClientTlsEnabledWithKeyStore", "Use Java key stores"),
    MAY("--tls-trust-store", TEXT, ".brokerClientTlsTrustStore", "The trust store"),
    MAY("--tls-trust-store-type", TEXT, ".brokerClientTlsTrustStoreType", "Its type"),
    MAY("--tls-trust-store-pwd", TEXT, ".brokerClientTlsTrustStorePassword", "Its password"),
    MAY("--tls-key-store", TEXT, ".brokerClientTlsKeyStore", "The key store"),
    MAY("--tls-key-store-type", TEXT, ".brokerClientTlsKeyStoreType", "Its type"),
    MAY("--tls-key-store-pwd", TEXT, ".brokerClientTlsKeyStorePassword", "Its password"),
    MAY("--tls-factory-plugin", TEXT, ".brokerClientSslFactoryPlugin", "A Java class that sets TLS up"),
    MAY("--tls-factory-plugin-params", TEXT, ".brokerClientSslFactoryPluginParams", "Its parameters"),
    {0},
};

const struct verb cluster_verbs[] = {
    VERB("list", "", "GET clusters", "List the clusters", .run = list_clusters,
         FLAGS(MAY("--current -c", ON, "current", "Mark the broker's own"))),
    VERB("get", "CLUSTER", "GET " CLUSTER, "Show a cluster's URLs"),
    VERB("create", "CLUSTER", "PUT " CLUSTER, "Register a cluster", .flags = cluster_flags, .body = "{}"),
    VERB("update", "CLUSTER", "POST " CLUSTER, "Replace a cluster's data", .flags = cluster_flags, .body = "{}"),
    VERB("delete", "CLUSTER", "DELETE " CLUSTER, "Forget a cluster", .run = delete_cluster,
         FLAGS(MAY("--all -a", ON, "all", "First delete every tenant, namespace and topic that the broker has"))),
    VERB("get-peer-clusters", "CLUSTER", "GET " CLUSTER "/peers", "Show its peers", .output = PRINT_JSON),
    VERB("update-peer-clusters", "CLUSTER", "POST " CLUSTER "/peers", "Replace its peers",
         FLAGS(NEED("--peer-clusters", LIST, ".", "east,west", "The clusters"))),
    VERB("get-cluster-migration", "CLUSTER", "GET " CLUSTER "/migrate", "Show whether it has moved, and where"),
    VERB("update-cluster-migration", "CLUSTER", "POST " CLUSTER "/migrate", "Say whether it has moved, and where", .body = "{}",
         FLAGS(MAY("--migrated", ON, "?migrated", "It has", .initial = "false"),
               MAY("--service-url", TEXT, ".serviceUrl", "The new cluster's http:// URL"),
               MAY("--service-url-secure", TEXT, ".serviceUrlTls", "Its https:// URL"), BROKER_URLS)),
    VERB("list-failure-domains", "CLUSTER", "GET " DOMAINS, "List its failure domains", .output = PRINT_MAP, .class = "FailureDomainImpl"),
    VERB("get-failure-domain", "CLUSTER", "GET " DOMAINS "/{domain}", "Show a failure domain", FLAGS(DOMAIN)),
    VERB("create-failure-domain", "CLUSTER", "POST " DOMAINS "/{domain}", "Create a failure domain", DOMAIN_BROKERS),
    VERB("update-failure-domain", "CLUSTER", "POST " DOMAINS "/{domain}", "Replace a failure domain's brokers", DOMAIN_BROKERS),
    VERB("delete-failure-domain", "CLUSTER", "DELETE " DOMAINS "/{domain}", "Delete a failure domain", FLAGS(DOMAIN)),
    {0},
};

const struct verb isolation_verbs[] = {
    VERB("list", "CLUSTER", "GET " ISOLATION, "List a cluster's policies", .output = PRINT_MAP, .class = "NamespaceIsolationDataImpl"),
    VERB("set", "CLUSTER POLICY", "POST " ISOLATION "/{policy}", "Create or replace a policy", .body = "{\"secondary\":[]}",
         FLAGS(NEED("--namespaces", LIST, ".namespaces", "public/.*", "Patterns for the namespaces"),
               NEED("--primary", LIST, ".primary", "localhost.*", "Patterns for their brokers"),
               MAY("--secondary", LIST, ".secondary", "Patterns for the brokers to fall back on"),
               NEED("--auto-failover-policy-type", TEXT, ".auto_failover_policy.policy_type", "min_available", "When to fall back",
                    .choices = "min_available"),
               NEED("--auto-failover-policy-params", PAIRS, ".auto_failover_policy.parameters", "min_limit=1,usage_threshold=80", "Its parameters"),
               MAY("--unload-scope", TEXT, ".unload_scope", "The namespaces to unload now", .choices = "all_matching none changed"))),
    VERB("get", "CLUSTER POLICY", "GET " ISOLATION "/{policy}", "Show a policy"),
    VERB("delete", "CLUSTER POLICY", "DELETE " ISOLATION "/{policy}", "Delete a policy"),
    VERB("brokers", "CLUSTER", "GET " ISOLATION "/brokers", "Show the policies of every broker"),
    VERB("broker", "CLUSTER", "GET " ISOLATION "/brokers/{broker}", "Show the policies of one broker",
         FLAGS(NEED("--broker", TEXT, "broker", "localhost:8080", "The broker"))),
    {0},
};
/* clang-format on */
