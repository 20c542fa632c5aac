package geminga.worker;

import java.security.cert.CertificateException;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.pulsar.client.admin.PulsarAdmin;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.client.admin.PulsarAdminException.ConflictException;
import org.apache.pulsar.client.admin.PulsarAdminException.NotFoundException;
import org.apache.pulsar.common.policies.data.InactiveTopicPolicies;
import org.apache.pulsar.common.policies.data.Policies;
import org.apache.pulsar.common.policies.data.RetentionPolicies;
import org.apache.pulsar.common.policies.data.TenantInfo;
import org.apache.pulsar.functions.worker.WorkerConfig;
import org.apache.pulsar.functions.worker.WorkerUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The namespace whose topics hold the worker's records. Its notes are properties of the metadata
 * topic, and so go when the records do.
 */
final class Namespace {
    private static final Logger LOG = LoggerFactory.getLogger(Namespace.class);
    /** This note is new at each start and change, so no other state of the broker has it. */
    private static final String MARK = "mark";
    /** The broker may need a moment to see that a killed worker's connection has ended. */
    private static final int TWIN_PATIENCE_MS = 2000;

    private final WorkerConfig config;
    private final PulsarAdmin admin;
    private final String topic;
    private final Map<String, String> notesAtStart;
    /** What the mark may be. A write that seems to fail may still have been stored. */
    private final Set<String> marks = new HashSet<>();

    /** Waits for the broker, learns its cluster's name, and creates what is missing. */
    Namespace(WorkerConfig config) throws Refusal, PulsarAdminException, InterruptedException {
        this.config = config;
        topic = config.getFunctionMetadataTopic();
        String name = config.getPulsarFunctionsNamespace();
        admin = WorkerUtils.getPulsarAdminClient(config.getPulsarWebServiceUrl(),
            config.getBrokerClientAuthenticationPlugin(),
            config.getBrokerClientAuthenticationParameters(),
            config.getBrokerClientTrustCertsFilePath(), config.isTlsAllowInsecureConnection(),
            config.isTlsEnableHostnameVerification(), config);
        config.setPulsarFunctionsCluster(awaitCluster(admin, config));
        create(admin, name, Set.of(config.getPulsarFunctionsCluster()));
        if (Boolean.TRUE.equals(admin.namespaces().getEncryptionRequiredStatus(name))) {
            throw new Refusal("It cannot encrypt its records in %s. Set encryptionRequireOnProducer"
                    + "=false, and require encryption in other namespaces with "
                    + "`namespaces set-encryption-required`",
                name);
        }
        refuseTwin();
        if (!admin.topics().getList(name).contains(topic)) {
            admin.topics().createNonPartitionedTopic(topic);
        }
        notesAtStart = notes();
        marks.add(notesAtStart.get(keyOf(MARK)));
        renewMark();
    }

    /** Returns "" if there was none. */
    String noteAtStart(String subject) {
        return notesAtStart.getOrDefault(keyOf(subject), "");
    }

    /** Null removes it. The worker must start even on a full disk, so a failure is only false. */
    boolean note(String subject, String text) {
        try {
            if (text == null) {
                admin.topics().removeProperties(topic, keyOf(subject));
            } else {
                admin.topics().updateProperties(topic, Map.of(keyOf(subject), text));
            }
            return true;
        } catch (PulsarAdminException e) {
            LOG.warn("Cannot change the property {} of {}", keyOf(subject), topic, e);
            return false;
        }
    }

    private Map<String, String> notes() throws PulsarAdminException {
        return Objects.requireNonNullElse(admin.topics().getProperties(topic), Map.of());
    }

    private String keyOf(String subject) {
        return "worker." + config.getWorkerId() + "." + subject;
    }

    /** Tells the records as they are now from those that a reset or a backup may bring back. */
    synchronized void renewMark() {
        if (isLost()) {
            return;
        }
        String mark = UUID.randomUUID().toString();
        if (note(MARK, mark)) {
            marks.clear();
        }
        marks.add(mark);
    }

    /** Whether the broker answers, and no longer has the records that this worker goes by. */
    synchronized boolean isLost() {
        try {
            return !marks.contains(notes().get(keyOf(MARK)));
        } catch (PulsarAdminException e) {
            return e.getStatusCode() == 404;
        }
    }

    /** Two workers of one id would both run every instance. */
    private void refuseTwin() throws Refusal, PulsarAdminException, InterruptedException {
        for (int waited = 0; twin() != null; waited += 100) {
            if (waited >= TWIN_PATIENCE_MS) {
                throw new Refusal("A worker with the id %s already runs, and is connected from %s. "
                        + "Stop it, or give this one another id in PF_workerId. To start a broker "
                        + "without a worker of its own, use `pulsar standalone -nfw`",
                    config.getWorkerId(), twin());
            }
            Thread.sleep(100);
        }
    }

    private String twin() throws PulsarAdminException {
        try {
            var stats = admin.topics().getStats(config.getClusterCoordinationTopic());
            return stats.getSubscriptions()
                .values()
                .stream()
                .flatMap(subscription -> subscription.getConsumers().stream())
                .filter(member -> member.getConsumerName().startsWith(config.getWorkerId() + ":"))
                .map(member -> String.valueOf(member.getAddress()))
                .findAny()
                .orElse(null);
        } catch (NotFoundException none) {
            return null;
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
                if (ExceptionUtils.indexOfType(e, CertificateException.class) >= 0) {
                    throw new Refusal("It does not trust the broker's certificate. Name its "
                            + "authority, or itself if it is self-signed, in "
                            + "brokerClientTrustCertsFilePath. It must be for the host of %s: %s",
                        config.getPulsarWebServiceUrl(),
                        ExceptionUtils.getRootCause(e).getMessage());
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
