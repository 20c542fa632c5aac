package geminga;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.pulsar.client.admin.PulsarAdmin;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.client.api.Authentication;
import org.apache.pulsar.client.api.AuthenticationFactory;
import org.apache.pulsar.client.api.ClientBuilder;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.PulsarClientException;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.impl.auth.AuthenticationBasic;
import org.apache.pulsar.common.policies.data.AuthAction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Logging in and grants, all over TLS. The role "app" may use public/default. */
class AccessTest {
    static final String GEMINGA = System.getenv("GEMINGA");
    static final String TOPIC = BrokerTest.TOPIC;
    static final String KEY = "data:,0123456789abcdef0123456789abcdef";
    static final String BCRYPT_OF_SESAME = "$2b$05$YGoMnotxmR/jQT3wqFpCv.25Wh1w2ydyAw7lWpPsyjnqoWQZo0AuG";

    @TempDir Path folder;
    Process broker;
    JsonNode urls;
    PulsarAdmin root;

    String run(String... command) throws Exception {
        Process process = new ProcessBuilder(command).directory(folder.toFile()).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes()).strip();
        assertEquals(0, process.waitFor(), output);
        return output;
    }

    String file(String name) {
        return folder.resolve(name).toString();
    }

    void certify(String name, String flags) throws Exception {
        run(("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=%1$s -keyout %1$s.key -out %1$s.pem %2$s")
                .formatted(name, flags).split(" "));
    }

    Authentication token(String role, String lifetime) throws Exception {
        return AuthenticationFactory.token(run(GEMINGA, "tokens", "create", "-sk", KEY, "-s", role, "-e=" + lifetime));
    }

    static Authentication password(String password) {
        var basic = new AuthenticationBasic();
        basic.configure(Map.of("userId", "app", "password", password));
        return basic;
    }

    Authentication login(String method) throws Exception {
        return switch (method) {
            case "token" -> token("app", "1h");
            case "tls" -> AuthenticationFactory.TLS(file("app.pem"), file("app.key"));
            default -> password("sesame");
        };
    }

    ClientBuilder client(Authentication login, String url) {
        return PulsarClient.builder().serviceUrl(urls.get(url).asText()).authentication(login)
                .tlsTrustCertsFilePath(file("ca.pem")).enableTlsHostnameVerification(true);
    }

    PulsarAdmin admin(Authentication login) throws Exception {
        return PulsarAdmin.builder().serviceHttpUrl(urls.get("webServiceUrlTls").asText()).authentication(login)
                .tlsTrustCertsFilePath(file("ca.pem")).enableTlsHostnameVerification(true).build();
    }

    @BeforeEach
    void startBroker() throws Exception {
        certify("ca", "");
        certify("localhost", "-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost");
        certify("app", "-CA ca.pem -CAkey ca.key");
        var command = new ArrayList<>(List.of(GEMINGA, "serve", "--data-dir=data", "--ready-file=ready.json"));
        for (String setting : List.of("brokerServicePort=0", "webServicePort=0", "brokerServicePortTls=0",
                "webServicePortTls=0", "advertisedAddress=localhost", "tlsCertificateFilePath=localhost.pem",
                "tlsKeyFilePath=localhost.key", "tlsTrustCertsFilePath=ca.pem", "authenticationEnabled=true",
                "authenticationProviders=token,tls,basic", "tokenSecretKey=" + KEY,
                "basicAuthConf=data:,app:" + BCRYPT_OF_SESAME, "authorizationEnabled=true", "superUserRoles=root")) {
            command.add("--set=" + setting);
        }
        broker = new ProcessBuilder(command).directory(folder.toFile())
                .redirectError(folder.resolve("log").toFile()).start();
        BrokerTest.eventually(() -> Files.exists(folder.resolve("ready.json")));
        urls = new ObjectMapper().readTree(folder.resolve("ready.json").toFile());
        root = admin(token("root", "1h"));
        root.namespaces().grantPermissionOnNamespace("public/default", "app",
                Set.of(AuthAction.produce, AuthAction.consume));
    }

    @AfterEach
    void stopBroker() throws Exception {
        broker.destroy();
        root.close();
        assertEquals(0, broker.waitFor(), Files.readString(folder.resolve("log")));
    }

    @ParameterizedTest
    @CsvSource({"token,brokerServiceUrlTls", "tls,brokerServiceUrlTls", "basic,brokerServiceUrlTls",
            "tls,webServiceUrlTls"})
    void aLoginOpensWhatWasGrantedAndNoMore(String method, String url) throws Exception {
        root.namespaces().createNamespace("public/closed");
        try (var client = client(login(method), url).enableTransaction(true).build(); var app = admin(login(method))) {
            var consumer = client.newConsumer(Schema.STRING).topic(TOPIC).subscriptionName("s").subscribe();
            var producer = client.newProducer(Schema.STRING).topic(TOPIC).sendTimeout(0, SECONDS).create();
            var transaction = client.newTransaction().build().get();
            String large = "x".repeat(1_000_000);
            producer.newMessage(transaction).value(large).send();
            transaction.commit().get();
            assertEquals(List.of(large), BrokerTest.values(BrokerTest.receive(consumer, 1)));
            assertEquals(List.of("s"), app.topics().getSubscriptions(TOPIC));

            Class<? extends PulsarClientException> refusal = url.startsWith("web")
                    ? PulsarClientException.class : PulsarClientException.AuthorizationException.class;
            assertThrows(refusal, client.newProducer().topic("public/closed/t")::create);
            assertThrows(PulsarAdminException.NotAuthorizedException.class, () -> app.topics().delete(TOPIC, true));
            assertThrows(PulsarAdminException.NotAuthorizedException.class,
                    () -> app.namespaces().getPolicies("public/default"));
        }
        assertEquals(List.of(), root.namespaces().getTopics("public/closed"));
    }

    @Test
    void badCredentialsAreRefused() throws Exception {
        for (Authentication login : List.of(token("app", "-1m"), password("barley"))) {
            try (var client = client(login, "brokerServiceUrlTls").build(); var app = admin(login)) {
                assertThrows(PulsarClientException.AuthenticationException.class,
                        client.newProducer().topic(TOPIC)::create);
                assertThrows(PulsarAdminException.NotAuthorizedException.class, () -> app.clusters().getClusters());
            }
        }
    }

    @Test
    void revokingAGrantDisconnectsItsProducerAndNotItsConsumer() throws Exception {
        try (var client = client(login("token"), "brokerServiceUrlTls").build()) {
            var producer = client.newProducer().topic(TOPIC).create();
            client.newConsumer().topic(TOPIC).subscriptionName("s").subscribe();
            root.namespaces().grantPermissionOnNamespace("public/default", "app", Set.of(AuthAction.consume));

            var stats = root.topics().getStats(TOPIC);
            assertEquals(List.of(), stats.getPublishers());
            assertEquals(1, stats.getSubscriptions().get("s").getConsumers().size());
            BrokerTest.eventually(() -> !producer.isConnected());
        }
    }
}
