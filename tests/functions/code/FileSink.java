package samples;

import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.pulsar.functions.api.Record;
import org.apache.pulsar.io.core.Sink;
import org.apache.pulsar.io.core.SinkContext;

/** Appends each message to `file` as a line, and then acknowledges it. */
public class FileSink implements Sink<String> {
    private Path file;

    @Override
    public void open(Map<String, Object> config, SinkContext context) {
        file = Path.of((String) config.get("file"));
    }

    @Override
    public void write(Record<String> record) throws IOException {
        Files.writeString(file, record.getValue() + "\n", CREATE, APPEND);
        record.ack();
    }

    @Override
    public void close() {}
}
