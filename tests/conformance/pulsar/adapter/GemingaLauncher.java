package geminga.adapter;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Runs each broker as a process of Geminga. */
record GemingaLauncher(String program) implements Launcher {
    private static final String READY = "ready.json";
    private static final List<String> STANDARD_THINGS = List.of("namespaces/public/default",
        "tenants/public", "namespaces/pulsar/system", "tenants/pulsar");

    /** This first start has no authentication, whatever the test's broker will ask for. */
    @Override
    public void prepare(Path folder, String cluster) throws Exception {
        try (var running = serve(folder, "--set=clusterName=" + cluster,
                 "--set=brokerServicePort=0", "--set=webServicePort=0")) {
            var urls = new ObjectMapper().readTree(folder.resolve(READY).toFile());
            for (String path : STANDARD_THINGS)
                delete(urls.get("webServiceUrl").asText() + "/admin/v2/" + path);
        }
    }

    @Override
    public AutoCloseable start(Path folder) throws Exception {
        return serve(folder, "--config=" + folder.resolve(CONF));
    }

    private static void delete(String url) throws IOException {
        var call = (HttpURLConnection) URI.create(url).toURL().openConnection();
        call.setRequestMethod("DELETE");
        call.getInputStream().close();
    }

    private AutoCloseable serve(Path folder, String... flags) throws Exception {
        Path ready = folder.resolve(READY);
        Files.deleteIfExists(ready);
        var command = new ArrayList<>(List.of(
            program, "serve", "--ready-file=" + ready, "--data-dir=" + folder.resolve("data")));
        command.addAll(List.of(flags));
        Process process = new ProcessBuilder(command).inheritIO().start();
        while (!Files.exists(ready)) {
            if (!process.isAlive())
                throw new IOException("Geminga did not start");
            Thread.sleep(2);
        }
        return () -> {
            process.destroy();
            // A sanitizer's finding, a leak included, shows in the exit code.
            int status = process.onExit().join().exitValue();
            if (status != 0)
                Events.send("crashed", "Geminga exited with " + status);
        };
    }
}
