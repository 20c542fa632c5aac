package samples;

import org.apache.pulsar.functions.api.Context;
import org.apache.pulsar.functions.api.Function;

/** Counts equal messages in the function's state. */
public class Count implements Function<String, String> {
    @Override
    public String process(String input, Context context) {
        context.incrCounter(input, 1);
        return input + " " + context.getCounter(input);
    }
}
