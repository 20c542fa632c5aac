package shop;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.common.functions.FunctionConfig;
import org.apache.pulsar.common.io.SinkConfig;
import org.apache.pulsar.common.io.SourceConfig;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.pulsar.function.PulsarFunction;
import org.springframework.pulsar.function.PulsarFunctionOperations.FunctionStopPolicy;
import org.springframework.pulsar.function.PulsarSink;
import org.springframework.pulsar.function.PulsarSource;

/** Declares a source, a function and a sink in a row, and runs until its input ends. */
@SpringBootApplication
public class Shop {
    public static void main(String[] args) throws IOException {
        try (ConfigurableApplicationContext context = SpringApplication.run(Shop.class, args)) {
            System.in.readAllBytes();
        }
    }

    @Bean
    PulsarSource folder(@Value("${nar}") String nar, @Value("${folder}") String folder) {
        SourceConfig config = new SourceConfig();
        config.setTenant("public");
        config.setNamespace("default");
        config.setName("folder");
        config.setArchive(nar);
        config.setTopicName("in");
        config.setConfigs(Map.of("folder", folder));
        return new PulsarSource(config, FunctionStopPolicy.DELETE, null);
    }

    @Bean
    PulsarFunction exclaim(@Value("${jar}") String jar) {
        FunctionConfig config = new FunctionConfig();
        config.setTenant("public");
        config.setNamespace("default");
        config.setName("exclaim");
        config.setJar(jar);
        config.setClassName("samples.Exclaim");
        config.setInputs(List.of("in"));
        config.setOutput("out");
        config.setSubscriptionPosition(SubscriptionInitialPosition.Earliest);
        return new PulsarFunction(config, FunctionStopPolicy.NONE, null);
    }

    @Bean
    PulsarSink file(@Value("${nar}") String nar, @Value("${file}") String file) {
        SinkConfig config = new SinkConfig();
        config.setTenant("public");
        config.setNamespace("default");
        config.setName("file");
        config.setArchive(nar);
        config.setInputs(List.of("out"));
        config.setConfigs(Map.of("file", file));
        config.setSourceSubscriptionPosition(SubscriptionInitialPosition.Earliest);
        return new PulsarSink(config, FunctionStopPolicy.STOP, null);
    }
}
