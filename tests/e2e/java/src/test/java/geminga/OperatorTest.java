package geminga;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.client.api.CompressionType;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.MessageIdAdv;
import org.apache.pulsar.client.api.PulsarClientException;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionType;
import org.apache.pulsar.common.policies.data.*;
import org.junit.jupiter.api.Test;

/** Takes the admin client through each group of routes, since it is strict about their JSON. */
class OperatorTest extends BrokerTest {
    private static final String NAMESPACE = "public/default";
    private static final String CLUSTER = "standalone";
    private static final String FIRST_BUNDLE = "0x00000000_0x40000000";

    private static List<String> texts(List<Message<byte[]>> messages) {
        return messages.stream().map(message -> new String(message.getData(), UTF_8)).toList();
    }

    private long backlog() throws Exception {
        return admin.topics().getStats(TOPIC).getSubscriptions().get("s").getMsgBacklog();
    }

    @Test
    void theBrokerDescribesItself() throws Exception {
        publish(3, 1);
        var brokers = admin.brokers();
        String id = brokers.getLeaderBroker().getBrokerId();
        assertEquals(List.of(id), brokers.getActiveBrokers(CLUSTER));
        assertTrue(brokers.getOwnedNamespaces(CLUSTER, id).get(NAMESPACE + "/" + FIRST_BUNDLE).is_active);
        assertNotNull(brokers.getInternalConfigurationData().getMetadataStoreUrl());
        brokers.backlogQuotaCheck();

        var json = new ObjectMapper();
        String bundle = admin.lookups().getBundleRange(TOPIC);
        assertEquals(3, json.readTree(admin.brokerStats().getTopics()).get(NAMESPACE).get(bundle)
                .get("persistent").get(TOPIC).get("msgInCounter").asInt());
        assertEquals(NAMESPACE, json.readTree(admin.brokerStats().getMetrics()).at("/0/dimensions/namespace").asText());
        assertEquals(1, admin.brokerStats().getLoadReport().getNumTopics());
        var refusal = assertThrows(PulsarAdminException.class, () -> admin.functions().getFunctions("public", "default"));
        assertEquals(409, refusal.getStatusCode());
    }

    @Test
    void dynamicConfigurationReachesClientsAndOutlastsAKill() throws Exception {
        var brokers = admin.brokers();
        assertTrue(brokers.getDynamicConfigurationNames().contains("brokerShutdownTimeoutMs"));
        brokers.updateDynamicConfiguration("allowAutoTopicCreation", "false");
        killAndRestart();

        assertEquals(Map.of("allowAutoTopicCreation", "false"), brokers.getAllDynamicConfigurations());
        assertEquals("false", brokers.getRuntimeConfigurations().get("allowAutoTopicCreation"));
        assertThrows(PulsarClientException.TopicDoesNotExistException.class, () -> publish(1, 1));
        brokers.deleteDynamicConfiguration("allowAutoTopicCreation");
        assertEquals(1, publish(1, 1).size());
    }

    @Test
    void clustersResourcesAndBookiesReadBackAfterAKill() throws Exception {
        var clusters = admin.clusters();
        var domain = FailureDomain.builder().brokers(Set.of("a:8080")).build();
        var isolation = NamespaceIsolationData.builder().namespaces(List.of("public/.*"))
                .primary(List.of("127.*")).secondary(List.of())
                .autoFailoverPolicy(AutoFailoverPolicyData.builder().policyType(AutoFailoverPolicyType.min_available)
                        .parameters(Map.of("min_limit", "1", "usage_threshold", "80")).build()).build();
        var group = new ResourceGroup();
        group.setPublishRateInMsgs(5);
        var quota = new ResourceQuota();
        quota.setMemory(7);
        var rack = BookieInfo.builder().rack("/r1").hostname("b1").build();
        clusters.createCluster("west", ClusterData.builder().serviceUrl("http://127.0.0.1:1").build());
        clusters.updatePeerClusterNames(CLUSTER, new LinkedHashSet<>(List.of("west")));
        clusters.createFailureDomain(CLUSTER, "d", domain);
        clusters.createNamespaceIsolationPolicy(CLUSTER, "p", isolation);
        admin.resourcegroups().createResourceGroup("g", group);
        admin.namespaces().setNamespaceResourceGroup(NAMESPACE, "g");
        admin.resourceQuotas().setNamespaceBundleResourceQuota(NAMESPACE, FIRST_BUNDLE, quota);
        admin.bookies().updateBookieRackInfo("b1:3181", "default", rack);
        killAndRestart();

        assertEquals(Set.of("west"), clusters.getPeerClusterNames(CLUSTER));
        assertEquals(Map.of("d", domain), clusters.getFailureDomains(CLUSTER));
        assertThrows(PulsarAdminException.ConflictException.class,
                () -> clusters.createFailureDomain(CLUSTER, "e", domain));
        assertEquals(isolation.getAutoFailoverPolicy(),
                clusters.getNamespaceIsolationPolicies(CLUSTER).get("p").getAutoFailoverPolicy());
        assertTrue(clusters.getBrokersWithNamespaceIsolationPolicy(CLUSTER).get(0).isPrimary());
        assertEquals(5, admin.resourcegroups().getResourceGroup("g").getPublishRateInMsgs());
        assertEquals("g", admin.namespaces().getNamespaceResourceGroup(NAMESPACE));
        assertThrows(PulsarAdminException.PreconditionFailedException.class,
                () -> admin.resourcegroups().deleteResourceGroup("g"));
        assertEquals(quota, admin.resourceQuotas().getNamespaceBundleResourceQuota(NAMESPACE, FIRST_BUNDLE));
        assertEquals(80, admin.resourceQuotas().getDefaultResourceQuota().getMemory());
        assertEquals(rack, admin.bookies().getBookiesRackInfo().get("default").get("b1:3181"));

        clusters.deleteFailureDomain(CLUSTER, "d");
        clusters.deleteNamespaceIsolationPolicy(CLUSTER, "p");
        admin.bookies().deleteBookieRackInfo("b1:3181");
        assertEquals(Map.of(), clusters.getFailureDomains(CLUSTER));
        assertEquals(List.of(), admin.bookies().getBookies().getBookies());
    }

    @Test
    void aNamespacesPoliciesCanBeCopiedToANewOne() throws Exception {
        var namespaces = admin.namespaces();
        var inactive = new InactiveTopicPolicies(InactiveTopicDeleteMode.delete_when_subscriptions_caught_up, 600, true);
        var offload = OffloadPoliciesImpl.create("aws-s3", "eu", "ledgers", null, null, null, null, null,
                1024, 1024, 100L, 60L, 5L, OffloadedReadPriority.BOOKKEEPER_FIRST);
        var affinity = BookieAffinityGroupData.builder().bookkeeperAffinityGroupPrimary("fast").build();
        namespaces.setPersistence(NAMESPACE, new PersistencePolicies(3, 3, 2, 0));
        namespaces.setInactiveTopicPolicies(NAMESPACE, inactive);
        namespaces.setOffloadPolicies(NAMESPACE, offload);
        namespaces.setOffloadThreshold(NAMESPACE, 100);
        namespaces.setPublishRate(NAMESPACE, new PublishRate(10, 1000));
        namespaces.setSubscribeRate(NAMESPACE, new SubscribeRate(10, 30));
        namespaces.setCompactionThreshold(NAMESPACE, 1L << 40);
        namespaces.setSubscriptionTypesEnabled(NAMESPACE, Set.of(SubscriptionType.Shared));
        namespaces.setSubscriptionAuthMode(NAMESPACE, SubscriptionAuthMode.Prefix);
        namespaces.setSchemaCompatibilityStrategy(NAMESPACE, SchemaCompatibilityStrategy.FORWARD);
        namespaces.setEncryptionRequiredStatus(NAMESPACE, true);
        namespaces.setDispatcherPauseOnAckStatePersistent(NAMESPACE);
        namespaces.setNamespaceAllowedClusters(NAMESPACE, Set.of(CLUSTER));
        namespaces.setProperty(NAMESPACE, "description", "Orders");
        namespaces.setNamespaceAntiAffinityGroup(NAMESPACE, "billing");
        namespaces.setBookieAffinityGroup(NAMESPACE, affinity);
        namespaces.splitNamespaceBundle(NAMESPACE, FIRST_BUNDLE, false, null);

        Policies policies = namespaces.getPolicies(NAMESPACE);
        namespaces.createNamespace("public/copy", policies);
        assertEquals(policies, namespaces.getPolicies("public/copy"));
        assertEquals(5, namespaces.getBundles("public/copy").getNumBundles());
        assertEquals(inactive, namespaces.getInactiveTopicPolicies("public/copy"));
        assertEquals(offload, namespaces.getOffloadPolicies("public/copy"));
        assertEquals(new PublishRate(10, 1000), namespaces.getPublishRate("public/copy"));
        assertEquals(Set.of(SubscriptionType.Shared), namespaces.getSubscriptionTypesEnabled("public/copy"));
        assertEquals(List.of(CLUSTER), namespaces.getNamespaceReplicationClusters("public/copy"));
        assertEquals("Orders", namespaces.removeProperty("public/copy", "description"));
        assertEquals("billing", namespaces.getNamespaceAntiAffinityGroup(NAMESPACE));
        assertEquals(List.of(NAMESPACE), namespaces.getAntiAffinityNamespaces("public", CLUSTER, "billing"));
        assertEquals(affinity, namespaces.getBookieAffinityGroup(NAMESPACE));

        admin.topics().createNonPartitionedTopic(TOPIC);
        assertNull(admin.topicPolicies().getPersistence(TOPIC));
        assertEquals(3, admin.topicPolicies().getPersistence(TOPIC, true).getBookkeeperEnsemble());
        assertEquals(SchemaCompatibilityStrategy.FORWARD, admin.topicPolicies().getSchemaCompatibilityStrategy(TOPIC, true));
        assertEquals(Set.of(CLUSTER), admin.topics().getReplicationClusters(TOPIC, true));
    }

    @Test
    void clientsLoseNothingWhenTheirBundleIsSplitAndUnloaded() throws Exception {
        try (var consumer = consumer().subscribe();
                var producer = client.newProducer(Schema.STRING).topic(TOPIC).create()) {
            String bundle = admin.lookups().getBundleRange(TOPIC);
            assertEquals(Set.of(TOPIC), admin.namespaces().getTopicHashPositions(NAMESPACE, bundle, List.of(TOPIC))
                    .getTopicHashPositions().keySet());
            admin.namespaces().splitNamespaceBundle(NAMESPACE, bundle, true, "range_equally_divide");
            producer.send("0");
            admin.namespaces().unloadNamespaceBundle(NAMESPACE, admin.lookups().getBundleRange(TOPIC));
            producer.send("1");
            while (!receive(consumer, 1).get(0).getValue().equals("1")) {
                assertEquals(2, backlog());
            }
            assertEquals(2, backlog());
            admin.namespaces().clearNamespaceBacklog(NAMESPACE);
            assertEquals(0, backlog());
        }
        admin.namespaces().unsubscribeNamespace(NAMESPACE, "s");
        assertEquals(List.of(), admin.topics().getSubscriptions(TOPIC));
    }

    @Test
    void messagesAreReadFromTheDiskWithTheirMetadata() throws Exception {
        var topics = admin.topics();
        consumer().subscribe().close();
        MessageIdAdv id;
        try (var producer = client.newProducer(Schema.STRING).topic(TOPIC).enableBatching(false)
                .compressionType(CompressionType.ZSTD).create()) {
            id = (MessageIdAdv) producer.newMessage().key("k").orderingKey(new byte[] {0, 1, 2, 3}).eventTime(1234)
                    .property("Größe", "groß\n").value("x".repeat(10000)).send();
        }
        publish(4, 2);
        killAndRestart();

        Message<byte[]> message = topics.getMessagesById(TOPIC, id.getLedgerId(), id.getEntryId()).get(0);
        assertEquals("x".repeat(10000), new String(message.getData(), UTF_8));
        assertEquals("k", message.getKey());
        assertArrayEquals(new byte[] {0, 1, 2, 3}, message.getOrderingKey());
        assertEquals(1234, message.getEventTime());
        assertEquals("groß\n", message.getProperty("Größe"));
        assertEquals(numbers(0, 4), texts(topics.peekMessages(TOPIC, "s", 10)).subList(1, 5));
        assertEquals(id, topics.examineMessage(TOPIC, "earliest", 1).getMessageId());
        assertEquals(id, topics.getMessageIdByTimestamp(TOPIC, message.getPublishTime()));
        var analysis = topics.analyzeSubscriptionBacklog(TOPIC, "s", Optional.empty());
        assertEquals(List.of(3L, 5L), List.of(analysis.getEntries(), analysis.getMessages()));
        assertEquals(topics.getStats(TOPIC).getStorageSize(), topics.getBacklogSizeByMessageId(TOPIC, id));

        topics.expireMessages(TOPIC, "s", id, false);
        assertEquals(2, backlog());
        assertTrue(topics.getInternalInfo(TOPIC).contains("markDelete"));
        topics.trimTopic(TOPIC);
        assertEquals(2, topics.getInternalStats(TOPIC).numberOfEntries);
        topics.truncate(TOPIC);
        assertEquals(0, backlog());
        assertEquals(0, topics.getStats(TOPIC).getStorageSize());
    }

    @Test
    void topicsOfBothDomainsAreListedAndDescribed() throws Exception {
        var topics = admin.topics();
        String fleeting = "non-persistent://public/default/n";
        topics.createPartitionedTopic(TOPIC, 3000, Map.of("a", "1"));
        topics.createPartitionedTopic(fleeting, 2);
        topics.updateProperties(TOPIC, Map.of("b", "2"));
        topics.removeProperties(TOPIC, "a");
        topics.createSubscription(TOPIC + "-partition-0", "s", MessageId.earliest);
        topics.updateSubscriptionProperties(TOPIC, "s", Map.of("c", "3"));
        killAndRestart();

        assertEquals(3002, topics.getList(NAMESPACE).size());
        assertEquals(Set.of(TOPIC, fleeting), Set.copyOf(topics.getPartitionedTopicList(NAMESPACE)));
        assertEquals(Map.of("b", "2"), topics.getProperties(TOPIC));
        assertEquals(Map.of("c", "3"), topics.getSubscriptionProperties(TOPIC, "s"));
        assertEquals(2, topics.getPartitionedStats(fleeting, true).getPartitions().size());
        assertFalse(topics.getReplicatedSubscriptionStatus(TOPIC, "s").get(TOPIC + "-partition-0"));
        assertThrows(PulsarAdminException.NotAllowedException.class,
                () -> topics.examineMessage(fleeting + "-partition-0", "latest", 1));
    }
}
