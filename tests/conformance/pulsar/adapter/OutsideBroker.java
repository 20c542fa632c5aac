package geminga.adapter;

import java.io.IOException;
import java.lang.reflect.Field;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import org.apache.commons.io.FileUtils;
import org.apache.pulsar.broker.ServiceConfiguration;
import org.apache.pulsar.common.configuration.FieldContext;

/** A test's broker, whose data lasts through its restarts. */
final class OutsideBroker {
    static final List<OutsideBroker> ALL = new CopyOnWriteArrayList<>();
    static Launcher launcher;

    private static final ServiceConfiguration DEFAULTS = new ServiceConfiguration();
    private static final List<Field> SETTINGS =
        Arrays.stream(ServiceConfiguration.class.getDeclaredFields())
            .filter(field -> field.isAnnotationPresent(FieldContext.class))
            .peek(field -> field.setAccessible(true))
            .toList();

    private final Path folder = Files.createTempDirectory("broker");
    private final Map<Class<?>, AutoCloseable> clients = new HashMap<>();
    private final String cluster;
    private boolean clusterClaimed, following;
    private ServiceConfiguration conf;
    private Properties startedWith;
    private AutoCloseable running;

    OutsideBroker(ServiceConfiguration conf) throws Exception {
        this.conf = conf;
        cluster = conf.getClusterName();
        ALL.add(this);
        launcher.prepare(folder, cluster);
    }

    ServiceConfiguration conf() {
        return conf;
    }

    boolean isRunning() {
        return running != null;
    }

    /** Chosen ports go back into the configuration, as in Pulsar, so that a restart keeps them. */
    synchronized void start(ServiceConfiguration conf) throws Exception {
        stop();
        this.conf = conf;
        // A test may start a second broker on the same object, which is that one's from then on.
        ALL.forEach(each -> each.following = each == this || (each.following && each.conf != conf));
        conf.setBrokerServicePort(chosen(conf.getBrokerServicePort()));
        conf.setBrokerServicePortTls(chosen(conf.getBrokerServicePortTls()));
        conf.setWebServicePort(chosen(conf.getWebServicePort()));
        conf.setWebServicePortTls(chosen(conf.getWebServicePortTls()));
        startedWith = settings();
        try (var file = Files.newOutputStream(folder.resolve(Launcher.CONF))) {
            startedWith.store(file, null);
        }
        running = launcher.start(folder);
    }

    /** A change to the configuration object of a running broker takes a restart to reach it. */
    synchronized void followConf() throws Exception {
        if (following && isRunning() && !settings().equals(startedWith))
            start(conf);
    }

    synchronized void stop() throws Exception {
        AutoCloseable stopping = running;
        running = null;
        if (stopping != null)
            stopping.close();
    }

    synchronized void discard() throws Exception {
        ALL.remove(this);
        for (AutoCloseable client : clients.values()) client.close();
        stop();
        FileUtils.deleteDirectory(folder.toFile());
    }

    /** Gives the broker's own client of this kind, which is made when first asked for. */
    synchronized Object keep(Class<?> kind, Callable<AutoCloseable> make) throws Exception {
        if (!clients.containsKey(kind))
            clients.put(kind, make.call());
        return clients.get(kind);
    }

    /** True once, for the record that a test means to create and a standalone already has. */
    synchronized boolean claimCluster(int port, String name) {
        boolean first = !clusterClaimed && cluster.equals(name)
            && List.of(conf.getWebServicePort(), conf.getWebServicePortTls())
                   .contains(Optional.of(port));
        clusterClaimed |= first;
        return first;
    }

    private static Optional<Integer> chosen(Optional<Integer> port) throws IOException {
        if (!port.equals(Optional.of(0)))
            return port;
        try (var socket = new ServerSocket(0)) {
            return Optional.of(socket.getLocalPort());
        }
    }

    /**
     * Defaults are written too, so that both brokers run on Pulsar's. Pulsar misreads empty ones.
     */
    private Properties settings() throws IllegalAccessException {
        var settings = new Properties();
        conf.getProperties().forEach((key, value) -> settings.put(key, text(value)));
        for (Field field : SETTINGS)
            if (field.getType() != Properties.class
                && !(text(field.get(conf)) + text(field.get(DEFAULTS))).isEmpty())
                settings.put(field.getName(), text(field.get(conf)));
        return settings;
    }

    private static String text(Object value) {
        if (value instanceof Optional<?> optional)
            return optional.map(OutsideBroker::text).orElse("");
        if (value instanceof Map<?, ?> map)
            return text(map.entrySet());
        if (value instanceof Collection<?> items)
            return items.stream().map(String::valueOf).collect(Collectors.joining(","));
        return Objects.toString(value, "");
    }
}
