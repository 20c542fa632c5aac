package geminga.worker;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.apache.pulsar.functions.worker.ErrorNotifier;
import org.apache.pulsar.functions.worker.WorkerConfig;
import org.slf4j.LoggerFactory;

/**
 * Runs Pulsar's functions worker, alone or for the broker's supervisor, whose terms are in
 * cli/serve/worker.h.
 */
public final class Main {
    private static final int EXIT_REFUSED = 78;
    private static final long STOP_LIMIT_MS = 5000;
    private static final long ELECTION_LIMIT_MS = 10_000;

    private final PrintStream toBroker = System.out;
    private final boolean supervised;
    private final String file;
    private volatile Service running;

    private Main(List<String> arguments) {
        supervised = arguments.contains("--supervised");
        file = arguments.contains("--conf") ? arguments.get(arguments.indexOf("--conf") + 1) : null;
    }

    public static void main(String[] arguments) {
        var main = new Main(List.of(arguments));
        // What functions print belongs in the log.
        System.setOut(System.err);
        Runtime.getRuntime().addShutdownHook(new Thread(main::stop));
        try {
            Scratch.claim();
            Log.install();
            main.run();
        } catch (Refusal | IllegalArgumentException e) {
            main.fail(e.getMessage(), EXIT_REFUSED);
        } catch (Throwable e) {
            main.fail(Log.causes(e), 1);
        }
    }

    private void run() throws Exception {
        ObjectNode fromBroker = supervised ? listenToBroker() : null;
        String key = supervised ? fromBroker.remove("key").asText() : null;
        Settings settings = Settings.read(file, fromBroker);
        WorkerConfig config = settings.config();
        var service = new Service();
        var web = new Web(settings, service, key);
        config.setWorkerPort(web.port());
        var serving = new FutureTask<Void>(() -> {
            web.start();
            return null;
        });
        new Thread(serving).start();

        var errors = ErrorNotifier.getDefaultImpl();
        Namespace.prepare(config);
        service.init(config, null, true);
        service.start(null, null, errors);
        running = service;
        serving.get();
        awaitElection(service);
        announce(settings.bindAddress(), web.port());
        errors.waitForError();
    }

    /** Returns the broker's settings, and ends the process when the broker has gone. */
    private static ObjectNode listenToBroker() throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        System.setIn(InputStream.nullInputStream());
        String line = input.readLine();
        if (line == null) {
            halt(0);
        }
        new Thread(() -> {
            try {
                input.transferTo(Writer.nullWriter());
            } catch (IOException gone) {
                // That is an end too.
            }
            halt(0);
        }).start();
        return (ObjectNode) new ObjectMapper().readTree(line);
    }

    /** Until it leads, it cannot take a change. It never will if another worker does. */
    private static void awaitElection(Service service) throws InterruptedException {
        for (long waited = 0; waited < ELECTION_LIMIT_MS && !service.getLeaderService().isLeader();
             waited += 10) {
            Thread.sleep(10);
        }
    }

    private void announce(String host, int port) {
        if (supervised) {
            toBroker.println("ready " + port);
            return;
        }
        String url = "http://" + (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
        var log = LoggerFactory.getLogger(Main.class);
        try {
            if (Settings.IN_CONTAINER) {
                Files.writeString(Path.of("/tmp/geminga-worker.url"), url);
            }
        } catch (IOException e) {
            log.warn("Cannot leave the worker's address for the health check", e);
        }
        log.info("Function worker service started at {}", url);
    }

    private void fail(String reason, int status) {
        if (supervised) {
            toBroker.println("failed " + Log.oneLine(reason));
        } else {
            System.err.println("geminga functions-worker: " + Log.oneLine(reason));
        }
        halt(status);
    }

    /** Lets connectors close what they have open, but does not wait for one that hangs. */
    private void stop() {
        try {
            if (running != null) {
                var closing =
                    new Thread(running.getFunctionRuntimeManager()::stopAllOwnedFunctions);
                closing.start();
                closing.join(STOP_LIMIT_MS);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        Scratch.release();
    }

    private static void halt(int status) {
        Scratch.release();
        Runtime.getRuntime().halt(status);
    }
}
