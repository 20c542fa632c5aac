package samples;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.pulsar.functions.api.Record;
import org.apache.pulsar.io.core.Source;
import org.apache.pulsar.io.core.SourceContext;

/**
 * Sends the name of each file in `folder`, and deletes the file once the broker has confirmed it.
 */
public class FolderSource implements Source<String> {
    private final Set<Path> inFlight = ConcurrentHashMap.newKeySet();
    private Path folder;

    @Override
    public void open(Map<String, Object> config, SourceContext context) {
        folder = Path.of((String) config.get("folder"));
    }

    @Override
    public Record<String> read() throws IOException, InterruptedException {
        while (true) {
            try (Stream<Path> files = Files.list(folder)) {
                Optional<Path> next = files.sorted().filter(this::claim).findFirst();
                if (next.isPresent()) {
                    return new FileRecord(next.get());
                }
            }
            Thread.sleep(20);
        }
    }

    /** A file may have been confirmed and deleted since the folder was listed. */
    private boolean claim(Path file) {
        return !inFlight.contains(file) && Files.exists(file) && inFlight.add(file);
    }

    @Override
    public void close() {}

    private class FileRecord implements Record<String> {
        private final Path file;

        FileRecord(Path file) {
            this.file = file;
        }

        @Override
        public String getValue() {
            return file.getFileName().toString();
        }

        @Override
        public void ack() {
            try {
                Files.deleteIfExists(file);
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
            inFlight.remove(file);
        }

        @Override
        public void fail() {
            inFlight.remove(file);
        }
    }
}
