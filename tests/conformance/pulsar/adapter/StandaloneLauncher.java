package geminga.adapter;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.List;

/** Runs each broker as a real Pulsar, in the JVM of a {@link StandaloneHost}. */
final class StandaloneLauncher implements Launcher {
    private final PrintStream orders;
    private final BufferedReader answers;

    StandaloneLauncher(List<String> hostCommand) throws IOException {
        Process host =
            new ProcessBuilder(hostCommand).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        orders = new PrintStream(host.getOutputStream(), true);
        answers = host.inputReader();
    }

    /** The host makes the cluster's record, and no tenants. */
    @Override
    public void prepare(Path folder, String cluster) {}

    @Override
    public AutoCloseable start(Path folder) throws IOException {
        order("start " + folder);
        return () -> order("stop " + folder);
    }

    private synchronized void order(String order) throws IOException {
        orders.println(order);
        String answer = answers.readLine();
        if (!StandaloneHost.DONE.equals(answer))
            throw new IOException("Pulsar did not " + order + ": " + answer);
    }
}
