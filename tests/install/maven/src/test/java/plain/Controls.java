package plain;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static plain.Scopes.TOPICS;

import geminga.junit.Fault;
import geminga.junit.FoundMessage;
import geminga.junit.GemingaBroker;
import geminga.junit.GemingaException;
import geminga.junit.GemingaExtension;
import geminga.junit.GemingaOptions;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

class Controls {
    private static final GemingaOptions OPTIONS = new GemingaOptions();

    @RegisterExtension
    final GemingaExtension geminga = new GemingaExtension(OPTIONS.initResource("/init.yaml").set("clusterName", "east"));

    private static GemingaException fails(String words, Executable action) {
        GemingaException failure = assertThrows(GemingaException.class, action);
        assertTrue(failure.getMessage().contains(words), failure.getMessage());
        return failure;
    }

    @Test
    void aResourceAndASettingApply() {
        assertTrue(geminga.call("GET", TOPICS).contains("from-resource"));
        assertEquals("[\"east\"]", geminga.call("GET", "/admin/v2/clusters"));
    }

    @Test
    void aSearchFindsWhatWasImported() {
        String value = "{\"n\":[9007199254740993,\"},\\\"\"]}";
        geminga.importMessages("a+b", "{\"value\":" + value + ",\"key\":\"k&\",\"properties\":{\"p\":\"$1\\n\\u001b\"}}\n{\"value\":\"other\"}");
        List<FoundMessage> found = geminga.search("a+b", Map.of("key", "k&", "where", List.of("value.n[0] > 1", "size > 1")));
        assertEquals(1, found.size());
        assertEquals(value, found.get(0).value());
        assertEquals(Map.of("p", "$1\n\033"), found.get(0).properties());
        found = geminga.searchNamespace("public/default", Map.of("text", "OTHER", "since", found.get(0).publishTime()));
        assertEquals("other", found.get(0).value());
        assertEquals(2, geminga.search(found.get(0).topic()).size());
        fails("column 1", () -> geminga.search("a+b", Map.of("where", "n > 1")));
    }

    @Test
    void theClockMovesUntilAReset() {
        geminga.advance(Duration.ofDays(400));
        assertEquals(400, Duration.between(Instant.now(), geminga.now()).plusHours(1).toDays());
        geminga.reset();
        assertEquals(0, Duration.between(Instant.now(), geminga.now()).toHours());
    }

    @Test
    void aFaultStrikesUntilItIsRemoved() {
        Fault fault = geminga.fault("fail_admin", Map.of("status", 503, "topic", "from\\-resource"));
        String stats = TOPICS + "/from-resource/stats";
        assertEquals(503, fails("GET " + stats, () -> geminga.call("GET", stats)).status());
        assertEquals(1, fault.hits());
        fault.remove();
        fault.remove();
        geminga.call("GET", stats);

        geminga.fault("{\"kind\": \"fail_admin\"}");
        fails("500", () -> geminga.call("GET", stats));
        geminga.clearFaults();
        geminga.call("GET", stats);
        assertEquals(400, fails("lose_receipt", () -> geminga.fault("no \"such\" kind", Map.of())).status());
    }

    @Test
    void aBadStartSaysWhy() {
        fails("topcis", () -> GemingaBroker.start("topcis: [orders]"));
        fails("absent.yaml", () -> GemingaBroker.start(OPTIONS.initResource("absent.yaml")));
        fails("absent.yaml", () -> GemingaBroker.start(OPTIONS.initFile(Path.of("absent.yaml"))));
        fails("maxMessageSize", () -> GemingaBroker.start(OPTIONS.set("maxMessageSize", "large")));
        fails("brokerServiceUrlTls", geminga::serviceUrlTls);
    }

    @Test
    void aPlainBrokerEndsWhenItIsClosed(@TempDir Path folder) throws Exception {
        Path init = Files.writeString(folder.resolve("my init.yaml"), "topics: [from-file]");
        GemingaBroker broker = GemingaBroker.start(OPTIONS.initFile(init));
        assertTrue(broker.call("GET", TOPICS).contains("from-file"));
        Thread.currentThread().interrupt();
        broker.close();
        assertTrue(Thread.interrupted());
        broker.close();
        assertFalse(ProcessHandle.of(broker.pid()).isPresent());
        assertTrue(broker.log().contains("Stopped"));
        fails("has ended", broker::reset);
    }

    @Test
    void aTokenOpensTheControls() throws Exception {
        byte[] key = "k".repeat(32).getBytes();
        Base64.Encoder base64 = Base64.getUrlEncoder().withoutPadding();
        String claims = base64.encodeToString("{\"alg\":\"HS256\"}".getBytes()) + "."
                + base64.encodeToString("{\"sub\":\"admin\"}".getBytes());
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(key, "HmacSHA256"));
        String token = claims + "." + base64.encodeToString(mac.doFinal(claims.getBytes()));
        GemingaOptions locked = OPTIONS.set("authenticationEnabled", true)
                .set("authenticationProviders", "org.apache.pulsar.broker.authentication.AuthenticationProviderToken")
                .set("tokenSecretKey", "data:;base64," + Base64.getEncoder().encodeToString(key))
                .set("superUserRoles", "admin");
        try (GemingaBroker without = GemingaBroker.start(locked);
                GemingaBroker with = GemingaBroker.start(locked.token(token))) {
            fails("401", without::reset);
            with.reset();
        }
    }
}
