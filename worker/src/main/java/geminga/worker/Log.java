package geminga.worker;

import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Arrays;
import java.util.List;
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
    private static final int MOST_FRAMES = 12;

    /** It is held here, since the JDK would forget its level. */
    private static final java.util.logging.Logger JERSEY =
        java.util.logging.Logger.getLogger("org.glassfish");

    private Log() {
        super("stderr", null, null, true, Property.EMPTY_ARRAY);
    }

    static void install() {
        System.setProperty("log4j2.isThreadContextMapInheritable", "true");
        System.setProperty("log4j2.shutdownHookEnabled", "false");
        JERSEY.setLevel(java.util.logging.Level.SEVERE);
        Level asked = Level.toLevel(System.getenv("PULSAR_LOG_LEVEL"), Level.INFO);
        Level machinery = asked == Level.INFO ? Level.WARN : asked;
        Configurator.reconfigure(new AbstractConfiguration(null, ConfigurationSource.NULL_SOURCE) {
            @Override
            protected void doConfigure() {
                var appender = new Log();
                addAppender(appender);
                addLogger("", new Levels("", asked));
                getLogger("").addAppender(appender, null, null);
                MACHINERY.forEach(name -> addLogger(name, new Levels(name, machinery)));
                addLogger("org.apache.pulsar.io", new Levels("org.apache.pulsar.io", asked));
                // Below these levels they write the worker's credentials, and that its topics exist
                // already.
                String worker = "org.apache.pulsar.functions.worker.";
                addLogger(worker + "WorkerUtils", new Levels(worker + "WorkerUtils", Level.WARN));
                addLogger(worker + "PulsarWorkerService",
                    new Levels(worker + "PulsarWorkerService", Level.OFF));
                getLoggers().values().forEach(
                    logger -> logger.setParent(logger.getName().isEmpty() ? null : getLogger("")));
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

    @Override
    public void append(LogEvent event) {
        String function = functionOf(event);
        Throwable thrown = event.getThrown();
        String message = event.getMessage().getFormattedMessage()
            + (thrown == null ? "" : ": " + causes(thrown));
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
