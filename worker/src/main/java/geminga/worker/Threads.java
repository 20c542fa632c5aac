package geminga.worker;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import org.apache.pulsar.common.nar.FileUtils;
import org.apache.pulsar.common.nar.NarUnpacker;
import org.apache.pulsar.functions.auth.FunctionAuthProvider;
import org.apache.pulsar.functions.instance.AuthenticationConfig;
import org.apache.pulsar.functions.instance.InstanceConfig;
import org.apache.pulsar.functions.proto.Function.FunctionDetails;
import org.apache.pulsar.functions.runtime.RuntimeCustomizer;
import org.apache.pulsar.functions.runtime.thread.ThreadRuntime;
import org.apache.pulsar.functions.runtime.thread.ThreadRuntimeFactory;
import org.apache.pulsar.functions.secretsproviderconfigurator.SecretsProviderConfigurator;
import org.apache.pulsar.functions.worker.ConnectorsManager;
import org.apache.pulsar.functions.worker.FunctionsManager;
import org.apache.pulsar.functions.worker.WorkerConfig;

/** Pulsar's thread runtime, with what it leaves undone. */
public final class Threads extends ThreadRuntimeFactory {
    /** Where each archive was unpacked. Equal archives of one name share a folder. */
    private final Map<File, File> unpacked = new HashMap<>();

    /**
     * Functions log in as the worker does. Pulsar has them do so only if the worker has a login of
     * its own.
     */
    @Override
    public void initialize(WorkerConfig config, AuthenticationConfig none,
        SecretsProviderConfigurator secrets, ConnectorsManager connectors,
        FunctionsManager functions, Optional<FunctionAuthProvider> provider,
        Optional<RuntimeCustomizer> customizer) throws Exception {
        var login =
            AuthenticationConfig.builder()
                .clientAuthenticationPlugin(config.getBrokerClientAuthenticationPlugin())
                .clientAuthenticationParameters(config.getBrokerClientAuthenticationParameters())
                .useTls(config.getPulsarServiceUrl().startsWith("pulsar+ssl:"))
                .tlsTrustCertsFilePath(config.getBrokerClientTrustCertsFilePath())
                .tlsAllowInsecureConnection(config.isTlsAllowInsecureConnection())
                .tlsHostnameVerificationEnable(config.isTlsEnableHostnameVerification())
                .build();
        super.initialize(config, login, secrets, connectors, functions, provider, customizer);
    }

    /** Pulsar would accept a function in another language, and then never start it. */
    @Override
    public void doAdmissionChecks(FunctionDetails details) {
        if (details.getRuntime() != FunctionDetails.Runtime.JAVA) {
            throw new IllegalArgumentException(
                "Geminga's worker runs only Java, and not Python or Go");
        }
    }

    @Override
    public synchronized ThreadRuntime createContainer(InstanceConfig instance, String code,
        String codeName, String transform, String transformName, Long healthCheckSeconds) {
        var before = new HashSet<>(unpacked.values());
        unpacked.keySet().removeIf(archive -> !archive.exists());
        unpack(code);
        unpack(transform);
        before.removeAll(unpacked.values());
        before.forEach(folder -> Scratch.delete(folder.toPath()));
        return super.createContainer(
            instance, code, codeName, transform, transformName, healthCheckSeconds);
    }

    /** Pulsar deletes an instance's download when it stops, but not what it has unpacked of it. */
    private void unpack(String path) {
        File archive = path == null ? null : new File(path);
        if (archive != null && archive.toPath().startsWith(Scratch.DOWNLOADS)
            && FileUtils.mayBeANarArchive(archive)) {
            try {
                unpacked.put(archive, NarUnpacker.unpackNar(archive, Scratch.UNPACKED.toFile()));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
