package geminga.worker;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.commons.io.FileUtils;
import org.apache.pulsar.common.nar.NarUnpacker;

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

    /** Where each download was unpacked. Equal archives of one name share a folder. */
    private static final Map<File, File> unpacked = new HashMap<>();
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
                // Its worker may still be starting. Or it was killed before it could lock, or one
                // of its threads made the folder again as it ended.
                String[] names = folder.toFile().list();
                return isOlder(folder.toFile(), 60_000) && names != null
                    && Arrays.stream(names).allMatch(
                        name -> name.matches("unlocked|downloads|pulsar-nar"));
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

    /** Does what Pulsar would, to know the folder. The path may be null. */
    static synchronized void unpack(String path) {
        File archive = path == null ? null : new File(path);
        if (archive != null && archive.toPath().startsWith(DOWNLOADS)
            && org.apache.pulsar.common.nar.FileUtils.mayBeANarArchive(archive)) {
            try {
                letGo(unpacked.put(archive, NarUnpacker.unpackNar(archive, UNPACKED.toFile())));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    /** Pulsar deletes a stopped instance's download, but not its folders or what was unpacked. */
    static synchronized void tidy() {
        for (File archive : List.copyOf(unpacked.keySet())) {
            if (!archive.exists()) {
                letGo(unpacked.remove(archive));
            }
        }
        deleteEmptyFoldersIn(DOWNLOADS.toFile());
    }

    /** Archives of one name have their folders and locks in one parent. */
    private static void letGo(File folder) {
        if (folder != null && !unpacked.containsValue(folder)) {
            boolean hasSibling = unpacked.values().stream().anyMatch(
                other -> other.getParent().equals(folder.getParent()));
            delete((hasSibling ? folder : folder.getParentFile()).toPath());
        }
    }

    /** A new folder is about to get its download. */
    private static void deleteEmptyFoldersIn(File parent) {
        for (File folder :
            Objects.requireNonNullElse(parent.listFiles(File::isDirectory), new File[0])) {
            boolean isOld = isOlder(folder, 5000);
            deleteEmptyFoldersIn(folder);
            if (isOld) {
                folder.delete();
            }
        }
    }

    private static boolean isOlder(File file, long ms) {
        return file.lastModified() < System.currentTimeMillis() - ms;
    }

    private static void delete(Path path) {
        FileUtils.deleteQuietly(path.toFile());
    }

    static void release() {
        if (lock != null) {
            delete(FOLDER);
        }
    }
}
