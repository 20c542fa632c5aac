package geminga.worker;

import java.util.Map;
import java.util.function.Predicate;
import org.apache.pulsar.client.admin.Packages;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.client.admin.PulsarAdminException.NotFoundException;
import org.apache.pulsar.packages.management.core.common.PackageMetadata;

/**
 * The packages in which the worker keeps uploaded code. Pulsar names each after its function and
 * that function's version, and deletes none, so a name could not be used twice. A mark tells them
 * from users' own packages.
 */
record Uploads(Packages packages, Predicate<String> inUse) {
    private static final Map<String, String> MARK = Map.of("keptBy", "functions-worker");

    void store(PackageMetadata metadata, String url, String file) throws PulsarAdminException {
        deleteIfSpare(url);
        metadata.setProperties(MARK);
        packages.upload(metadata, url, file);
    }

    /** @param name is a URL without a version */
    void deleteSpareVersions(String name) throws PulsarAdminException {
        try {
            for (String version : packages.listPackageVersions(name)) {
                deleteIfSpare(name + "@" + version);
            }
        } catch (NotFoundException none) {
            // Its code came from elsewhere.
        }
    }

    private void deleteIfSpare(String url) throws PulsarAdminException {
        try {
            if (!inUse.test(url) && MARK.equals(packages.getMetadata(url).getProperties())) {
                packages.delete(url);
            }
        } catch (NotFoundException none) {
            // The name is free.
        }
    }
}
