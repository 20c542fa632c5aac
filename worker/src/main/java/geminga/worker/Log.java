package geminga.worker;

import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Arrays;
import java.util.List;
import java.util.logging.Logger;
import java.util.regex.Pattern;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.Appender;
import org.apache.logging.log4j.core.Filter;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.appender.AbstractAppender;
import org.apache.logging.log4j.core.config.AbstractConfiguration;
import org.apache.logging.log4j.core.config.ConfigurationSource;
import org.apache.logging.log4j.core.config.Configurator;
import org.apache.logging.log4j.core.config.LoggerConfig;
import org.apache.logging.log4j.core.config.Property;
import org.apache.logging.log4j.core.filter.AbstractFilter;

/**
 * Writes to standard error in the form of the broker's log: what functions log, and the warnings
 * of the rest.
 */
final class Log extends AbstractAppender {
    private static final DateTimeFormatter TIME =
        DateTimeFormatter.ofPattern("uuuu-MM-dd'T'HH:mm:ss.SSS'Z'").withZone(ZoneOffset.UTC);
    private static final List<String> MACHINERY =
        List.of("org.apache.pulsar", "org.apache.bookkeeper", "org.asynchttpclient",
            "org.eclipse.jetty", "io.netty", "com.scurrilous");
    /** Pulsar warns of a set-up without built-in archives, and of each request that gets a 404. */
    private static final Pattern ROUTINE =
        Pattern.compile("^\\w+ archive directory not found$|^[\\w ]+ does not exist @ ");
    private static final int MOST_FRAMES = 12;

    /** These log through the JDK, which would forget their level unless they were held. */
    private static final List<Logger> JDK_MACHINERY =
        List.of(Logger.getLogger("org.glassfish"), Logger.getLogger("io.opentelemetry"));

    private Log() {
        super("stderr", null, null, true, Property.EMPTY_ARRAY);
    }

    static void install() {
        System.setProperty("log4j2.isThreadContextMapInheritable", "true");
        System.setProperty("log4j2.shutdownHookEnabled", "false");
        JDK_MACHINERY.forEach(logger -> logger.setLevel(java.util.logging.Level.SEVERE));
        Level asked = Level.toLevel(System.getenv("PULSAR_LOG_LEVEL"), Level.INFO);
        Level machinery = asked == Level.INFO ? Level.WARN : asked;
        Configurator.reconfigure(new AbstractConfiguration(null, ConfigurationSource.NULL_SOURCE) {
            @Override
            protected void doConfigure() {
                var appender = new Log();
                addAppender(appender);
                var root = new Levels("", asked);
                root.addAppender(appender, null, null);
                addLogger("", root);
                MACHINERY.forEach(name -> add(name, machinery));
                add("org.apache.pulsar.io", asked);
                // It warns of each error that it also throws, such as that a topic exists already.
                add("org.apache.pulsar.client.admin", Level.ERROR);
                // While the broker is away, these repeat for each topic what the pool has said.
                add("org.apache.pulsar.client.impl.ConnectionHandler", Level.ERROR);
                add("org.apache.pulsar.client.impl.PulsarServiceNameResolver", Level.ERROR);
                // Below these levels they write the worker's credentials.
                add("org.apache.pulsar.functions.worker.WorkerUtils", Level.WARN);
                add("org.apache.pulsar.functions.worker.PulsarWorkerService", Level.OFF);
            }

            private void add(String name, Level level) {
                var logger = new Levels(name, level);
                logger.setParent(getLogger(""));
                addLogger(name, logger);
            }
        });
    }

    /**
     * Pulsar adds a function's log topic to every logger. That would send it the lines of all other
     * functions, and some of them twice.
     */
    private static final class Levels extends LoggerConfig {
        Levels(String name, Level level) {
            super(name, level, true);
        }

        @Override
        public void addAppender(Appender appender, Level level, Filter filter) {
            if (getName().isEmpty()) {
                super.addAppender(
                    appender, level, appender instanceof Log ? filter : new AbstractFilter() {
                        @Override
                        public Result filter(LogEvent event) {
                            return appender.getName().equals(functionOf(event)) ? Result.NEUTRAL
                                                                                : Result.DENY;
                        }
                    });
            }
        }
    }

    private static String functionOf(LogEvent event) {
        return event.getContextData().getValue("function");
    }

    /** Pulsar stops an instance by interrupting it, and then logs that as an error. */
    private static boolean isStop(LogEvent event) {
        return event.getLoggerName().endsWith(".JavaInstanceRunnable")
            && ExceptionUtils.getRootCause(event.getThrown()) instanceof InterruptedException;
    }

    @Override
    public void append(LogEvent event) {
        String function = functionOf(event);
        Throwable thrown = event.getThrown();
        String message = event.getMessage().getFormattedMessage()
            + (thrown == null ? "" : ": " + causes(thrown));
        if (function == null ? ROUTINE.matcher(message).find() : isStop(event)) {
            return;
        }
        var text = new StringBuilder(oneLine(
            "%s %-5s [%s] %s".formatted(TIME.format(Instant.ofEpochMilli(event.getTimeMillis())),
                event.getLevel(), function == null ? "worker" : function, message)));
        if (thrown != null && function != null) {
            Arrays.stream(ExceptionUtils.getRootCause(thrown).getStackTrace())
                .limit(MOST_FRAMES)
                .takeWhile(frame -> !frame.getClassName().endsWith(".JavaInstanceRunnable"))
                .forEach(frame -> text.append("\n    at ").append(oneLine(frame.toString())));
        }
        System.err.println(text);
    }

    /** Messages quote what users have sent, which must not forge a line. */
    static String oneLine(String text) {
        return text.replaceAll("\\s*\\R\\s*|\\t", " ").replaceAll("\\p{Cc}", "?");
    }

    /** The messages of an exception and of its causes, each once. */
    static String causes(Throwable thrown) {
        var text = new StringBuilder();
        for (Throwable cause : ExceptionUtils.getThrowableList(thrown)) {
            String message = cause.getMessage();
            boolean wraps = cause.getCause() != null && cause.getCause().toString().equals(message);
            if (!wraps && (message == null || text.indexOf(message) < 0)) {
                text.append(text.isEmpty() ? "" : ", from ")
                    .append(cause.getClass().getSimpleName())
                    .append(message == null ? "" : ": " + message);
            }
        }
        return text.toString();
    }
}
