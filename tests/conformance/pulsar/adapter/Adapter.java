package geminga.adapter;

import static net.bytebuddy.matcher.ElementMatchers.isDeclaredBy;
import static net.bytebuddy.matcher.ElementMatchers.named;
import static net.bytebuddy.matcher.ElementMatchers.namedOneOf;
import static org.apache.commons.lang3.reflect.FieldUtils.readField;

import java.net.URI;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import net.bytebuddy.asm.Advice;
import net.bytebuddy.asm.Advice.OnNonDefaultValue;
import net.bytebuddy.asm.MemberSubstitution;
import net.bytebuddy.implementation.bytecode.assign.Assigner.Typing;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.pulsar.broker.PulsarService;
import org.apache.pulsar.broker.ServiceConfiguration;
import org.apache.pulsar.broker.testcontext.PulsarTestContext;
import org.apache.pulsar.client.admin.Clusters;
import org.apache.pulsar.common.policies.data.ClusterData;
import org.apache.pulsar.metadata.bookkeeper.BKCluster.BKClusterConf;

/**
 * Gives Pulsar's tests an {@link OutsideBroker} wherever their base classes would start one inside
 * the JVM. No hook knows a test, or which broker it runs against. What is public here is called
 * from Pulsar's classes.
 */
public final class Adapter {
    private static final String CONTEXT = "org.apache.pulsar.broker.testcontext.PulsarTestContext";
    private static final String SHARED = "org.apache.pulsar.broker.service.SharedPulsarCluster";
    private static final String ADMIN = "org.apache.pulsar.client.admin.internal.";
    /** For each builder, the broker whose stores it is to use. */
    private static final Map<Object, OutsideBroker> PEERS = new ConcurrentHashMap<>();

    static void install() throws NoSuchMethodException {
        Hooks.advise(CONTEXT + "$AbstractCustomBuilder", named("build"), Build.class);
        Hooks.advise(CONTEXT + "$Builder",
            namedOneOf("reuseMockBookkeeperAndMetadataStores", "reuseSpyConfig"), Share.class);
        Hooks.change(SHARED,
            MemberSubstitution.relaxed()
                .constructor(isDeclaredBy(PulsarService.class))
                .replaceWith(Adapter.class.getMethod("newService", ServiceConfiguration.class))
                .method(isDeclaredBy(BKClusterConf.class).and(named("build")))
                .stub()
                .on(named("start")));
        Hooks.advise(ADMIN + "ClustersImpl", named("createClusterAsync"), CreateCluster.class);
        Hooks.advise(ADMIN + "BaseResource", named("requestAsync"), FollowConf.class);
        Hooks.advise("org.apache.pulsar.client.impl.PulsarClientImpl",
            namedOneOf("createProducerAsync", "subscribeAsync", "createReaderAsync",
                "getPartitionedTopicMetadata", "getPartitionsForTopic"),
            FollowConf.class);
    }

    /** Leaves no broker for the next class, not even the one that classes would share. */
    static void clear() throws Exception {
        Object shared = FieldUtils.readStaticField(Class.forName(SHARED), "instance", true);
        FieldUtils.writeStaticField(Class.forName(SHARED), "instance", null, true);
        if (shared != null)
            MethodUtils.invokeMethod(shared, true, "close");
        for (OutsideBroker broker : OutsideBroker.ALL) broker.discard();
    }

    public static PulsarService newService(ServiceConfiguration conf) throws Exception {
        return Facade.of(new OutsideBroker(conf), PulsarService.class);
    }

    /**
     * A builder that is chained to an earlier context restarts that context's broker. One that only
     * shares its stores means another broker of the cluster, and the same broker stands for that.
     */
    public static PulsarTestContext build(Object builder) throws Exception {
        if (!(boolean) readField(builder, "startable", true))
            throw new ReachesInside("a broker that is not started");
        var conf = confOf(builder);
        Object earlier = readField(builder, "otherContextToClose", true);
        OutsideBroker peer = PEERS.remove(builder);
        if (earlier == null && peer != null && peer.isRunning())
            return Facade.ofPeer(peer);
        OutsideBroker broker = peer != null ? peer : new OutsideBroker(conf);
        broker.start(conf);
        return Facade.of(broker, PulsarTestContext.class);
    }

    public static void share(Object builder, Object context) {
        PEERS.put(builder, Facade.behind(context).broker());
    }

    @SuppressWarnings("unchecked")
    private static ServiceConfiguration confOf(Object builder) throws Exception {
        Object given = readField(builder, "config", true);
        var conf =
            (ServiceConfiguration) (given != null ? given : readField(builder, "svcConfig", true));
        MethodUtils.invokeMethod(builder, true, "defaultOverrideServiceConfiguration", conf);
        if (readField(builder, "configOverrideCustomizer", true) instanceof Consumer override)
            override.accept(conf);
        return conf;
    }

    /** `api` is a WebTarget, whose package differs between releases. */
    public static boolean claimsOwnCluster(Object api, String name) throws Exception {
        int port = ((URI) MethodUtils.invokeMethod(api, "getUri")).getPort();
        return OutsideBroker.ALL.stream().anyMatch(broker -> broker.claimCluster(port, name));
    }

    /** A restart would hold up a client's own threads, so only the test's thread causes one. */
    public static void followConf() throws Exception {
        if (Thread.currentThread().getName().matches("main|TestNG.*"))
            for (OutsideBroker broker : OutsideBroker.ALL) broker.followConf();
    }

    static final class Build {
        @Advice.OnMethodEnter(skipOn = OnNonDefaultValue.class)
        static boolean skip() {
            return true;
        }

        @Advice.OnMethodExit
        static void exit(@Advice.This Object builder,
            @Advice.Return(readOnly = false, typing = Typing.DYNAMIC) Object context)
            throws Exception {
            context = build(builder);
        }
    }

    static final class Share {
        @Advice.OnMethodEnter(skipOn = OnNonDefaultValue.class)
        static boolean skip() {
            return true;
        }

        @Advice.OnMethodExit
        static void exit(@Advice.This Object builder, @Advice.Argument(0) Object context,
            @Advice.Return(readOnly = false, typing = Typing.DYNAMIC) Object same) {
            share(builder, context);
            same = builder;
        }
    }

    /** The first creation of the broker's own cluster becomes an update. */
    static final class CreateCluster {
        @Advice.OnMethodEnter(skipOn = OnNonDefaultValue.class)
        static boolean isOwn(@Advice.FieldValue("adminClusters") Object api,
            @Advice.Argument(0) String name) throws Exception {
            return claimsOwnCluster(api, name);
        }

        @Advice.OnMethodExit
        static void exit(@Advice.Enter boolean own, @Advice.This Clusters clusters,
            @Advice.Argument(0) String name, @Advice.Argument(1) ClusterData data,
            @Advice.Return(readOnly = false) CompletableFuture<Void> done) {
            if (own)
                done = clusters.updateClusterAsync(name, data);
        }
    }

    /** A restart makes a deleted cluster's record anew, so calls on clusters cause none. */
    static final class FollowConf {
        @Advice.OnMethodEnter
        static void enter(@Advice.This Object api) throws Exception {
            if (!(api instanceof Clusters))
                followConf();
        }
    }
}
