package geminga.worker;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.pulsar.client.admin.Packages;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.client.admin.PulsarAdminException.ConflictException;
import org.apache.pulsar.client.admin.PulsarAdminException.NotFoundException;
import org.apache.pulsar.functions.proto.Function.FunctionMetaData;
import org.apache.pulsar.functions.worker.FunctionMetaDataManager;
import org.apache.pulsar.packages.management.core.common.PackageMetadata;

/**
 * The packages in which the worker keeps uploaded code. Pulsar names each after its function and
 * that function's version, and deletes none, so a name could not be used twice. A mark tells them
 * from users' own packages. A `name` is a package's URL without its version.
 */
record Uploads(Packages packages, FunctionMetaDataManager components) {
    static final String TAKEN = " is taken, and the worker would keep this upload under that name. "
        + "Delete that package, or upload the code as a package and give its URL";
    private static final Map<String, String> MARK = Map.of("keptBy", "functions-worker");

    void store(PackageMetadata metadata, String url, String file) throws PulsarAdminException {
        deleteIfSpare(url);
        metadata.setProperties(MARK);
        try {
            packages.upload(metadata, url, file);
        } catch (PulsarAdminException e) {
            throw e.getStatusCode() == 409 ? new ConflictException(null, url + TAKEN, 409) : e;
        }
    }

    /**
     * An update of a package's metadata drops the mark. Call this before a change, while the
     * component's record still tells that its code was uploaded, by having a file's name.
     */
    void restoreMark(String name) throws PulsarAdminException {
        for (FunctionMetaData component : all()) {
            String url = component.getPackageLocation().getPackagePath();
            if (!url.startsWith(name + "@")
                || component.getPackageLocation().getOriginalFileName().isEmpty()) {
                continue;
            }
            try {
                PackageMetadata metadata = packages.getMetadata(url);
                // One that has no mark and was never updated is a user's, in the place of ours.
                if (!isMarked(metadata)
                    && metadata.getModificationTime() != metadata.getCreateTime()) {
                    metadata.setProperties(new HashMap<>(propertiesOf(metadata)));
                    metadata.getProperties().putAll(MARK);
                    packages.updateMetadata(url, metadata);
                }
            } catch (NotFoundException none) {
                // A user has deleted it.
            }
        }
    }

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
            if (!isInUse(url) && isMarked(packages.getMetadata(url))) {
                packages.delete(url);
            }
        } catch (NotFoundException none) {
            // The name is free.
        }
    }

    private boolean isInUse(String url) {
        return all().stream().anyMatch(component
            -> url.equals(component.getPackageLocation().getPackagePath())
                || url.equals(component.getTransformFunctionPackageLocation().getPackagePath()));
    }

    private List<FunctionMetaData> all() {
        return components.getAllFunctionMetaData();
    }

    private static boolean isMarked(PackageMetadata metadata) {
        return propertiesOf(metadata).entrySet().containsAll(MARK.entrySet());
    }

    private static Map<String, String> propertiesOf(PackageMetadata metadata) {
        return Objects.requireNonNullElse(metadata.getProperties(), Map.of());
    }
}
