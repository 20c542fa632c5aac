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
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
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
    private static final long ELECTION_LIMIT_MS = 30_000;
    private static final long WATCH_PERIOD_MS = 2000;
    private static final long STEADY_MS = 60_000;

    private final PrintStream toBroker = System.out;
    private final boolean supervised;
    private final String file;
    private final String crash;
    private volatile Service running;

    private Main(List<String> arguments) {
        supervised = arguments.contains("--supervised");
        file = valueOf("--conf", arguments);
        crash = valueOf("--after-crash", arguments);
    }

    private static String valueOf(String flag, List<String> arguments) {
        return arguments.contains(flag) ? arguments.get(arguments.indexOf(flag) + 1) : null;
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
        new Pulse(()
                      -> tell("alive"),
            () -> crash("It is out of memory, and only collects garbage. Raise -Xmx in PULSAR_MEM"))
            .start();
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
        var records = new Namespace(config);
        service.afterWrite = records::renewMark;
        Threads.probation = new Probation(records,
            ()
                -> service.getFunctionMetaDataManager().getAllFunctionMetaData().size(),
            !supervised, crash);
        service.init(config, null, true);
        service.start(null, null, errors);
        Threads.probation.finish();
        running = service;
        serving.get();
        awaitElection(service);
        web.open();
        announce(settings.bindAddress(), web.port());
        watch(records);
        errors.waitForError();
    }

    private void watch(Namespace records) {
        var chores = Executors.newSingleThreadScheduledExecutor();
        chores.schedule(Threads.probation::forget, STEADY_MS, TimeUnit.MILLISECONDS);
        chores.scheduleWithFixedDelay(() -> {
            Scratch.tidy();
            if (records.isLost()) {
                fail("Its records are gone from the broker, as after a reset, or another worker "
                        + "has taken its id. It must start afresh",
                    1);
            }
        }, WATCH_PERIOD_MS, WATCH_PERIOD_MS, TimeUnit.MILLISECONDS);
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

    /** No change can be made until this worker has taken the lead, or another has it. */
    private static void awaitElection(Service service) throws InterruptedException {
        var leader = service.getMembershipManager().getLeader();
        if (leader != null
            && !leader.getWorkerId().equals(service.getWorkerConfig().getWorkerId())) {
            return;
        }
        for (long waited = 0; !service.getLeaderService().isLeader(); waited += 10) {
            if (waited >= ELECTION_LIMIT_MS) {
                throw new IllegalStateException("It cannot take the lead. See the log for why");
            }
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

    private void tell(String line) {
        if (supervised) {
            toBroker.println(line);
        }
    }

    private void fail(String reason, int status) {
        end("failed", reason, status);
    }

    /** A component is to blame, and not the worker or its settings. */
    private void crash(String reason) {
        end("crashed", reason, 1);
    }

    private void end(String how, String reason, int status) {
        if (supervised) {
            tell(how + " " + Log.oneLine(reason));
        } else {
            System.err.println("geminga functions-worker: " + Log.oneLine(reason));
        }
        halt(status);
    }

    /** A signal does not come through Runtime.exit. An instance's thread has its name. */
    private void blameExit() {
        Thread.getAllStackTraces().forEach((thread, frames) -> {
            for (var frame : frames) {
                if (frame.getClassName().equals("java.lang.Runtime")
                    && frame.getMethodName().equals("exit")) {
                    crash("The code of " + thread.getName() + " has called System.exit");
                }
            }
        });
    }

    /** Lets connectors close what they have open, but does not wait for one that hangs. */
    private void stop() {
        blameExit();
        try {
            if (running != null) {
                var last = Executors.newCachedThreadPool();
                last.execute(running.getFunctionRuntimeManager()::stopAllOwnedFunctions);
                last.execute(Threads.probation::forget);
                last.shutdown();
                last.awaitTermination(STOP_LIMIT_MS, TimeUnit.MILLISECONDS);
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
