package geminga.adapter;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.apache.pulsar.broker.PulsarService;
import org.apache.pulsar.broker.authorization.AuthorizationService;
import org.apache.pulsar.broker.resources.PulsarResources;
import org.apache.pulsar.broker.resources.TopicResources;
import org.apache.pulsar.broker.service.BrokerService;
import org.apache.pulsar.broker.service.Consumer;
import org.apache.pulsar.broker.service.Subscription;
import org.apache.pulsar.broker.service.Topic;
import org.apache.pulsar.broker.service.persistent.PersistentSubscription;
import org.apache.pulsar.broker.service.persistent.PersistentTopic;
import org.apache.pulsar.broker.service.schema.SchemaRegistry.SchemaAndMetadata;
import org.apache.pulsar.broker.service.schema.SchemaRegistryService;
import org.apache.pulsar.broker.transaction.coordinator.v5.TransactionCoordinatorV5;
import org.apache.pulsar.client.admin.PulsarAdminException.NotFoundException;
import org.apache.pulsar.common.api.proto.CommandSubscribe.SubType;
import org.apache.pulsar.common.naming.TopicDomain;
import org.apache.pulsar.common.naming.TopicName;
import org.apache.pulsar.common.policies.data.SegmentTopicStats;
import org.apache.pulsar.common.policies.data.SegmentTopicStats.SubscriptionStats;
import org.mockito.invocation.InvocationOnMock;
import org.objenesis.ObjenesisHelper;

/**
 * What the adapter has for Pulsar 5's tests alone. They look into segments, and the admin API
 * answers for the broker's objects.
 */
final class Additions {
    /** The paths of the suite's classes. */
    static final String CLASSES = ".*(/v5/|/scalable/|ScalableTopic|SegmentSubscription).*";
    static final Set<String> BASES =
        Set.of("MockedPulsarServiceBaseTest", "SharedPulsarBaseTest", "MockedPulsarStandalone");

    // clang-format off
    static void install() {
        Facade.add(PulsarService.class, Map.of(
            "getSchemaRegistryService", (b, call) -> Facade.of(b, SchemaRegistryService.class),
            "getTransactionCoordinatorV5", (b, call) -> Facade.of(b, TransactionCoordinatorV5.class)));
        // A base class spies on the service. No call reaches this one, so a test that waits for one does not apply.
        Facade.add(BrokerService.class, Map.of(
            "getAuthorizationService", (b, call) -> ObjenesisHelper.newInstance(AuthorizationService.class),
            "getTopicReference", Additions::segment));
        // The only broker leads every coordinator.
        Facade.add(TransactionCoordinatorV5.class, Map.of("isLeaderFor", (b, call) -> true));
        Facade.add(PulsarResources.class, Map.of("getTopicResources", (b, call) -> Facade.of(b, TopicResources.class)));
        Facade.add(TopicResources.class, Map.of("persistentTopicExists", Additions::topicExists));
        Facade.add(SchemaRegistryService.class, Map.of("getSchema", Additions::schema));
        Facade.add(Topic.class, Map.of("getSubscription", Additions::subscription));
        Facade.add(Subscription.class, Map.of(
            "getType", (b, call) -> Optional.ofNullable(statsOf(b, call).getType()).map(SubType::valueOf).orElse(null),
            "getConsumers", (b, call) -> Collections.nCopies(statsOf(b, call).getConsumers().size(), Facade.of(b, Consumer.class)),
            "getNumberOfEntriesInBacklog", (b, call) -> statsOf(b, call).getMsgBacklog()));
        for (var closed : List.of(Consumer.class, PersistentTopic.class, PersistentSubscription.class))
            Facade.add(closed, Map.of());
    }
    // clang-format on

    private static SegmentTopicStats statsOf(OutsideBroker broker, String segment)
        throws Exception {
        return Facade.admin(broker).scalableTopics().getSegmentStats(segment);
    }

    private static SubscriptionStats statsOf(OutsideBroker broker, InvocationOnMock call)
        throws Exception {
        List<String> names = Facade.behind(call.getMock()).names();
        return statsOf(broker, names.get(0)).getSubscriptions().get(names.get(1));
    }

    private static Object segment(OutsideBroker broker, InvocationOnMock call) throws Exception {
        String name = call.getArgument(0);
        if (TopicName.get(name).getDomain() != TopicDomain.segment)
            throw new ReachesInside("BrokerService.getTopicReference");
        try {
            statsOf(broker, name);
            return Optional.of(Facade.of(broker, Topic.class, name));
        } catch (NotFoundException missing) {
            return Optional.empty();
        }
    }

    private static Object subscription(OutsideBroker broker, InvocationOnMock call)
        throws Exception {
        String segment = Facade.behind(call.getMock()).names().get(0), name = call.getArgument(0);
        return statsOf(broker, segment).getSubscriptions().containsKey(name)
            ? Facade.of(broker, Subscription.class, segment, name)
            : null;
    }

    private static Object topicExists(OutsideBroker broker, InvocationOnMock call)
        throws Exception {
        TopicName topic = call.getArgument(0);
        if (topic.getDomain() != TopicDomain.persistent)
            throw new ReachesInside("TopicResources.persistentTopicExists");
        var listed = Facade.admin(broker).topics().getListAsync(topic.getNamespace());
        return listed.thenApply(names -> names.contains(topic.toString()));
    }

    /** The tests ask only whether there is one. */
    private static Object schema(OutsideBroker broker, InvocationOnMock call) throws Exception {
        try {
            Facade.admin(broker).schemas().getSchemaInfo(call.getArgument(0));
            return CompletableFuture.completedFuture(
                ObjenesisHelper.newInstance(SchemaAndMetadata.class));
        } catch (NotFoundException missing) {
            return CompletableFuture.completedFuture(null);
        }
    }
}
