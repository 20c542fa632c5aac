package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import geminga.junit.GemingaExtension;
import java.util.HashSet;
import java.util.Set;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;

@SpringBootTest
abstract class CachedContext extends Billing {
    @RegisterExtension
    static final GemingaExtension geminga = new GemingaExtension();

    private static final Set<Shop> shops = new HashSet<>();

    @DynamicPropertySource
    static void pulsar(DynamicPropertyRegistry registry) {
        registry.add("spring.pulsar.client.service-url", geminga::serviceUrl);
        registry.add("spring.pulsar.admin.service-url", geminga::adminUrl);
    }

    @Override
    GemingaExtension geminga() {
        return geminga;
    }

    @AfterEach
    void allTestsHaveOneContext() {
        shops.add(shop);
        assertEquals(1, shops.size());
    }
}
