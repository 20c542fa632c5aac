package geminga.adapter;

import java.nio.file.Path;

/** Runs a broker outside this JVM. It is all that differs between a run and its control. */
interface Launcher {
    String CONF = "broker.conf";

    /** Makes the folder that of a broker with its own cluster's record, and no tenants. */
    void prepare(Path folder, String cluster) throws Exception;

    /** Starts on the folder's conf file and data, and returns what stops the broker. */
    AutoCloseable start(Path folder) throws Exception;
}
