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
 * Starts and stops Pulsar standalone as its input says: "start FOLDER" or "stop FOLDER".
 *
 * <p>The tests ask for thousands of new brokers. So this JVM stays warm, the brokers share its
 * bookies, and metadata is kept in memory. No test class can be loaded here, as in any real broker.
 */
public final class StandaloneHost {
    static final String DONE = "done";
    private static final String BOOKIES_METADATA = "memory:bookies";
    private static final int BOOKIES = 3;
    private static final String BOOKIE_SETTINGS = "" "
        allowLoopback = true allowEphemeralPorts = true listeningInterface = lo advertisedAddress =
            127.0.0.1 journalSyncData = false journalWriteData = false journalMaxGroupWaitMSec =
                0 journalPreAllocSizeMB = 1 entryLogFilePreallocationEnabled =
                    false ledgerStorageClass = org.apache.bookkeeper.bookie.storage.ldb
                                                   .DbLedgerStorage dbStorage_writeCacheMaxSizeMb =
                        64 dbStorage_readAheadCacheMaxSizeMb = 16 nettyMaxFrameSizeBytes =
                            67108864 diskUsageThreshold = 0.99 diskUsageWarnThreshold = 0.99 "" ";

        public static void
        main(String[] arguments) throws Exception {
        PrintStream answers = System.out;
        System.setOut(System.err);
        Haste.install();
        Hooks.advise(
            "org.apache.pulsar.PulsarStandalone", named("createNameSpace"), OnlyTheCluster.class);
        startBookies(Files.createTempDirectory("bookies"));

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

    private static void startBookies(Path folder) throws Exception {
        var bookies = new PulsarStandalone();
        bookies.setConfig(new ServiceConfiguration());
        bookies.setConfigFile(
            Files.writeString(folder.resolve(Launcher.CONF), BOOKIE_SETTINGS).toString());
        var url = PulsarStandalone.class.getDeclaredField("metadataStoreUrl");
        url.setAccessible(true);
        url.set(bookies, BOOKIES_METADATA);
        bookies.setBkDir(folder.resolve("data").toString());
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
