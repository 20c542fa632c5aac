package geminga.worker;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.util.Map;
import javax.ws.rs.core.Response.Status;
import org.apache.commons.lang3.StringUtils;
import org.apache.pulsar.client.admin.Packages;
import org.apache.pulsar.client.admin.PulsarAdmin;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.client.admin.PulsarAdminException.NotFoundException;
import org.apache.pulsar.common.util.RestException;
import org.apache.pulsar.functions.proto.Function.FunctionDetails.ComponentType;
import org.apache.pulsar.functions.worker.PulsarWorkerService;
import org.apache.pulsar.functions.worker.WorkerUtils;
import org.apache.pulsar.functions.worker.rest.api.FunctionsImpl;
import org.apache.pulsar.functions.worker.rest.api.FunctionsImplV2;
import org.apache.pulsar.functions.worker.rest.api.SinksImpl;
import org.apache.pulsar.functions.worker.rest.api.SourcesImpl;
import org.apache.pulsar.functions.worker.service.api.Functions;
import org.apache.pulsar.functions.worker.service.api.FunctionsV2;
import org.apache.pulsar.functions.worker.service.api.Sinks;
import org.apache.pulsar.functions.worker.service.api.Sources;
import org.apache.pulsar.packages.management.core.common.PackageMetadata;

/** Pulsar's worker service, with the places where this worker steps in. */
final class Service extends PulsarWorkerService {
    /** Pulsar's verb for each change, and the log's word for it. */
    private static final Map<String, String> CHANGES =
        Map.of("register", "Created", "update", "Updated", "deregister", "Deleted");

    private final Changes changes = new Changes(this);
    /** Runs after each request that may have written to the worker's records. */
    volatile Runnable afterWrite;

    private final FunctionsImpl plainFunctions = new FunctionsImpl(() -> this) {
        @Override
        protected File getPackageFile(ComponentType type, String url, String old,
            InputStream upload) throws IOException, PulsarAdminException {
            return isNew(url, old, upload) ? WorkerUtils.dumpToTmpFile(upload)
                                           : super.getPackageFile(type, url, old, upload);
        }
    };
    private final SourcesImpl plainSources = new SourcesImpl(() -> this) {
        @Override
        protected File getPackageFile(ComponentType type, String url, String old,
            InputStream upload) throws IOException, PulsarAdminException {
            return isNew(url, old, upload) ? WorkerUtils.dumpToTmpFile(upload)
                                           : super.getPackageFile(type, url, old, upload);
        }
    };
    private final SinksImpl plainSinks = new SinksImpl(() -> this) {
        @Override
        protected File getPackageFile(ComponentType type, String url, String old,
            InputStream upload) throws IOException, PulsarAdminException {
            return isNew(url, old, upload) ? WorkerUtils.dumpToTmpFile(upload)
                                           : super.getPackageFile(type, url, old, upload);
        }
    };

    /**
     * Whether an update brings its code along. Pulsar would drop that, keep the old code, and
     * report success.
     */
    private static boolean isNew(String url, String old, InputStream upload) {
        if (upload == null || StringUtils.isNotBlank(url)) {
            return false;
        }
        if (old.startsWith("file") || old.startsWith("http")) {
            throw new IllegalArgumentException("Its code is at " + old
                + ", which an upload cannot replace. Give a URL, or delete it first");
        }
        return true;
    }

    @Override
    public Functions<PulsarWorkerService> getFunctions() {
        return Proxies.of(Functions.class, plainFunctions, call -> serve("function", call));
    }

    @Override
    public FunctionsV2<PulsarWorkerService> getFunctionsV2() {
        return Proxies.of(FunctionsV2.class, new FunctionsImplV2(plainFunctions),
            call -> serve("function", call));
    }

    @Override
    public Sources<PulsarWorkerService> getSources() {
        return Proxies.of(Sources.class, plainSources, call -> serve("source", call));
    }

    @Override
    public Sinks<PulsarWorkerService> getSinks() {
        return Proxies.of(Sinks.class, plainSinks, call -> serve("sink", call));
    }

    private Object serve(String kind, Proxies.Call call) throws Throwable {
        if (call.name().endsWith("FunctionState")) {
            throw new RestException(Status.NOT_IMPLEMENTED, NoState.REASON);
        }
        String done = CHANGES.get(call.name().replaceFirst("(Function|Source|Sink)$", ""));
        try {
            return done == null ? call.proceed() : changes.make(done, kind, call);
        } finally {
            if (call.name().matches("(register|update|deregister|start|stop).*")) {
                afterWrite.run();
            }
        }
    }

    Uploads uploads() {
        return new Uploads(super.getBrokerAdmin().packages(), getFunctionMetaDataManager());
    }

    @Override
    public PulsarAdmin getBrokerAdmin() {
        PulsarAdmin admin = super.getBrokerAdmin();
        if (admin == null) {
            return null;
        }
        Packages packages = Proxies.of(Packages.class, admin.packages(), this::servePackages);
        return Proxies.of(PulsarAdmin.class, admin,
            call -> call.name().equals("packages") ? packages : call.proceed());
    }

    /**
     * What a change uploads is the worker's own. Pulsar's client drops a failed download's
     * reason.
     */
    private Object servePackages(Proxies.Call call) throws Throwable {
        Object[] arguments = call.arguments();
        if (call.name().equals("upload") && changes.isMadeByThisThread()) {
            uploads().store(
                (PackageMetadata) arguments[0], (String) arguments[1], (String) arguments[2]);
            return null;
        }
        try {
            return call.proceed();
        } catch (NotFoundException e) {
            if (!call.name().equals("download")) {
                throw e;
            }
            throw new NotFoundException(
                null, "The package " + arguments[0] + " does not exist", e.getStatusCode());
        }
    }
}
