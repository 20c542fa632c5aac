#include "cli/functions/config.h"

#include "cli/common/command.h"
#include "cli/functions/scalar.h"

/* clang-format off */
#define FIELD(n, t, ...) {.name = (n), .type = CONFIG_##t, __VA_ARGS__}
#define GROUP(n, t, ...) FIELD(n, t, .fields = (const struct config_field[]){__VA_ARGS__, {0}})
#define POSITION(n) FIELD(n, TEXT, CHOICES("Latest", "Earliest"))

static const struct config_field crypto_fields[] = {
    FIELD("cryptoKeyReaderClassName", TEXT), FIELD("cryptoKeyReaderConfig", ANY_MAP), FIELD("encryptionKeys", TEXTS),
    FIELD("producerCryptoFailureAction", TEXT, CHOICES("FAIL", "SEND")),
    FIELD("consumerCryptoFailureAction", TEXT, CHOICES("FAIL", "DISCARD", "CONSUME")),
    {0},
};

static const struct config_field producer_fields[] = {
    FIELD("maxPendingMessages", INT), FIELD("maxPendingMessagesAcrossPartitions", INT),
    FIELD("useThreadLocalProducers", BOOL), FIELD("batchBuilder", TEXT),
    FIELD("compressionType", TEXT, CHOICES("NONE", "LZ4", "ZLIB", "ZSTD", "SNAPPY")),
    FIELD("cryptoConfig", GROUP, .fields = crypto_fields),
    GROUP("batchingConfig", GROUP,
          FIELD("enabled", BOOL), FIELD("batchingMaxPublishDelayMs", INT), FIELD("batchingMaxMessages", INT),
          FIELD("batchingMaxBytes", INT), FIELD("roundRobinRouterBatchingPartitionSwitchFrequency", INT),
          FIELD("batchBuilder", TEXT)),
    {0},
};

static const struct config_field common_fields[] = {
    FIELD("tenant", TEXT), FIELD("namespace", TEXT), FIELD("name", TEXT), FIELD("className", TEXT),
    FIELD("parallelism", INT), FIELD("secrets", ANY_MAP), FIELD("logTopic", TEXT),
    FIELD("runtimeFlags", TEXT), FIELD("customRuntimeOptions", TEXT),
    FIELD("processingGuarantees", TEXT, CHOICES("ATLEAST_ONCE", "ATMOST_ONCE", "EFFECTIVELY_ONCE", "MANUAL")),
    GROUP("resources", GROUP, FIELD("cpu", REAL), FIELD("ram", INT), FIELD("disk", INT)),
    {0},
};

static const struct config_field input_fields[] = {
    FIELD("inputs", TEXTS), FIELD("topicsPattern", TEXT), FIELD("retainOrdering", BOOL), FIELD("retainKeyOrdering", BOOL),
    FIELD("autoAck", BOOL), FIELD("timeoutMs", INT), FIELD("maxMessageRetries", INT), FIELD("deadLetterTopic", TEXT),
    FIELD("cleanupSubscription", BOOL),
    GROUP("inputSpecs", GROUPS,
          FIELD("schemaType", TEXT), FIELD("serdeClassName", TEXT), FIELD("regexPattern", BOOL), FIELD("isRegexPattern", BOOL),
          FIELD("schemaProperties", TEXT_MAP), FIELD("consumerProperties", TEXT_MAP), FIELD("receiverQueueSize", INT),
          FIELD("poolMessages", BOOL), FIELD("cryptoConfig", GROUP, .fields = crypto_fields),
          GROUP("messagePayloadProcessorConfig", GROUP, FIELD("className", TEXT), FIELD("config", ANY_MAP))),
    {.fields = common_fields},
};

const struct config_field function_fields[] = {
    FIELD("jar", TEXT), FIELD("py", TEXT), FIELD("go", TEXT), FIELD("functionType", TEXT), FIELD("fqfn", TEXT),
    FIELD("runtime", TEXT, CHOICES("JAVA", "PYTHON", "GO")), FIELD("userConfig", ANY_MAP),
    FIELD("subName", TEXT), POSITION("subscriptionPosition"), FIELD("skipToLatest", BOOL),
    FIELD("customSerdeInputs", TEXT_MAP), FIELD("customSchemaInputs", TEXT_MAP), FIELD("inputTypeClassName", TEXT),
    FIELD("output", TEXT), FIELD("outputSchemaType", TEXT), FIELD("outputTypeClassName", TEXT),
    FIELD("outputSerdeClassName", TEXT), FIELD("customSchemaOutputs", TEXT_MAP),
    FIELD("producerConfig", GROUP, .fields = producer_fields), FIELD("batchBuilder", TEXT),
    FIELD("forwardSourceMessageProperty", BOOL), FIELD("maxPendingAsyncRequests", INT),
    FIELD("exposePulsarAdminClientEnabled", BOOL),
    GROUP("windowConfig", GROUP,
          FIELD("windowLengthCount", INT), FIELD("windowLengthDurationMs", INT), FIELD("slidingIntervalCount", INT),
          FIELD("slidingIntervalDurationMs", INT), FIELD("lateDataTopic", TEXT), FIELD("maxLagMs", INT),
          FIELD("watermarkEmitIntervalMs", INT), FIELD("timestampExtractorClassName", TEXT),
          FIELD("actualWindowFunctionClassName", TEXT),
          FIELD("processingGuarantees", TEXT, CHOICES("ATLEAST_ONCE", "ATMOST_ONCE"))),
    {.fields = input_fields},
};

const struct config_field source_fields[] = {
    FIELD("archive", TEXT), FIELD("sourceType", TEXT), FIELD("configs", ANY_MAP), FIELD("topicName", TEXT),
    FIELD("serdeClassName", TEXT), FIELD("schemaType", TEXT),
    FIELD("producerConfig", GROUP, .fields = producer_fields), FIELD("batchBuilder", TEXT),
    GROUP("batchSourceConfig", GROUP, FIELD("discoveryTriggererClassName", TEXT), FIELD("discoveryTriggererConfig", ANY_MAP)),
    {.fields = common_fields},
};

const struct config_field sink_fields[] = {
    FIELD("archive", TEXT), FIELD("sinkType", TEXT), FIELD("configs", ANY_MAP),
    FIELD("sourceSubscriptionName", TEXT), POSITION("sourceSubscriptionPosition"),
    FIELD("topicToSerdeClassName", TEXT_MAP), FIELD("topicToSchemaType", TEXT_MAP), FIELD("topicToSchemaProperties", TEXT_MAP),
    FIELD("negativeAckRedeliveryDelayMs", INT), FIELD("transformFunction", TEXT),
    FIELD("transformFunctionClassName", TEXT), FIELD("transformFunctionConfig", TEXT),
    {.fields = input_fields},
};

const struct config_field package_fields[] = {
    FIELD("path", TEXT), FIELD("type", TEXT, CHOICES("function", "source", "sink")),
    FIELD("description", TEXT), FIELD("contact", TEXT), FIELD("properties", TEXT_MAP),
    {0},
};
/* clang-format on */

/* Returns the row itself or, at a table's end, the first that continues it, or NULL. */
static const struct config_field *row_at(const struct config_field *field)
{
    return field->name ? field : field->fields;
}

const struct config_field *config_field_named(const struct config_field *fields, const char *name)
{
    for (const struct config_field *field = fields; field; field = row_at(field + 1))
        if (text_equal(field->name, name))
            return field;
    return NULL;
}

static enum err refuse_key(const struct node *node, const struct config_field *fields,
                           struct error *error)
{
    VEC(const char *) names = {0};
    for (const struct config_field *field = fields; field; field = row_at(field + 1))
        vec_push(&names, field->name);
    vec_push(&names, NULL);
    enum err err = node_check_key(node, names.items, error);
    vec_free(&names);
    return err;
}

static enum err read_text(const struct node *node, const char *const *choices, json_t **value,
                          struct error *error)
{
    TRY(node_expect(node, NODE_SCALAR, error));
    *value = json_of_text(node->text);
    if (!choices)
        return OK;
    int chosen = 0;
    TRY_AT(node, error, json_read_choice(*value, "It", choices, &chosen, error));
    json_replace(value, json_string(choices[chosen]));
    return OK;
}

static enum err read_texts(const struct node *node, enum node_kind kind, json_t **value,
                           struct error *error)
{
    TRY(node_expect(node, kind, error));
    node_each(item, node) {
        TRY(node_expect(item, NODE_SCALAR, error));
        if (kind == NODE_LIST && !node_is_given(item))
            return node_fail(item, error, "This has no value");
    }
    *value = node_to_json(node);
    return OK;
}

static enum err read_groups(const struct node *node, const struct config_field *fields,
                            json_t *groups, json_t *ignored, struct error *error)
{
    TRY(node_expect(node, NODE_MAP, error));
    node_each(topic, node) {
        json_put(groups, topic->key, json_object());
        TRY(config_read(topic, fields, json_object_get(groups, topic->key), ignored, error));
    }
    return OK;
}

/* As in Pulsar, a number or a boolean may also be in quotes. */
static enum err read_typed(const struct node *node, enum config_type type, json_t **value,
                           struct error *error)
{
    int64_t whole = 0;
    double real;
    bool truth = false;
    TRY(node_expect(node, NODE_SCALAR, error));
    TRY(scalar_read_json(node, value, error));
    if (type == CONFIG_INT && !json_is_integer(*value)) {
        TRY(node_read_int(node, INT64_MIN, INT64_MAX, &whole, error));
        json_replace(value, json_integer(whole));
    } else if (type == CONFIG_REAL && !json_is_number(*value)) {
        json_replace(value, text_to_real(node->text, &real) ? json_real(real) : NULL);
    } else if (type == CONFIG_BOOL && !json_is_boolean(*value)) {
        TRY(node_read_bool(node, &truth, error));
        json_replace(value, json_boolean(truth));
    }
    return *value ? OK : node_fail(node, error, "Expected a number, not '%.60s'", node->text);
}

/* The caller releases `*value`, also after a failure. */
static enum err read_field(const struct node *node, const struct config_field *field,
                           json_t **value, json_t *ignored, struct error *error)
{
    switch (field->type) {
    case CONFIG_INT:
    case CONFIG_REAL:
    case CONFIG_BOOL:
        return read_typed(node, field->type, value, error);
    case CONFIG_TEXTS:
        return read_texts(node, NODE_LIST, value, error);
    case CONFIG_TEXT_MAP:
        return read_texts(node, NODE_MAP, value, error);
    case CONFIG_ANY_MAP:
        TRY(node_expect(node, NODE_MAP, error));
        return scalar_read_json(node, value, error);
    case CONFIG_GROUP:
        return config_read(node, field->fields, *value = json_object(), ignored, error);
    case CONFIG_GROUPS:
        return read_groups(node, field->fields, *value = json_object(), ignored, error);
    case CONFIG_TEXT:
        break;
    }
    return read_text(node, field->choices, value, error);
}

enum err config_read(const struct node *node, const struct config_field *fields, json_t *config,
                     json_t *ignored, struct error *error)
{
    TRY(node_expect(node, NODE_MAP, error));
    node_each(child, node) {
        const struct config_field *field = config_field_named(fields, child->key);
        json_auto_t *value = NULL;
        if (!field) {
            enum err err = refuse_key(child, fields, error);
            if (!ignored)
                return err;
            json_array_append_new(ignored, json_of_text(error->message));
        } else if (!scalar_is_null(child)) {
            TRY(read_field(child, field, &value, ignored, error));
            json_object_set(config, field->name, value);
        }
    }
    return OK;
}
