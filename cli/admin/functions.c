/* The verbs of functions, sources and sinks, and of their worker. */
#include "cli/admin/components.h"
#include "cli/functions/component.h"

/* clang-format off */

/* Flags that name one */

#define NAME_FLAGS(example) \
    MAY("--tenant", TEXT, "tenant", "Its tenant, if not public"), \
    MAY("--namespace", TEXT, "ns", "Its namespace, if not default"), \
    MAY("--name", TEXT, "name", "Its name", .sample = (example))
#define FQFN MAY("--fqfn", TEXT, "fqfn", "tenant/namespace/name, in place of those three flags")

static const struct flag function_names[] = {NAME_FLAGS("my-function"), FQFN, {0}},
                         source_names[] = {NAME_FLAGS("my-source"), {0}},
                         sink_names[] = {NAME_FLAGS("my-sink"), {0}};

static const struct flag instance_flags[] = {MAY("--instance-id", INT, "instance", "Only this instance, counting from 0"), {0}};

static const struct flag namespace_flags[] = {
    MAY("--tenant", TEXT, "tenant", "The tenant", .initial = "public"),
    MAY("--namespace", TEXT, "ns", "The namespace", .initial = "default"),
    {0},
};

/* Flags that configure one */

#define CODE "a file to upload, or a builtin://, file://, http(s):// or package URL"

#define COMMON_FLAGS(noun) \
    MAY("--" noun "-config-file --" noun "ConfigFile", TEXT, "file", "A YAML file with the fields of Pulsar's config, which flags override"), \
    MAY("--tenant", TEXT, ".tenant", "Its tenant, if not public"), \
    MAY("--namespace", TEXT, ".namespace", "Its namespace, if not default"), \
    MAY("--name", TEXT, ".name", "Its name", .sample = "my-" noun), \
    MAY("--" noun "-type -t", TEXT, "." noun "Type", "The name of built-in code to run"), \
    MAY("--parallelism", INT, ".parallelism", "How many instances run"), \
    MAY("--processing-guarantees --processingGuarantees", TEXT, ".processingGuarantees", "How often a message is processed", \
        .choices = "ATLEAST_ONCE ATMOST_ONCE EFFECTIVELY_ONCE MANUAL"), \
    MAY("--log-topic --logTopic", TEXT, ".logTopic", "The topic for its log"), \
    MAY("--secrets", OBJECT, ".secrets", "How the worker finds each secret"), \
    MAY("--cpu", REAL, ".resources.cpu", "The cores of an instance, where the runtime can limit them"), \
    MAY("--ram", BYTES, ".resources.ram", "Its memory, likewise"), \
    MAY("--disk", BYTES, ".resources.disk", "Its disk, likewise"), \
    MAY("--runtime-flags", TEXT, ".runtimeFlags", "Flags for the process of an instance"), \
    MAY("--custom-runtime-options", TEXT, ".customRuntimeOptions", "Options for the customizer of the worker's runtime")

#define CONNECTOR_FLAGS(noun) \
    COMMON_FLAGS(noun), \
    MAY("--archive -a", TEXT, ".archive", "Its NAR or jar: " CODE, .sample = "connector.nar"), \
    MAY("--classname --className", TEXT, ".className", "Its class, unless the NAR names it"), \
    MAY("--" noun "-config --" noun "Config", OBJECT, ".configs", "The connector's own settings")

#define INPUT_FLAGS(subscription, position, serdes, schemas, retries) \
    MAY("--inputs -i", LIST, ".inputs", "The topics that it reads", .sample = "my-topic"), \
    MAY("--topics-pattern --topicsPattern", TEXT, ".topicsPattern", "A regular expression for them"), \
    MAY("--input-specs", OBJECT, ".inputSpecs", "A consumer's settings by topic"), \
    MAY("--custom-serde-inputs --customSerdeInputs", OBJECT, serdes, "A SerDe class by topic"), \
    MAY("--custom-schema-inputs", OBJECT, schemas, "A schema by topic"), \
    MAY("--subs-name --subsName", TEXT, subscription, "Its subscription"), \
    MAY("--subs-position", TEXT, position, "Where that starts", .choices = "Latest Earliest"), \
    MAY("--cleanup-subscription", ON, ".cleanupSubscription", "Delete the subscription along with it"), \
    MAY("--retain-ordering --retainOrdering", ON, ".retainOrdering", "Process messages in order"), \
    MAY("--retain-key-ordering", ON, ".retainKeyOrdering", "Process the messages of each key in order"), \
    MAY("--auto-ack", BOOL, ".autoAck", "Whether the runtime acknowledges messages"), \
    MAY("--timeout-ms --timeoutMs", INT, ".timeoutMs", "Milliseconds until an unacknowledged message comes again"), \
    MAY(retries, INT, ".maxMessageRetries", "How often a message is tried again"), \
    MAY("--dead-letter-topic", TEXT, ".deadLetterTopic", "Where it goes after that")

#define OUTPUT_FLAGS(schema) \
    MAY("--schema-type -st", TEXT, schema, "The schema of its output: a built-in type, or a class"), \
    MAY("--producer-config", OBJECT, ".producerConfig", "Its producer's settings"), \
    MAY("--batch-builder", TEXT, ".batchBuilder", "How its producer batches", .choices = "DEFAULT KEY_BASED")

static const struct flag function_flags[] = {
    COMMON_FLAGS("function"), FQFN,
    MAY("--jar", TEXT, ".jar", "Its Java code: " CODE, .sample = "app.jar"),
    MAY("--py", TEXT, ".py", "Or its Python code"),
    MAY("--go", TEXT, ".go", "Or its Go program"),
    MAY("--classname --className", TEXT, ".className", "Its class, whose last part is the name without --name", .sample = "org.example.Upper"),
    MAY("--user-config --userConfig", OBJECT, ".userConfig", "The function's own settings"),
    INPUT_FLAGS(".subName", ".subscriptionPosition", ".customSerdeInputs", ".customSchemaInputs", "--max-message-retries"),
    MAY("--autoAck", ON, ".autoAck", "An older spelling of --auto-ack true"),
    MAY("--skip-to-latest", BOOL, ".skipToLatest", "Whether an instance skips the backlog when it starts"),
    MAY("--input-type-class-name", TEXT, ".inputTypeClassName", "The class of its input"),
    MAY("--output -o", TEXT, ".output", "The topic for its results", .sample = "results"),
    OUTPUT_FLAGS(".outputSchemaType"),
    MAY("--output-type-class-name", TEXT, ".outputTypeClassName", "The class of its results"),
    MAY("--output-serde-classname --outputSerdeClassName", TEXT, ".outputSerdeClassName", "Their SerDe class"),
    MAY("--custom-schema-outputs", OBJECT, ".customSchemaOutputs", "Their schema's properties by topic"),
    MAY("--forward-source-message-property", BOOL, ".forwardSourceMessageProperty", "Whether they get the input's properties, as they do by default"),
    MAY("--window-length-count --windowLengthCount", INT, ".windowConfig.windowLengthCount", "The messages in a window"),
    MAY("--window-length-duration-ms --windowLengthDurationMs", INT, ".windowConfig.windowLengthDurationMs", "Or its milliseconds"),
    MAY("--sliding-interval-count --slidingIntervalCount", INT, ".windowConfig.slidingIntervalCount", "The messages after which it slides"),
    MAY("--sliding-interval-duration-ms --slidingIntervalDurationMs", INT, ".windowConfig.slidingIntervalDurationMs", "Or the milliseconds"),
    {0},
};

static const struct flag source_flags[] = {
    CONNECTOR_FLAGS("source"),
    MAY("--destination-topic-name --destinationTopicName -o", TEXT, ".topicName", "The topic that it writes", .sample = "my-topic"),
    OUTPUT_FLAGS(".schemaType"),
    MAY("--deserialization-classname --deserializationClassName", TEXT, ".serdeClassName", "The SerDe class of its output"),
    MAY("--batch-source-config", OBJECT, ".batchSourceConfig", "What triggers a batch source"),
    {0},
};

static const struct flag sink_flags[] = {
    CONNECTOR_FLAGS("sink"),
    INPUT_FLAGS(".sourceSubscriptionName", ".sourceSubscriptionPosition", ".topicToSerdeClassName", ".topicToSchemaType", "--max-redeliver-count"),
    MAY("--negative-ack-redelivery-delay-ms", INT, ".negativeAckRedeliveryDelayMs", "Milliseconds until a failed message comes again"),
    MAY("--transform-function", TEXT, ".transformFunction", "The URL of a function that each message passes first"),
    MAY("--transform-function-classname", TEXT, ".transformFunctionClassName", "Its class"),
    MAY("--transform-function-config", TEXT, ".transformFunctionConfig", "Its settings, as JSON"),
    {0},
};

/* Verbs */

#define ALL(noun) "/admin/v3/" #noun "s"
#define ONE(noun) ALL(noun) "/{tenant}/{ns}/{name}"
#define INSTANCE(noun) ONE(noun) "[/{instance}]"
#define NAMED(noun) .flags = noun##_names, .run = component_run
#define ABSENT(name, instead) VERB(name, "", "none", instead, .absent = true)

#define COMPONENT_VERBS(noun, list_output, built_ins, reload) \
    VERB("create", "", "POST " ONE(noun), "Create and start a " #noun, .flags = noun##_flags, \
         .run = component_create, .component = &noun##_kind, .says = "Created successfully"), \
    VERB("list", "", "GET " ALL(noun) "/{tenant}/{ns}", "List a namespace's " #noun "s", .flags = namespace_flags, \
         .output = (list_output)), \
    VERB("status getstatus", "", "GET " INSTANCE(noun) "/status", "Show whether its instances run, and their latest errors", \
         NAMED(noun), .more_flags = instance_flags), \
    VERB("get", "", "GET " ONE(noun), "Show a " #noun "'s config", NAMED(noun), .output = PRINT_INDENTED), \
    VERB("update", "", "PUT " ONE(noun), "Change its config or its code", .flags = noun##_flags, \
         .more_flags = FLAG_ROWS(MAY("--update-auth-data", ON, "auth", "Also give it the caller's credentials anew")), \
         .run = component_update, .component = &noun##_kind, .says = "Updated successfully"), \
    VERB("delete", "", "DELETE " ONE(noun), "Delete a " #noun, NAMED(noun), .says = "Deleted successfully"), \
    VERB("stop", "", "POST " INSTANCE(noun) "/stop", "Stop its instances", NAMED(noun), .more_flags = instance_flags, .says = "Stopped successfully"), \
    VERB("start", "", "POST " INSTANCE(noun) "/start", "Start them again", NAMED(noun), .more_flags = instance_flags, .says = "Started successfully"), \
    VERB("restart", "", "POST " INSTANCE(noun) "/restart", "Restart them", NAMED(noun), .more_flags = instance_flags, .says = "Restarted successfully"), \
    VERB("available-" #noun "s", "", "GET " ALL(noun) built_ins, "List the worker's built-in " #noun "s", \
         .run = component_list_built_ins, .component = &noun##_kind), \
    VERB("reload", "", "POST " ALL(noun) reload, "Have the worker look for built-in " #noun "s again"), \
    ABSENT("localrun", "Not here, since it needs Java. Use `create` with the same flags, or Pulsar's own pulsar-admin or LocalRunner")

#define NO_STATE "Not here, since Geminga has no store for function state. Keep state in a compacted topic or a database"

const struct verb function_verbs[] = {
    COMPONENT_VERBS(function, PRINT_PLAIN, "/builtins", "/builtins/reload"),
    VERB("stats", "", "GET " INSTANCE(function) "/stats", "Show its counts and latencies", NAMED(function), .more_flags = instance_flags),
    VERB("trigger", "", "POST " ONE(function) "/trigger", "Send it a message, and show the result", .run = component_trigger, .flags = function_names,
         .more_flags = FLAG_ROWS(EITHER("--trigger-value --triggerValue", TEXT, ".value", "hello", "The message"),
                                 EITHER("--trigger-file --triggerFile", TEXT, "file", "message.txt", "A file that holds it"),
                                 MAY("--topic", TEXT, "input", "The input to send it to, if there are several"))),
    VERB("download", "", "GET " ONE(function) "/download", "Write the code of a function or a connector to a file", .run = component_download,
         .flags = function_names, .says = "Downloaded successfully",
         .more_flags = FLAG_ROWS(NEED("--destination-file --destinationFile", TEXT, "file", "app.jar", "The file"),
                                 MAY("--transform-function", ON, "?transform-function", "That of a sink's transform function instead"))),
    ABSENT("upload", "Not here. Use `packages upload`, and give the package's URL as --jar"),
    ABSENT("querystate", NO_STATE),
    ABSENT("putstate", NO_STATE),
    {0},
};

const struct verb source_verbs[] = {COMPONENT_VERBS(source, PRINT_INDENTED, "/builtinsources", "/reloadBuiltInSources"), {0}};
const struct verb sink_verbs[] = {COMPONENT_VERBS(sink, PRINT_INDENTED, "/builtinsinks", "/reloadBuiltInSinks"), {0}};

const struct verb worker_verbs[] = {
    VERB("get-cluster", "", "GET worker/cluster", "List the workers"),
    VERB("get-cluster-leader", "", "GET worker/cluster/leader", "Show the one that leads"),
    VERB("get-function-assignments", "", "GET worker/assignments", "List the instances of each worker", .output = PRINT_MAP),
    VERB("function-stats", "", "GET worker-stats/functionsmetrics", "Show the counts of each instance"),
    VERB("monitoring-metrics", "", "GET worker-stats/metrics", "Show the metrics of the worker's JVM"),
    VERB("rebalance", "", "PUT worker/rebalance", "Spread the instances over the workers", .says = "Rebalance command sent successfully"),
    {0},
};
/* clang-format on */
