package shop;

import geminga.junit.GemingaExtension;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;

/** Under this lifecycle, Spring asks for the URLs before JUnit has called any extension's beforeAll. */
@SpringBootTest
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class OwnContextTest extends Billing {
    @RegisterExtension
    static final GemingaExtension geminga = new GemingaExtension();

    @DynamicPropertySource
    static void pulsar(DynamicPropertyRegistry registry) {
        registry.add("spring.pulsar.client.service-url", geminga::serviceUrl);
        registry.add("spring.pulsar.admin.service-url", geminga::adminUrl);
    }

    @Override
    GemingaExtension geminga() {
        return geminga;
    }
}
