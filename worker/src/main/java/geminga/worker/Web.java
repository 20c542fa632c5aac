package geminga.worker;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.io.IOException;
import java.security.MessageDigest;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.functions.worker.rest.FunctionApiResource;
import org.apache.pulsar.functions.worker.rest.Resources;
import org.apache.pulsar.functions.worker.rest.api.v2.WorkerApiV2Resource;
import org.apache.pulsar.functions.worker.rest.api.v2.WorkerStatsApiV2Resource;
import org.eclipse.jetty.ee8.servlet.ServletContextHandler;
import org.eclipse.jetty.ee8.servlet.ServletHolder;
import org.eclipse.jetty.http.HttpFields;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.server.HttpConfiguration;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.server.handler.ContextHandlerCollection;
import org.eclipse.jetty.util.Callback;
import org.glassfish.jersey.server.ResourceConfig;
import org.glassfish.jersey.server.ServerProperties;
import org.glassfish.jersey.servlet.ServletContainer;

/** Serves Pulsar's routes of the worker at one address, to those who may run code in it. */
final class Web {
    /** As in broker/functions_worker.h. */
    private static final String KEY_HEADER = "X-Geminga-Worker-Key";
    private static final long LONGEST_WAIT_S = 20;

    private final Server server = new Server();
    private final CountDownLatch opened = new CountDownLatch(1);
    private final ServerConnector connector;
    private final Service service;
    private final String key;

    /** Takes the port at once. Without a key, it serves anyone but browsers. */
    Web(Settings settings, Service service, String key) throws Refusal {
        this.service = service;
        this.key = key;
        var http = new HttpConfiguration();
        http.setUriCompliance(UriCompliance.LEGACY);
        connector = new ServerConnector(server, 1, 1, new HttpConnectionFactory(http));
        connector.setHost(settings.bindAddress());
        connector.setPort(settings.config().getWorkerPort());
        server.addConnector(connector);
        try {
            connector.open();
        } catch (IOException e) {
            throw new Refusal("%s", Log.causes(e));
        }
    }

    int port() {
        return connector.getLocalPort();
    }

    /** Until this is called, requests wait. */
    void open() {
        opened.countDown();
    }

    void start() throws Exception {
        var routes = new ContextHandlerCollection();
        routes.addHandler(context("/admin/v3", Resources.getApiV3Resources(), true));
        routes.addHandler(context("/admin/v2", Resources.getApiV2Resources(), false));
        routes.addHandler(context("/admin", Resources.getApiV2Resources(), false));
        routes.addHandler(context("/", Resources.getRootResources(), false));
        server.setHandler(new Handler.Wrapper(routes) {
            @Override
            public boolean handle(Request request, Response response, Callback callback)
                throws Exception {
                Answer answer = answerFirst(request);
                return answer == null ? super.handle(request, response, callback)
                                      : answer.send(response, callback);
            }
        });
        server.start();
    }

    /** Routes that are not eager are set up by their first request, which keeps the start short. */
    private Handler context(String path, Set<Class<?>> resources, boolean eager) {
        var config =
            new ResourceConfig(resources).property(ServerProperties.WADL_FEATURE_DISABLE, true);
        var servlet = new ServletHolder(new ServletContainer(config));
        servlet.setInitOrder(eager ? 0 : -1);
        var context = new ServletContextHandler();
        context.setContextPath(path);
        context.addServlet(servlet, "/*");
        context.setAttribute(FunctionApiResource.ATTRIBUTE_FUNCTION_WORKER, service);
        context.setAttribute(WorkerApiV2Resource.ATTRIBUTE_WORKER_SERVICE, service);
        context.setAttribute(WorkerStatsApiV2Resource.ATTRIBUTE_WORKERSTATS_SERVICE, service);
        return context.get();
    }

    private record Answer(int status, String reason) {
        boolean send(Response response, Callback callback) {
            response.setStatus(status);
            response.getHeaders().put("Content-Type", "application/json");
            String body = JsonNodeFactory.instance.objectNode().put("reason", reason).toString();
            Content.Sink.write(response, true, body, callback);
            return true;
        }
    }

    /** Returns null for a request that goes on to Pulsar's routes. */
    private Answer answerFirst(Request request) throws InterruptedException {
        HttpFields headers = request.getHeaders();
        if (key != null && !hasKey(headers)) {
            return new Answer(
                403, "This worker serves only its broker. Use the broker's admin port");
        }
        if (key == null && isFromBrowser(headers)) {
            return new Answer(403, "A web page may not use the functions worker");
        }
        boolean asksHealth = request.getHttpURI().getPath().equals("/geminga/v1/health");
        if (!opened.await(asksHealth ? 0 : LONGEST_WAIT_S, TimeUnit.SECONDS)) {
            return new Answer(503, "The functions worker is starting, or waits for its broker");
        }
        return asksHealth ? health() : null;
    }

    private boolean hasKey(HttpFields headers) {
        String given = headers.get(KEY_HEADER);
        return given != null && MessageDigest.isEqual(key.getBytes(UTF_8), given.getBytes(UTF_8));
    }

    /**
     * The worker has no pages, so any page is foreign. admin/http/guard.c explains the last sign.
     */
    private static boolean isFromBrowser(HttpFields headers) {
        return headers.contains("Origin") || headers.contains("Sec-Fetch-Site")
            || (headers.contains("Accept-Language") && !headers.contains("Sec-Fetch-Mode"));
    }

    private Answer health() {
        try {
            service.getBrokerAdmin().topics().getSubscriptions(
                service.getWorkerConfig().getClusterCoordinationTopic());
            return new Answer(200, "The worker reaches its broker");
        } catch (PulsarAdminException e) {
            return new Answer(503, "The worker cannot use its broker: " + Log.causes(e));
        }
    }
}
