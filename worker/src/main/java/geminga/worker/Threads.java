package geminga.worker;

import java.util.Optional;
import org.apache.pulsar.functions.auth.FunctionAuthProvider;
import org.apache.pulsar.functions.instance.AuthenticationConfig;
import org.apache.pulsar.functions.instance.InstanceConfig;
import org.apache.pulsar.functions.proto.Function.FunctionDetails;
import org.apache.pulsar.functions.runtime.RuntimeCustomizer;
import org.apache.pulsar.functions.runtime.thread.ThreadRuntime;
import org.apache.pulsar.functions.runtime.thread.ThreadRuntimeFactory;
import org.apache.pulsar.functions.secretsproviderconfigurator.SecretsProviderConfigurator;
import org.apache.pulsar.functions.utils.FunctionCommon;
import org.apache.pulsar.functions.worker.ConnectorsManager;
import org.apache.pulsar.functions.worker.FunctionsManager;
import org.apache.pulsar.functions.worker.WorkerConfig;

/** Pulsar's thread runtime, with what it leaves undone. */
public final class Threads extends ThreadRuntimeFactory {
    /** Pulsar makes this class by its name, so nothing can be passed to it. */
    static Probation probation;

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
    public ThreadRuntime createContainer(InstanceConfig instance, String code, String codeName,
        String transform, String transformName, Long healthCheckSeconds) {
        probation.admit(FunctionCommon.getFullyQualifiedName(instance.getFunctionDetails()));
        Scratch.unpack(code);
        Scratch.unpack(transform);
        return super.createContainer(
            instance, code, codeName, transform, transformName, healthCheckSeconds);
    }
}
