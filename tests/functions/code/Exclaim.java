package samples;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import org.apache.pulsar.functions.api.Context;
import org.apache.pulsar.functions.api.Function;

/** Adds the user configuration's `mark`, or "!", to each message, and throws at "fail". */
public class Exclaim implements Function<String, String> {
    private String prefix = "";

    /** A test makes another release of the jar by adding prefix.txt to it. */
    @Override
    public void initialize(Context context) throws IOException {
        try (InputStream text = Exclaim.class.getResourceAsStream("/prefix.txt")) {
            if (text != null) {
                prefix = new String(text.readAllBytes(), StandardCharsets.UTF_8);
            }
        }
    }

    @Override
    public String process(String input, Context context) {
        if (input.equals("fail")) {
            throw new IllegalArgumentException("Told to fail");
        }
        return prefix + input + context.getUserConfigValueOrDefault("mark", "!");
    }
}
