package geminga.adapter;

import static java.util.Map.entry;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.apache.pulsar.broker.PulsarService;
import org.apache.pulsar.broker.ServiceConfiguration;
import org.apache.pulsar.broker.resources.NamespaceResources;
import org.apache.pulsar.broker.resources.NamespaceResources.PartitionedTopicResources;
import org.apache.pulsar.broker.resources.PulsarResources;
import org.apache.pulsar.broker.service.BrokerService;
import org.apache.pulsar.broker.testcontext.PulsarTestContext;
import org.apache.pulsar.client.admin.PulsarAdmin;
import org.apache.pulsar.client.api.Authentication;
import org.apache.pulsar.client.api.AuthenticationFactory;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.common.naming.SystemTopicNames;
import org.apache.pulsar.common.naming.TopicName;
import org.apache.pulsar.metadata.api.extended.MetadataStoreExtended;
import org.mockito.Mockito;
import org.mockito.invocation.InvocationOnMock;
import org.mockito.stubbing.Answer;

/**
 * Stands for the objects of a broker inside the JVM, and answers what is known from outside.
 * `names` says which topic or subscription it stands for.
 */
record Facade(OutsideBroker broker, Class<?> type, List<String> names) implements Answer<Object> {
    interface Reply {
        Object to(OutsideBroker broker, InvocationOnMock call) throws Exception;
    }

    // clang-format off
    private static final Map<String, Reply> SERVICE = Map.ofEntries(
        entry("getConfig", (b, call) -> b.conf()),
        entry("getConfiguration", (b, call) -> b.conf()),
        entry("getAdvertisedAddress", (b, call) -> host(b.conf())),
        entry("getBrokerId", (b, call) -> webUrl(b.conf()).replaceFirst(".*//", "")),
        entry("getBrokerServiceUrl", (b, call) -> url("pulsar", b.conf(), b.conf().getBrokerServicePort())),
        entry("getBrokerServiceUrlTls", (b, call) -> url("pulsar+ssl", b.conf(), b.conf().getBrokerServicePortTls())),
        entry("getWebServiceAddress", (b, call) -> url("http", b.conf(), b.conf().getWebServicePort())),
        entry("getWebServiceAddressTls", (b, call) -> url("https", b.conf(), b.conf().getWebServicePortTls())),
        entry("getSafeWebServiceAddress", (b, call) -> webUrl(b.conf())),
        entry("getBrokerListenPort", (b, call) -> b.conf().getBrokerServicePort()),
        entry("getBrokerListenPortTls", (b, call) -> b.conf().getBrokerServicePortTls()),
        entry("getListenPortHTTP", (b, call) -> b.conf().getWebServicePort()),
        entry("getListenPortHTTPS", (b, call) -> b.conf().getWebServicePortTls()),
        entry("getAdminClient", (b, call) -> admin(b)),
        entry("getClient", (b, call) -> b.keep(PulsarClient.class, () -> PulsarClient.builder()
            .serviceUrl(webUrl(b.conf())).authentication(login(b.conf())).build())),
        entry("getBrokerService", (b, call) -> of(b, BrokerService.class)),
        entry("getLocalMetadataStore", (b, call) -> of(b, MetadataStoreExtended.class)),
        entry("getPulsarResources", (b, call) -> of(b, PulsarResources.class)),
        entry("start", (b, call) -> { b.start(b.conf()); return null; }),
        entry("close", (b, call) -> { b.stop(); return null; }),
        entry("closeAsync", (b, call) -> { b.stop(); return CompletableFuture.completedFuture(null); }));

    private static final Map<String, Reply> CONTEXT = Map.of(
        "getPulsarService", (b, call) -> of(b, PulsarService.class),
        "getConfig", (b, call) -> b.conf(),
        "getMockZooKeeper", (b, call) -> null,
        "getMockZooKeeperGlobal", (b, call) -> null,
        "close", (b, call) -> { b.discard(); return null; });

    private static final Map<Class<?>, Map<String, Reply>> REPLIES = new HashMap<>(Map.of(
        PulsarService.class, SERVICE,
        PulsarTestContext.class, CONTEXT,
        BrokerService.class, Map.of("isSystemTopic", (b, call) -> SystemTopicNames.isSystemTopic(TopicName.get(call.getArgument(0).toString()))),
        MetadataStoreExtended.class, Map.of("registerListener", (b, call) -> null),
        PulsarResources.class, Map.of("getNamespaceResources", (b, call) -> of(b, NamespaceResources.class)),
        NamespaceResources.class, Map.of("getPartitionedTopicResources", (b, call) -> of(b, PartitionedTopicResources.class)),
        PartitionedTopicResources.class, Map.of("createPartitionedTopic", Facade::assignCoordinators)));
    // clang-format on

    static {
        Additions.install();
    }

    static void add(Class<?> type, Map<String, Reply> replies) {
        var all = new HashMap<>(REPLIES.getOrDefault(type, Map.of()));
        all.putAll(replies);
        REPLIES.put(type, all);
    }

    static <T> T of(OutsideBroker broker, Class<T> type, String... names) {
        var facade = new Facade(broker, type, List.of(names));
        return Mockito.mock(type, Mockito.withSettings().stubOnly().defaultAnswer(facade));
    }

    static PulsarAdmin admin(OutsideBroker broker) throws Exception {
        var builder = PulsarAdmin.builder().serviceHttpUrl(webUrl(broker.conf()));
        return (PulsarAdmin) broker.keep(
            PulsarAdmin.class, () -> builder.authentication(login(broker.conf())).build());
    }

    /** Closing this context leaves the broker to its first one. */
    static PulsarTestContext ofPeer(OutsideBroker broker) throws Exception {
        var context = of(broker, PulsarTestContext.class);
        Mockito.doNothing().when(context).close();
        return context;
    }

    static Facade behind(Object mock) {
        return (Facade) Mockito.mockingDetails(mock).getMockCreationSettings().getDefaultAnswer();
    }

    /** Whether a facade stands for the class, and has no answer for this method. */
    static boolean refuses(String className, String method) {
        return REPLIES.entrySet().stream().anyMatch(each
            -> each.getKey().getName().equals(className) && !each.getValue().containsKey(method));
    }

    @Override
    public Object answer(InvocationOnMock call) throws Exception {
        String method = call.getMethod().getName();
        if (method.equals("toString"))
            return type.getSimpleName();
        if (refuses(type.getName(), method))
            throw new ReachesInside(type.getSimpleName() + "." + method);
        return REPLIES.get(type).get(method).to(broker, call);
    }

    /** Tests set up transactions by writing this topic's metadata. A standalone has done that. */
    private static Object assignCoordinators(OutsideBroker broker, InvocationOnMock call) {
        if (!SystemTopicNames.TRANSACTION_COORDINATOR_ASSIGN.equals(call.getArgument(0)))
            throw new ReachesInside("PartitionedTopicResources.createPartitionedTopic");
        return null;
    }

    private static Authentication login(ServiceConfiguration conf) throws Exception {
        return AuthenticationFactory.create(conf.getBrokerClientAuthenticationPlugin(),
            conf.getBrokerClientAuthenticationParameters());
    }

    private static String host(ServiceConfiguration conf) {
        return Objects.toString(conf.getAdvertisedAddress(), "localhost");
    }

    private static String url(String scheme, ServiceConfiguration conf, Optional<Integer> port) {
        return port.map(number -> scheme + "://" + host(conf) + ":" + number).orElse(null);
    }

    private static String webUrl(ServiceConfiguration conf) {
        return conf.getWebServicePort().isPresent()
            ? url("http", conf, conf.getWebServicePort())
            : url("https", conf, conf.getWebServicePortTls());
    }
}
