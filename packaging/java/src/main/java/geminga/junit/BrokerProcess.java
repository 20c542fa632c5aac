package geminga.junit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;

/** One run of {@code geminga serve}. Once it is ready, none of its files has a name. */
final class BrokerProcess {
    static final Duration PATIENCE = Duration.ofSeconds(30);

    /** A broker stops when its standard input closes, which garbage collection must not bring about. */
    private static final Set<Process> RUNNING = ConcurrentHashMap.newKeySet();

    /** The broker would take these variables as settings, but they are meant for something else. */
    private static final Pattern FOREIGN_VARIABLE = Pattern.compile("[a-z][A-Za-z0-9]*|PULSAR_.*|GEMINGA_CONTAINER");

    private Process process;
    private RandomAccessFile logFile;
    private String finalLog;
    private String urls;

    private BrokerProcess() {}

    static BrokerProcess start(GemingaOptions options) {
        BrokerProcess broker = new BrokerProcess();
        try {
            Path folder = Files.createTempDirectory("geminga").toAbsolutePath();
            try {
                broker.launch(options, folder);
                broker.awaitReady(folder.resolve("ready.json"));
                return broker;
            } finally {
                if (broker.urls == null) {
                    broker.release();
                }
                delete(folder.toFile());
            }
        } catch (IOException failure) {
            throw new GemingaException("Geminga did not start: " + failure, failure);
        } catch (InterruptedException interruption) {
            throw GemingaException.interrupted(interruption);
        }
    }

    private static void delete(File folder) {
        for (File file : folder.listFiles()) {
            file.delete();
        }
        folder.delete();
    }

    private void launch(GemingaOptions options, Path folder) throws IOException, InterruptedException {
        byte[] init = options.init.read();
        List<String> command = new ArrayList<>(List.of(
                Program.command(folder),
                "serve",
                "--ephemeral",
                "--test-controls",
                "--stop-with-stdin",
                "--ready-file=" + folder.resolve("ready.json")));
        if (init.length > 0) {
            command.add("--init=" + Files.write(folder.resolve("init.yaml"), init));
        }
        options.settings.forEach((key, value) -> command.add("--set=" + key + "=" + value));

        File log = Files.createFile(folder.resolve("log")).toFile();
        logFile = new RandomAccessFile(log, "r");
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log);
        builder.environment().keySet().removeIf(FOREIGN_VARIABLE.asMatchPredicate());
        builder.environment().putIfAbsent("TMPDIR", folder.getParent().toString());
        process = builder.start();
        RUNNING.add(process);
    }

    private void awaitReady(Path ready) throws IOException, InterruptedException {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        while (!Files.exists(ready)) {
            if (process.waitFor(2, TimeUnit.MILLISECONDS)) {
                throw failure("did not start, and exited with " + process.exitValue());
            }
            if (System.nanoTime() - deadline > 0) {
                throw failure("did not start within " + PATIENCE.toSeconds() + " s");
            }
        }
        urls = Files.readString(ready);
    }

    /** Returns a URL by its key in the ready file. */
    String url(String key) {
        return Json.field(urls, key);
    }

    long pid() {
        return process.pid();
    }

    boolean isAlive() {
        return process.isAlive();
    }

    synchronized long logSize() {
        try {
            return finalLog != null ? 0 : logFile.length();
        } catch (IOException unknown) {
            return 0;
        }
    }

    /** Returns the log from an earlier {@link #logSize} on, or all of it once the broker is stopped. */
    synchronized String log(long from) {
        if (finalLog != null) {
            return finalLog;
        }
        try {
            byte[] bytes = new byte[Math.toIntExact(logFile.length() - from)];
            logFile.seek(from);
            logFile.readFully(bytes);
            return new String(bytes, UTF_8);
        } catch (IOException failure) {
            return "The log cannot be read: " + failure;
        }
    }

    /** Stops the broker, and fails unless it ends cleanly. A second call does nothing. */
    synchronized void stop() {
        if (finalLog != null) {
            return;
        }
        // A test that timed out may have left its thread interrupted.
        boolean interrupted = Thread.interrupted();
        try {
            try {
                process.getOutputStream().close();
                if (!process.waitFor(PATIENCE.toSeconds(), TimeUnit.SECONDS)) {
                    throw failure("did not stop within " + PATIENCE.toSeconds() + " s");
                }
                if (process.exitValue() != 0) {
                    throw failure("exited with " + process.exitValue());
                }
            } finally {
                release();
            }
        } catch (IOException failure) {
            throw new GemingaException("Geminga did not stop: " + failure, failure);
        } catch (InterruptedException interruption) {
            throw GemingaException.interrupted(interruption);
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private synchronized void release() throws IOException {
        if (process != null) {
            process.destroyForcibly().onExit().join();
            RUNNING.remove(process);
        }
        if (logFile != null) {
            finalLog = log(0);
            logFile.close();
        }
    }

    private GemingaException failure(String what) {
        return new GemingaException("Geminga " + what + ". Its log:\n" + log(0));
    }
}
