package shop;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.pulsar.annotation.PulsarListener;

@SpringBootApplication
class Shop {
    final BlockingQueue<String> billed = new LinkedBlockingQueue<>();

    @PulsarListener(topics = "orders", subscriptionName = "billing")
    void bill(String order) {
        billed.add(order);
    }
}
