/* A topic's first messages. They go only into a topic that has never had any, which its ledgers
 * remember through trimming and restarts. No producer is involved, so no rate, quota or fault can
 * hold them back. */
#include "admin/setup/internal.h"

#include "admin/setup/short_form.h"
#include "base/base64.h"
#include "broker/scalable/scalable.h"
#include "broker/schema/value.h"
#include "broker/topic/producer.h"
#include "proto/properties.h"

#define PRODUCER_NAME "geminga-init"

struct loading {
    struct applying *applying;
    struct family *family;
    const struct scalable *scalable;     /* or NULL */
    const struct schema_version *schema; /* the latest, or NULL */
    struct parsed_schema parsed;         /* zeroed memory is plain bytes */
    bool fresh;                          /* otherwise the messages are only checked */
    int64_t count;                       /* of the messages so far */
    int64_t keyless;                     /* of those that took the partitions in turn */
    struct arena arena;                  /* of one message */
};

static enum err encode_value(struct loading *loading, const struct node *node,
                             struct slice *payload)
{
    /* The schema may have moved on since the message was published. */
    if (!loading->fresh)
        return OK;
    struct applying *applying = loading->applying;
    const char *text = apply_text_of(applying, node);
    if (value_encode(&loading->parsed, slice_of_text(text), &loading->arena, payload,
                     applying->error) == OK)
        return OK;
    error_prefix(applying->error, "It does not suit the topic's schema");
    return node_blame(node, applying->error);
}

/* A message is its value alone, or a map that has one. */
static enum err read_payload(struct loading *loading, const struct node *node,
                             MessageMetadata *metadata, struct slice *payload)
{
    struct error *error = loading->applying->error;
    if (node->kind == NODE_SCALAR)
        return encode_value(loading, node, payload);
    const struct node *value = node_get(node, "value"), *encoded = node_get(node, "base64");
    const char *text = "";
    *payload = slice_of("", 0);
    if (!value == !encoded)
        return node_fail(node, error, "A message needs either a value or base64");
    TRY(node_read_text(encoded, &text, error));
    if (encoded && !base64_parse(text, &loading->arena, payload))
        return node_fail(encoded, error, "This is not base64");
    if (value && !node_is_given(value))
        SET(*metadata, null_value, true);
    return node_is_given(value) ? encode_value(loading, value, payload) : OK;
}

static enum err read_metadata(struct loading *loading, const struct node *node,
                              MessageMetadata *metadata)
{
    struct applying *applying = loading->applying;
    struct error *error = applying->error;
    const char *key = NULL;
    int64_t event_ms = 0, delay_ms = 0;
    json_t *properties;
    TRY(node_read_text(node_get(node, "key"), &key, error));
    TRY(node_read_int(node_get(node, "eventTime"), 1, INT64_MAX, &event_ms, error));
    TRY(duration_from_node(node_get(node, "delay"), &delay_ms, error));
    TRY(apply_read_properties(applying, node, &properties));

    int64_t wall_ms = applying->broker->env->wall_ms;
    metadata->producer_name = PRODUCER_NAME;
    metadata->sequence_id = loading->count++;
    metadata->publish_time = wall_ms;
    metadata->properties = properties_of_json(properties, &loading->arena, &metadata->n_properties);
    if (key)
        SET(*metadata, partition_key, ((ProtobufCBinaryData){strlen(key), (uint8_t *)key}));
    if (event_ms > 0)
        SET(*metadata, event_time, event_ms);
    if (delay_ms > 0)
        SET(*metadata, deliver_at_time, wall_ms + min(delay_ms, INT64_MAX - wall_ms));
    if (loading->schema)
        SET(*metadata, schema_version,
            schema_version_encode(loading->schema->number,
                                  arena_allocate(&loading->arena, SCHEMA_VERSION_WIDTH)));
    return OK;
}

static enum err choose_segment(struct loading *loading, const struct node *node,
                               const MessageMetadata *metadata, int64_t *id)
{
    const struct node *given = node_get(node, "partition");
    if (node_is_given(given))
        return node_fail(given, loading->applying->error, "A message's key chooses its segment");
    *id = layout_choose(&loading->scalable->layout, metadata, &loading->keyless)->id;
    return OK;
}

static enum err choose_partition(struct loading *loading, const struct node *node,
                                 const MessageMetadata *metadata, int64_t *partition)
{
    int64_t count = family_size(loading->family);
    const struct node *given = node_get(node, "partition");
    if (node_is_given(given))
        return node_read_int(given, 0, count - 1, partition, loading->applying->error);
    *partition = (metadata->has_partition_key ? key_java_hash(metadata->partition_key)
                                              : loading->keyless++) %
                 count;
    return OK;
}

static enum err load_message(struct loading *loading, const struct node *node)
{
    static const char *const keys[] = {"value",     "base64", "key",       "properties",
                                       "eventTime", "delay",  "partition", NULL};
    struct error *error = loading->applying->error;
    MessageMetadata metadata = MESSAGE_METADATA__INIT;
    struct slice payload = {0};
    int64_t partition = 0;
    arena_reset(&loading->arena);
    if (node->kind != NODE_SCALAR)
        TRY(node_check_keys(node, keys, error));
    TRY(read_metadata(loading, node, &metadata));
    TRY((loading->scalable ? choose_segment : choose_partition)(loading, node, &metadata,
                                                                &partition));
    TRY(read_payload(loading, node, &metadata, &payload));
    if (!loading->fresh)
        return OK;

    struct topic *topic = family_topic(loading->family, partition);
    struct slice sealed = message_encode(&metadata, payload);
    enum err err = topic_append(topic, &(struct message){&metadata, payload, sealed}, error);
    slice_release(sealed);
    return err ? node_blame(node, error) : OK;
}

static enum err load_all(struct loading *loading, const struct node *node)
{
    node_each(message, node)
        TRY(load_message(loading, message));
    if (loading->fresh)
        apply_note(loading->applying, node, "Publish %" PRId64 " first message%s to %s",
                   loading->count, loading->count == 1 ? "" : "s", loading->family->name);
    return OK;
}

enum err apply_messages(struct applying *applying, const struct node *node, struct family *family)
{
    TRY(node_expect(node, NODE_LIST, applying->error));
    if (!node || !node->first)
        return OK;
    if (!family_is_persistent(family))
        return node_fail(node, applying->error, "A non-persistent topic keeps no messages");
    struct loading loading = {
        .applying = applying,
        .family = family,
        .scalable = scalable_of(applying->broker->scalables, family),
        .schema = history_latest(schemas_history(applying->broker->schemas, family->name)),
    };
    int64_t unused = 0;
    family_each(topic, family)
        unused += managed_ledger_end(topic_ml(topic)) == 0;
    /* Segments that have gone may have had messages. */
    loading.fresh = unused == family_size(family) &&
                    (!loading.scalable || layout_epoch(&loading.scalable->layout) == 0);
    loading.fresh |= json_object_get(applying->held, family->name) != NULL;
    if (applying->holding) {
        json_put(applying->held, family->name, loading.fresh ? json_true() : NULL);
        return OK;
    }
    if (loading.schema)
        TRY_AT(node, applying->error,
               schema_parse(&loading.schema->definition, &loading.parsed, applying->error));
    enum err err = load_all(&loading, node);
    schema_free(&loading.parsed);
    arena_free(&loading.arena);
    return err;
}
