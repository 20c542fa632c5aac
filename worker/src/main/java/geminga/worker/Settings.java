package geminga.worker;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonMappingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.dataformat.yaml.YAMLMapper;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.commons.lang3.StringUtils;
import org.apache.pulsar.functions.worker.WorkerConfig;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The defaults, a functions_worker.yml, the PF_ variables and the broker's word, each over the one
 * before.
 */
record Settings(WorkerConfig config, String bindAddress) {
    static final boolean IN_CONTAINER = "1".equals(System.getenv("GEMINGA_CONTAINER"));

    private static final Logger LOG = LoggerFactory.getLogger(Settings.class);
    private static final ObjectMapper YAML = new YAMLMapper();
    private static final String BEHIND_BROKER =
        "Run the worker beside the broker, which does that for it, with functionsWorkerEnabled=true";

    /** Each of these must be false or empty, for the reason given. */
    private static final Map<String, String> REFUSED = Map.of("authenticationEnabled",
        BEHIND_BROKER, "authorizationEnabled", BEHIND_BROKER, "tlsEnabled", BEHIND_BROKER,
        "httpRequestsLimitEnabled", BEHIND_BROKER, "webServiceHaProxyProtocolEnabled",
        "It does not speak that protocol", "stateStorageServiceUrl", NoState.REASON,
        "functionsWorkerServiceNarPackage", "It loads no other worker service",
        "kubernetesContainerFactory", "It runs functions in its own threads");

    /** @param file may be null, and so may fromBroker */
    static Settings read(String file, ObjectNode fromBroker) throws Refusal, IOException {
        var keys = (ObjectNode) YAML.readTree(Settings.class.getResource("/functions_worker.yml"));
        var types = typesOfKeys();
        ObjectNode given = file == null ? YAML.createObjectNode() : readFile(file);
        System.getenv().forEach((name, value) -> {
            if (name.startsWith("PF_")) {
                put(given, name.substring("PF_".length()), value, types);
            }
        });
        // A key without a value has its default.
        given.properties().removeIf(
            key -> key.getValue().isValueNode() && key.getValue().asText("").isEmpty());
        keys.setAll(given);
        if (fromBroker != null) {
            keys.setAll(fromBroker);
        }
        String bindAddress = keys.path("bindAddress").asText("");
        keys.remove("bindAddress");
        check(keys, types);
        var config = convert(keys);
        complete(config);
        return new Settings(config,
            !bindAddress.isEmpty() ? bindAddress
                : IN_CONTAINER     ? "0.0.0.0"
                                   : "127.0.0.1");
    }

    private static Map<String, Class<?>> typesOfKeys() {
        var types = new HashMap<String, Class<?>>();
        for (var field : WorkerConfig.class.getDeclaredFields()) {
            types.put(field.getName(), field.getType());
        }
        return types;
    }

    private static ObjectNode readFile(String file) throws Refusal {
        try {
            JsonNode keys = YAML.readTree(new File(file));
            if (keys.isMissingNode() || keys.isNull()) {
                return YAML.createObjectNode();
            }
            if (keys instanceof ObjectNode object) {
                return object;
            }
            throw new Refusal("%s must have lines of the form `key: value`", file);
        } catch (JsonProcessingException e) {
            // The parser's own message quotes the line, which may hold a secret.
            throw new Refusal("%s is not YAML, near line %d", file, e.getLocation().getLineNr());
        } catch (IOException e) {
            throw new Refusal("Cannot read %s", e.getMessage());
        }
    }

    /** An underscore leads into a map, and commas separate the items of a list. */
    private static void put(
        ObjectNode keys, String name, String value, Map<String, Class<?>> types) {
        String[] parts = name.split("_", 2);
        if (parts.length == 2) {
            var inner =
                keys.get(parts[0]) instanceof ObjectNode object ? object : keys.putObject(parts[0]);
            put(inner, parts[1], value, Map.of());
        } else if (Collection.class.isAssignableFrom(types.getOrDefault(name, String.class))) {
            List.of(StringUtils.split(value, ',')).forEach(keys.putArray(name)::add);
        } else {
            keys.put(name, value);
        }
    }

    private static void check(ObjectNode keys, Map<String, Class<?>> types) throws Refusal {
        for (var refused : REFUSED.entrySet()) {
            JsonNode value = keys.path(refused.getKey());
            if (value.size() > 0 || !value.asText("").matches("(?i)|false")) {
                throw new Refusal(
                    "The worker cannot honour %s. %s", refused.getKey(), refused.getValue());
            }
        }
        String runtime = keys.path("functionRuntimeFactoryClassName").asText("");
        if (runtime.endsWith(".ProcessRuntimeFactory")
            || keys.hasNonNull("processContainerFactory")) {
            LOG.warn("There is no process runtime, so functions run in the worker's threads");
            keys.remove("functionRuntimeFactoryConfigs");
        } else if (!runtime.isEmpty() && !runtime.endsWith(".ThreadRuntimeFactory")) {
            throw new Refusal("The worker has only the thread runtime, and not %s", runtime);
        }
        for (String key : List.of("downloadDirectory", "narExtractionDirectory")) {
            if (!keys.path(key).asText("").matches("|download/pulsar_functions")) {
                LOG.warn(
                    "{} has no effect: the worker keeps its files in a folder of its own in TMPDIR",
                    key);
            }
        }
        keys.fieldNames().forEachRemaining(key -> {
            if (!types.containsKey(key)) {
                LOG.warn("The worker has no setting {}", key);
            }
        });
    }

    private static WorkerConfig convert(ObjectNode keys) throws Refusal, IOException {
        try {
            return YAML.treeToValue(keys, WorkerConfig.class);
        } catch (JsonMappingException e) {
            throw new Refusal("The worker's setting %s has a value of the wrong kind",
                e.getPath().get(0).getFieldName());
        }
    }

    private static void complete(WorkerConfig config) throws Refusal {
        if (config.getWorkerPort() == null || config.getWorkerPort() < 0
            || config.getWorkerPort() > 65535) {
            throw new Refusal("workerPort must be a port");
        }
        var runtime = new HashMap<String, Object>(Map.of("threadGroupName", "functions"));
        runtime.putAll(
            Objects.requireNonNullElse(config.getFunctionRuntimeFactoryConfigs(), Map.of()));
        Path home = Path.of(System.getenv().getOrDefault("PULSAR_HOME", ""));
        config.setFunctionRuntimeFactoryClassName(Threads.class.getName())
            .setFunctionRuntimeFactoryConfigs(runtime)
            .setFunctionsWorkerEnablePackageManagement(true)
            .setStateStorageServiceUrl("none")
            .setStateStorageProviderImplementation(NoState.class.getName())
            .setDownloadDirectory(Scratch.DOWNLOADS.toString())
            .setNarExtractionDirectory(Scratch.UNPACKED.getParent().toString())
            .setConnectorsDirectory(home.resolve(config.getConnectorsDirectory()).toString())
            .setFunctionsDirectory(home.resolve(config.getFunctionsDirectory()).toString())
            .setBrokerClientAuthenticationEnabled(true);
    }
}
