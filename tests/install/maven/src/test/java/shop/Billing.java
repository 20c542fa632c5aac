package shop;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import geminga.junit.GemingaExtension;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.pulsar.core.PulsarTemplate;

/** No init file has the subscription, so an order is lost unless a reset waits for the listener. */
abstract class Billing {
    @Autowired Shop shop;
    @Autowired PulsarTemplate<String> template;

    abstract GemingaExtension geminga();

    private void order(String text) throws InterruptedException {
        assertThat(geminga().call("GET", "/admin/v2/persistent/public/default/orders/stats"))
                .contains("\"msgInCounter\":0,", "\"billing\"", "\"consumerName\"");
        template.send("orders", text);
        assertThat(shop.billed.poll(30, SECONDS)).isEqualTo(text);
    }

    @Test
    void anOrderIsBilled() throws Exception {
        order("tea");
    }

    @Test
    void aLostReceiptBillsTwice() throws Exception {
        geminga().fault("lose_receipt", Map.of("topic", "orders", "count", 1));
        order("cake");
        assertThat(shop.billed.poll(30, SECONDS)).isEqualTo("cake");
    }
}
