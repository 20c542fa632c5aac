package geminga.junit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;

/**
 * How to start a broker. Options never change, and each method returns a changed copy. Of the three
 * ways to give an init file, the last one called wins.
 *
 * <pre>{@code
 * new GemingaOptions().initResource("init.yaml").set("allowAutoTopicCreation", false)
 * }</pre>
 */
public final class GemingaOptions {
    interface Init {
        byte[] read() throws IOException;
    }

    private static final Map<String, String> DEFAULTS = Map.of("brokerServicePort", "0", "webServicePort", "0");

    final Init init;
    final Map<String, String> settings;
    final String token;

    /** Describes an empty broker, on free ports of the loopback interface. */
    public GemingaOptions() {
        this(() -> new byte[0], DEFAULTS, null);
    }

    private GemingaOptions(Init init, Map<String, String> settings, String token) {
        this.init = init;
        this.settings = settings;
        this.token = token;
    }

    /** Takes the text of an init file, which may be empty. */
    public GemingaOptions init(String text) {
        Objects.requireNonNull(text);
        return new GemingaOptions(() -> text.getBytes(UTF_8), settings, token);
    }

    /** Takes the path of an init file, which is read when a broker starts. */
    public GemingaOptions initFile(Path path) {
        Objects.requireNonNull(path);
        return new GemingaOptions(() -> Files.readAllBytes(path), settings, token);
    }

    /** Takes an init file by its name from the root of the class path, such as {@code init.yaml}. */
    public GemingaOptions initResource(String name) {
        String fromRoot = name.replaceFirst("^/", "");
        ClassLoader loader = Objects.requireNonNullElse(
                Thread.currentThread().getContextClassLoader(), GemingaOptions.class.getClassLoader());
        Init resource = () -> {
            try (InputStream stream = loader.getResourceAsStream(fromRoot)) {
                if (stream == null) {
                    throw new FileNotFoundException("The class path has no " + name);
                }
                return stream.readAllBytes();
            }
        };
        return new GemingaOptions(resource, settings, token);
    }

    /** Sets a key of the broker's conf file. */
    public GemingaOptions set(String key, Object value) {
        Map<String, String> changed = new LinkedHashMap<>(settings);
        changed.put(Objects.requireNonNull(key), value.toString());
        return new GemingaOptions(init, changed, token);
    }

    /** Gives a super-user's token, which the controls need once the settings turn authentication on. */
    public GemingaOptions token(String token) {
        return new GemingaOptions(init, settings, Objects.requireNonNull(token));
    }
}
