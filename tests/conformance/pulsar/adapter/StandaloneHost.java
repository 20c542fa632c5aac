package geminga.adapter;

import static net.bytebuddy.matcher.ElementMatchers.named;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import net.bytebuddy.asm.Advice;
import org.apache.pulsar.PulsarStandalone;
import org.apache.pulsar.broker.PulsarService;
import org.apache.pulsar.broker.ServiceConfiguration;
import org.apache.pulsar.common.configuration.PulsarConfigurationLoader;
import org.apache.pulsar.common.policies.data.ClusterData;

/**
 * Starts and stops Pulsar standalone as its input says: "start FOLDER" or "stop FOLDER". Its
 * argument is the conf file of the bookies.
 *
 * <p>The tests ask for thousands of new brokers. So this JVM stays warm, the brokers share its
 * bookies, and metadata is kept in memory. No test class can be loaded here, as in any real broker.
 */
public final class StandaloneHost {
    static final String DONE = "done";
    private static final String BOOKIES_METADATA = "memory:bookies";
    private static final int BOOKIES = 3;

    public static void main(String[] arguments) throws Exception {
        PrintStream answers = System.out;
        System.setOut(System.err);
        Haste.install();
        Hooks.advise(
            "org.apache.pulsar.PulsarStandalone", named("createNameSpace"), OnlyTheCluster.class);
        Hooks.apply();
        startBookies(arguments[0]);

        Map<String, PulsarStandalone> running = new HashMap<>();
        var orders = new BufferedReader(new InputStreamReader(System.in));
        for (String order; (order = orders.readLine()) != null;) {
            String[] words = order.split(" ", 2);
            try {
                if (words[0].equals("start")) {
                    running.put(words[1], broker(Path.of(words[1])));
                    running.get(words[1]).start();
                } else {
                    running.remove(words[1]).close();
                }
                answers.println(DONE);
            } catch (Exception failure) {
                if (running.containsKey(words[1]))
                    running.remove(words[1]).close();
                answers.println(Events.oneLine(failure.toString()));
            }
        }
        Runtime.getRuntime().halt(0);
    }

    private static void startBookies(String confFile) throws Exception {
        var bookies = new PulsarStandalone();
        bookies.setConfig(new ServiceConfiguration());
        bookies.setConfigFile(confFile);
        var url = PulsarStandalone.class.getDeclaredField("metadataStoreUrl");
        url.setAccessible(true);
        url.set(bookies, BOOKIES_METADATA);
        bookies.setBkDir(Files.createTempDirectory("bookies").toString());
        bookies.setBkPort(0);
        bookies.setNumOfBk(BOOKIES);
        bookies.setNoBroker(true);
        bookies.start();
    }

    private static PulsarStandalone broker(Path folder) throws Exception {
        ServiceConfiguration conf = PulsarConfigurationLoader.create(
            folder.resolve(Launcher.CONF).toString(), ServiceConfiguration.class);
        conf.setMetadataStoreUrl("memory:" + folder.getFileName());
        conf.setConfigurationMetadataStoreUrl(conf.getMetadataStoreUrl());
        conf.setBookkeeperMetadataServiceUri("metadata-store:" + BOOKIES_METADATA);
        conf.setManagedLedgerCacheEvictionIntervalMs(200);
        conf.setBookkeeperNumberOfChannelsPerBookie(1);
        var broker = new PulsarStandalone();
        broker.setConfig(conf);
        broker.setOnlyBroker(true);
        broker.setNoFunctionsWorker(true);
        return broker;
    }

    /** Standalone would make public/default and pulsar/system at every start. */
    public static final class OnlyTheCluster {
        @Advice.OnMethodEnter(skipOn = Advice.OnNonDefaultValue.class)
        static boolean enter(@Advice.FieldValue("broker") PulsarService broker,
            @Advice.Argument(0) String name) throws Exception {
            var clusters = broker.getPulsarResources().getClusterResources();
            if (!clusters.clusterExists(name))
                clusters.createCluster(name,
                    ClusterData.builder()
                        .serviceUrl(broker.getWebServiceAddress())
                        .serviceUrlTls(broker.getWebServiceAddressTls())
                        .brokerServiceUrl(broker.getBrokerServiceUrl())
                        .brokerServiceUrlTls(broker.getBrokerServiceUrlTls())
                        .build());
            return true;
        }
    }
}
