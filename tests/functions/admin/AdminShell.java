import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Properties;
import org.apache.pulsar.admin.cli.PulsarAdminTool;

/**
 * Runs many commands of pulsar-admin in one JVM. Each line of the input is a command, with tabs
 * between its words. A line with a NUL and the exit code follows its output.
 */
public class AdminShell extends PulsarAdminTool {
    public AdminShell() throws Exception {
        super(new Properties());
    }

    public static void main(String[] args) throws Exception {
        System.setErr(System.out);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            // As in a real run, no command inherits a flag or a connection.
            AdminShell tool = new AdminShell();
            System.out.println(tool.run(line.split("\t")) ? "\n\0 0" : "\n\0 1");
            tool.pulsarAdminSupplier.get().close();
        }
        System.exit(0);
    }
}
