package geminga.worker;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Instant;
import org.apache.commons.io.FileUtils;

/**
 * The folder that `run` has made for all of this process's files. The worker holds a lock in it
 * while it lives.
 */
final class Scratch {
    private static final String PREFIX = "geminga-worker.";
    private static final Path FOLDER =
        Path.of(System.getProperty("java.io.tmpdir")).toAbsolutePath();
    static final Path DOWNLOADS = FOLDER.resolve("downloads");
    /** Pulsar chooses this name within its narExtractionDirectory. */
    static final Path UNPACKED = FOLDER.resolve("pulsar-nar");

    private static FileChannel lock;

    private Scratch() {}

    /** Also removes the folders of this user's workers that were killed. */
    static void claim() throws IOException, Refusal {
        if (FOLDER.getFileName() == null || !FOLDER.getFileName().toString().startsWith(PREFIX)) {
            throw new Refusal("The worker makes its own java.io.tmpdir. To move it, set TMPDIR");
        }
        lock = FileChannel.open(FOLDER.resolve("unlocked"), CREATE_NEW, WRITE);
        lock.lock();
        Files.move(FOLDER.resolve("unlocked"), FOLDER.resolve("lock"));
        Files.createDirectory(DOWNLOADS);
        Files.createDirectory(UNPACKED);
        try (var folders = Files.newDirectoryStream(FOLDER.getParent(), PREFIX + "??????")) {
            for (Path other : folders) {
                if (!other.equals(FOLDER) && isAbandoned(other)) {
                    delete(other);
                }
            }
        }
    }

    private static boolean isAbandoned(Path folder) {
        try {
            if (!Files.isDirectory(folder, NOFOLLOW_LINKS)
                || !Files.getOwner(folder).equals(Files.getOwner(FOLDER))) {
                return false;
            }
            try (var other = FileChannel.open(folder.resolve("lock"), WRITE)) {
                return other.tryLock() != null;
            } catch (NoSuchFileException e) {
                // Its worker may still be starting. If it was killed before it could lock, the
                // folder is empty.
                return Files.getLastModifiedTime(folder).toInstant().isBefore(
                           Instant.now().minusSeconds(60))
                    && FileUtils.isEmptyDirectory(folder.toFile());
            }
        } catch (IOException e) {
            return false;
        }
    }

    /**
     * Pulsar leaves behind the copies of a package that it makes to check a change. None may be
     * under way.
     */
    static void deleteCheckedCopies() throws IOException {
        for (Path folder : new Path[] {FOLDER, DOWNLOADS, UNPACKED}) {
            try (var files = Files.list(folder)) {
                files
                    .filter(file
                        -> file.getFileName().toString().matches(
                            "functions?\\d+\\.tmp(-unpacked)?"))
                    .forEach(Scratch::delete);
            }
        }
    }

    static void delete(Path path) {
        FileUtils.deleteQuietly(path.toFile());
    }

    static void release() {
        if (lock != null) {
            delete(FOLDER);
        }
    }
}
