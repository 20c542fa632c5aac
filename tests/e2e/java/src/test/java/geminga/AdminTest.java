package geminga;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.SubscriptionType;
import org.apache.pulsar.common.policies.data.BacklogQuota;
import org.apache.pulsar.common.policies.data.BacklogQuota.BacklogQuotaType;
import org.apache.pulsar.common.policies.data.ClusterData;
import org.apache.pulsar.common.policies.data.DispatchRate;
import org.apache.pulsar.common.policies.data.RetentionPolicies;
import org.apache.pulsar.common.policies.data.TenantInfo;
import org.junit.jupiter.api.Test;

class AdminTest extends BrokerTest {
    private static final String NAMESPACE = "public/default";

    @Test
    void clustersTenantsAndNamespacesComeAndGo() throws Exception {
        admin.brokers().healthcheck();
        admin.clusters().createCluster("west", ClusterData.builder().serviceUrl("http://127.0.0.1:1").build());
        TenantInfo info = TenantInfo.builder().adminRoles(Set.of("ops"))
                .allowedClusters(Set.of("standalone", "west")).build();
        admin.tenants().createTenant("acme", info);
        admin.namespaces().createNamespace("acme/one");
        admin.namespaces().createNamespace("acme/two", Set.of("standalone"));
        killAndRestart();

        assertEquals("http://127.0.0.1:1", admin.clusters().getCluster("west").getServiceUrl());
        assertEquals(info, admin.tenants().getTenantInfo("acme"));
        assertEquals(List.of("acme/one", "acme/two"), admin.namespaces().getNamespaces("acme"));
        var refusal = assertThrows(PulsarAdminException.ConflictException.class,
                () -> admin.tenants().deleteTenant("acme"));
        assertEquals("The tenant still has active namespaces", refusal.getMessage());
        admin.namespaces().deleteNamespace("acme/one");
        admin.namespaces().deleteNamespace("acme/two");
        admin.tenants().deleteTenant("acme");
        assertThrows(PulsarAdminException.NotFoundException.class,
                () -> admin.tenants().getTenantInfo("acme"));
    }

    @Test
    void namespacePoliciesReadBackAsWritten() throws Exception {
        var namespaces = admin.namespaces();
        var retention = new RetentionPolicies(60, 100);
        var quota = BacklogQuota.builder().limitTime(30)
                .retentionPolicy(BacklogQuota.RetentionPolicy.consumer_backlog_eviction).build();
        var rate = DispatchRate.builder().dispatchThrottlingRateInMsg(5).build();
        assertNull(namespaces.getRetention(NAMESPACE));
        namespaces.setNamespaceMessageTTL(NAMESPACE, 9);
        namespaces.setRetention(NAMESPACE, retention);
        namespaces.setBacklogQuota(NAMESPACE, quota, BacklogQuotaType.message_age);
        namespaces.setDispatchRate(NAMESPACE, rate);
        namespaces.setSubscriptionDispatchRate(NAMESPACE, rate);

        assertEquals(9, namespaces.getNamespaceMessageTTL(NAMESPACE));
        assertEquals(retention, namespaces.getRetention(NAMESPACE));
        assertEquals(Map.of(BacklogQuotaType.message_age, quota), namespaces.getBacklogQuotaMap(NAMESPACE));
        assertEquals(rate, namespaces.getSubscriptionDispatchRate(NAMESPACE));
        assertEquals(rate, namespaces.getPolicies(NAMESPACE).topicDispatchRate.get("standalone"));

        namespaces.removeRetention(NAMESPACE);
        namespaces.removeBacklogQuota(NAMESPACE, BacklogQuotaType.message_age);
        namespaces.removeDispatchRate(NAMESPACE);
        assertNull(namespaces.getRetention(NAMESPACE));
        assertEquals(Map.of(), namespaces.getBacklogQuotaMap(NAMESPACE));
        assertNull(namespaces.getDispatchRate(NAMESPACE));
    }

    @Test
    void topicPoliciesFallBackWhenRemoved() throws Exception {
        var policies = admin.topicPolicies();
        var rate = DispatchRate.builder().dispatchThrottlingRateInByte(1000).build();
        admin.topics().createPartitionedTopic(TOPIC, 2);
        admin.namespaces().setNamespaceMessageTTL(NAMESPACE, 100);
        policies.setMessageTTL(TOPIC, 5);
        policies.setRetention(TOPIC, new RetentionPolicies(-1, 3));
        policies.setDispatchRate(TOPIC, rate);
        policies.setSubscriptionDispatchRate(TOPIC, "s", rate);

        assertEquals(5, policies.getMessageTTL(TOPIC));
        assertEquals(3, policies.getRetention(TOPIC).getRetentionSizeInMB());
        assertEquals(rate, policies.getDispatchRate(TOPIC));
        assertEquals(rate, policies.getSubscriptionDispatchRate(TOPIC, "s"));
        assertEquals(10L << 30, policies.getBacklogQuotaMap(TOPIC, true)
                .get(BacklogQuotaType.destination_storage).getLimitSize());
        policies.removeMessageTTL(TOPIC);
        assertNull(policies.getMessageTTL(TOPIC));
        assertEquals(100, policies.getMessageTTL(TOPIC, true));
    }

    @Test
    void statsDescribeLiveClients() throws Exception {
        Consumer<String> consumer = consumer().subscriptionType(SubscriptionType.Key_Shared)
                .consumerName("worker").subscribe();
        client.newProducer().topic(TOPIC).producerName("source").property("team", "a").create();
        List<MessageId> ids = publish(6, 3);
        receive(consumer, 6);

        var stats = admin.topics().getStats(TOPIC);
        var subscription = stats.getSubscriptions().get("s");
        assertEquals(6, stats.getMsgInCounter());
        assertTrue(stats.getMsgRateIn() > 0);
        assertEquals(Map.of("team", "a"), stats.getPublishers().get(0).getMetadata());
        assertEquals(2, subscription.getMsgBacklog());
        assertEquals(6, subscription.getUnackedMessages());
        assertEquals("worker", subscription.getConsumers().get(0).getConsumerName());
        assertEquals(2, admin.topics().getInternalStats(TOPIC).numberOfEntries);
        assertEquals(ids.get(5), admin.topics().getLastMessageId(TOPIC));
    }

    @Test
    void partitionsAndSubscriptionsAreManaged() throws Exception {
        var topics = admin.topics();
        topics.createPartitionedTopic(TOPIC, 2);
        topics.createSubscription(TOPIC, "s", MessageId.earliest);
        topics.updatePartitionedTopic(TOPIC, 3);
        publish(9, 1);
        assertEquals(3, topics.getList(NAMESPACE).size());
        assertEquals(List.of(TOPIC), topics.getPartitionedTopicList(NAMESPACE));
        assertEquals(9, topics.getPartitionedStats(TOPIC, true).getSubscriptions().get("s").getMsgBacklog());
        assertEquals(3, topics.getPartitionedInternalStats(TOPIC).partitions.size());

        topics.skipAllMessages(TOPIC, "s");
        assertEquals(0, topics.getPartitionedStats(TOPIC, false).getBacklogSize());
        topics.resetCursor(TOPIC, "s", 0);
        topics.unload(TOPIC);
        try (Consumer<String> consumer = consumer().subscribe()) {
            assertEquals(numbers(0, 9), values(receive(consumer, 9)).stream().sorted().toList());
        }
        topics.deleteSubscription(TOPIC, "s");
        assertFalse(topics.getSubscriptions(TOPIC).contains("s"));
        topics.deletePartitionedTopic(TOPIC);
        assertEquals(List.of(), topics.getList(NAMESPACE));
    }
}
