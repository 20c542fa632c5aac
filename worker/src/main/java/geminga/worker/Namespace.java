package geminga.worker;

import java.util.Set;
import org.apache.pulsar.client.admin.PulsarAdmin;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.client.admin.PulsarAdminException.ConflictException;
import org.apache.pulsar.common.policies.data.InactiveTopicPolicies;
import org.apache.pulsar.common.policies.data.Policies;
import org.apache.pulsar.common.policies.data.RetentionPolicies;
import org.apache.pulsar.common.policies.data.TenantInfo;
import org.apache.pulsar.functions.worker.WorkerConfig;
import org.apache.pulsar.functions.worker.WorkerUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The namespace whose topics hold the worker's records. */
final class Namespace {
    private static final Logger LOG = LoggerFactory.getLogger(Namespace.class);

    private Namespace() {}

    /** Waits for the broker, learns its cluster's name, and creates what is missing. */
    static void prepare(WorkerConfig config)
        throws Refusal, PulsarAdminException, InterruptedException {
        try (PulsarAdmin admin = WorkerUtils.getPulsarAdminClient(config.getPulsarWebServiceUrl(),
                 config.getBrokerClientAuthenticationPlugin(),
                 config.getBrokerClientAuthenticationParameters(),
                 config.getBrokerClientTrustCertsFilePath(), config.isTlsAllowInsecureConnection(),
                 config.isTlsEnableHostnameVerification(), config)) {
            config.setPulsarFunctionsCluster(awaitCluster(admin, config));
            create(admin, config.getPulsarFunctionsNamespace(),
                Set.of(config.getPulsarFunctionsCluster()));
        }
    }

    private static String awaitCluster(PulsarAdmin admin, WorkerConfig config)
        throws Refusal, PulsarAdminException, InterruptedException {
        for (int retries = 0;; retries++) {
            try {
                return admin.brokers().getRuntimeConfigurations().get("clusterName");
            } catch (PulsarAdminException e) {
                if (e.getStatusCode() == 401 || e.getStatusCode() == 403) {
                    throw new Refusal(
                        "The broker refuses the worker: %s. Its brokerClientAuthenticationPlugin and "
                            + "brokerClientAuthenticationParameters must log in as a super-user",
                        e.getMessage());
                }
                if (retries >= config.getInitialBrokerReconnectMaxRetries()) {
                    throw e;
                }
                if (retries == 0) {
                    LOG.warn("Waiting for the broker at {}", config.getPulsarWebServiceUrl(), e);
                }
                Thread.sleep(1000);
            }
        }
    }

    /** The records must outlast the broker's defaults for retention, expiry and idle topics. */
    private static void create(PulsarAdmin admin, String namespace, Set<String> clusters)
        throws PulsarAdminException {
        String tenant = namespace.split("/")[0];
        if (!admin.tenants().getTenants().contains(tenant)) {
            admin.tenants().createTenant(
                tenant, TenantInfo.builder().allowedClusters(clusters).build());
        }
        var policies = new Policies();
        policies.replication_clusters = clusters;
        policies.retention_policies = new RetentionPolicies(-1, -1);
        policies.inactive_topic_policies = new InactiveTopicPolicies();
        policies.message_ttl_in_seconds = 0;
        if (!admin.namespaces().getNamespaces(tenant).contains(namespace)) {
            try {
                admin.namespaces().createNamespace(namespace, policies);
            } catch (ConflictException e) {
                LOG.debug("Another worker has created {}", namespace);
            }
        }
        // A namespace that a script has made would otherwise forget every function.
        if (admin.namespaces().getRetention(namespace) == null) {
            admin.namespaces().setRetention(namespace, policies.retention_policies);
        }
    }
}
