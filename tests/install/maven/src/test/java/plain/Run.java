package plain;

import geminga.junit.GemingaBroker;
import java.io.PrintWriter;
import java.util.Arrays;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;

/** Runs the named test classes, and prints the failures and a count. */
public class Run {
    public static void main(String[] names) {
        var listener = new SummaryGeneratingListener();
        var classes = Arrays.stream(names).map(name -> DiscoverySelectors.selectClass("plain." + name));
        var request = LauncherDiscoveryRequestBuilder.request().selectors(classes.toList()).build();
        LauncherFactory.create().execute(request, listener);
        var summary = listener.getSummary();
        summary.printFailuresTo(new PrintWriter(System.out, true), 8);
        System.out.printf("%d passed, %d failed%n", summary.getTestsSucceededCount(), summary.getTotalFailureCount());
    }

    /** Prints the pid of a broker, which it keeps until standard input ends. */
    public static class Hold {
        public static void main(String[] none) throws Exception {
            try (GemingaBroker broker = GemingaBroker.start("topics: [orders]")) {
                System.out.println(broker.pid());
                System.in.read();
            }
        }
    }
}
