package geminga.junit;

import static java.nio.file.attribute.PosixFilePermissions.fromString;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.ProcessBuilder.Redirect;
import java.net.URL;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * Finds the program to run. The one in the jar is unpacked once for each JVM, into a new private
 * folder. It is then deleted and run through /proc, so that even a killed JVM leaves no copy.
 */
final class Program {
    private static final String NAME = "geminga";
    private static final String ADVICE = "Set the variable GEMINGA to the path of a geminga program that runs here.";
    private static final Map<String, String> PROCESSORS =
            Map.of("amd64", "x86_64", "x86_64", "x86_64", "aarch64", "aarch64", "arm64", "aarch64");

    private static Path unpacked;

    /** The deleted program exists for as long as this stream is open. */
    private static InputStream holder;

    private Program() {}

    /** Returns the command. A link in the given folder gives the process its usual name. */
    static synchronized String command(Path folder) throws IOException, InterruptedException {
        String chosen = System.getenv("GEMINGA");
        if (chosen != null && !chosen.isEmpty()) {
            return chosen;
        }
        if (unpacked == null) {
            unpacked = unpack(resource());
        }
        return Files.createSymbolicLink(folder.resolve(NAME), unpacked).toString();
    }

    private static URL resource() {
        String system = System.getProperty("os.name");
        String arch = System.getProperty("os.arch");
        if (!system.equals("Linux") || !PROCESSORS.containsKey(arch)) {
            throw new GemingaException("Geminga's jar supports Linux x86_64 and Linux aarch64, and this is "
                    + system + " " + arch + ". " + ADVICE);
        }
        String name = "geminga-linux-" + PROCESSORS.get(arch);
        URL resource = Program.class.getResource(name);
        if (resource == null) {
            throw new GemingaException("This copy of Geminga's jar was built without " + name + ". " + ADVICE);
        }
        return resource;
    }

    /** Tries several places, since a temporary folder is often mounted with noexec. */
    private static Path unpack(URL resource) throws InterruptedException {
        String[] places = {
            System.getProperty("java.io.tmpdir"),
            System.getenv("XDG_RUNTIME_DIR"),
            System.getProperty("user.home"),
            System.getProperty("user.dir"),
        };
        List<String> failures = new ArrayList<>();
        for (String place : places) {
            try {
                if (place != null) {
                    return unpackIn(Path.of(place), resource);
                }
            } catch (IOException failure) {
                failures.add("\n  " + place + ": " + failure);
            }
        }
        throw new GemingaException("Geminga found no folder to run from. Point java.io.tmpdir at one that is "
                + "writable and not mounted with noexec. It tried:" + String.join("", failures));
    }

    private static Path unpackIn(Path place, URL resource) throws IOException, InterruptedException {
        Path folder = Files.createTempDirectory(place.toRealPath(), NAME);
        Path file = folder.resolve(NAME);
        boolean needed = false;
        try (InputStream stream = resource.openStream()) {
            Files.copy(stream, file);
            Files.setPosixFilePermissions(file, fromString("r-x------"));
            tryOut(file);
            Path held = hold(file);
            needed = held == null;
            return needed ? file : held;
        } finally {
            if (needed) {
                folder.toFile().deleteOnExit();
                file.toFile().deleteOnExit();
            } else {
                Files.deleteIfExists(file);
                Files.delete(folder);
            }
        }
    }

    /** Returns a path that runs the file after its deletion, or null where /proc offers none. */
    private static Path hold(Path file) throws IOException, InterruptedException {
        holder = new FileInputStream(file.toFile());
        try (DirectoryStream<Path> open = Files.newDirectoryStream(Path.of("/proc/self/fd").toRealPath())) {
            for (Path descriptor : open) {
                if (leadsTo(descriptor, file)) {
                    tryOut(descriptor);
                    return descriptor;
                }
            }
            return null;
        } catch (IOException unavailable) {
            return null;
        }
    }

    private static boolean leadsTo(Path descriptor, Path file) {
        try {
            return Files.readSymbolicLink(descriptor).equals(file);
        } catch (IOException closedMeanwhile) {
            return false;
        }
    }

    /** A file just written is "busy" while another thread's new child still has it open, so this retries. */
    private static void tryOut(Path program) throws IOException, InterruptedException {
        ProcessBuilder version = new ProcessBuilder(program.toString(), "--version")
                .redirectErrorStream(true)
                .redirectOutput(Redirect.DISCARD);
        for (int attempt = 1; ; attempt++) {
            try {
                version.start().waitFor();
                return;
            } catch (IOException failure) {
                if (attempt == 20 || !Files.isExecutable(program)) {
                    throw failure;
                }
                Thread.sleep(25);
            }
        }
    }
}
