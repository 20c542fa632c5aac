/* The verbs that list, create, inspect and delete topics. */
#include "cli/admin/call.h"
#include "proto/topic_name.h"
#include "proto/topic_pattern.h"

#include <errno.h>
#include <unistd.h>

#define LOOKUP "GET /lookup/v2/topic/{topic}"

/* The server lists one domain at a time. */
static enum err gather_topics(struct call *call, const char *request, json_t **topics)
{
    static const char *const domains[] = {"persistent", "non-persistent"};
    const char *only = call_text(call, "only");
    *topics = call_keep(call, json_array());
    for (size_t i = 0; i < LENGTH(domains); i++) {
        if (only && !text_equal(only, domains[i]))
            continue;
        TRY(call_set(call, "domain", FLAG_TEXT, domains[i]));
        TRY(call_send(call, request));
        json_array_extend(*topics, call->reply);
    }
    return OK;
}

static enum err list_topics(struct call *call)
{
    json_t *topics;
    TRY(gather_topics(call, call->verb->request, &topics));
    call_print(call, topics);
    return OK;
}

#define PARTITIONED_METADATA "application/vnd.partitioned-topic-metadata+json"

static enum err create_partitioned(struct call *call)
{
    if (json_object_get(call->body, "properties"))
        call->content_type = PARTITIONED_METADATA;
    else
        call->body = json_object_get(call->body, "partitions");
    return call_run(call);
}

/* A shadow has as many partitions as its source. */
static enum err create_shadow(struct call *call)
{
    json_t *properties = call->body;
    json_put(properties, SHADOW_SOURCE, json_string(call_text(call, "source")));
    const char *shadow = call_format(call, "%s", call_text(call, "topic"));
    TRY(call_set(call, "topic", FLAG_TOPIC, call_text(call, "source")));
    TRY(call_ask(call, "GET {topic}/partitions"));
    TRY(call_set(call, "topic", FLAG_TOPIC, shadow));
    json_int_t partitions = json_int_at(call->reply, "partitions");
    if (partitions == 0)
        return call_run(call);
    call->body =
        call_keep(call, json_pack("{sI sO}", "partitions", partitions, "properties", properties));
    call->content_type = PARTITIONED_METADATA;
    return call_send(call, "PUT {topic}/partitions");
}

static enum err get_shadow_source(struct call *call)
{
    TRY(call_ask(call, call->verb->request));
    call_print(call, json_object_get(call->reply, SHADOW_SOURCE));
    return OK;
}

static enum err look_up_partitions(struct call *call)
{
    const char *topic = call_format(call, "%s", call_text(call, "topic"));
    TRY(call_ask(call, "GET {topic}/partitions"));
    int64_t count = json_int_at(call->reply, "partitions");
    if (count == 0)
        return error_set(call->error, ERR_INVALID, "Topic %s is not a partitioned topic", topic);
    json_t *found = call_keep(call, json_object());
    for (int64_t i = 0; i < count; i++) {
        const char *partition = call_format(call, "%s-partition-%" PRId64, topic, i);
        TRY(call_set(call, "topic", FLAG_TOPIC, partition));
        TRY(call_ask(call, LOOKUP));
        const char *broker = json_text_at(call->reply, "brokerUrl");
        if (!call_has(call, "by_broker") || !broker) {
            json_put(found, partition, json_of_text(broker));
            continue;
        }
        if (!json_object_get(found, broker))
            json_put(found, broker, json_array());
        json_array_append_new(json_object_get(found, broker), json_string(partition));
    }
    call_print(call, found);
    return OK;
}

static enum err names_in_file(struct call *call, const char *path, json_t *names)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return error_set(call->error, ERR_INVALID, "Cannot read %s: %s", path, strerror(errno));
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) >= 0;)
        if (*text_trim(line))
            json_array_append_new(names, json_of_text(text_trim(line)));
    free(line);
    fclose(file);
    return OK;
}

static enum err names_that_match(struct call *call, const char *text, json_t *names)
{
    struct topic_name name;
    json_t *topics;
    TRY(topic_name_parse(text, &call->arena, &name, call->error));
    TRY(call_set(call, "namespace", FLAG_NAMESPACE, name.namespace));
    TRY(call_set(call, "only", FLAG_TEXT, name.persistent ? "persistent" : "non-persistent"));
    TRY(gather_topics(call, "GET {domain}/{namespace}", &topics));

    struct topic_pattern *pattern;
    TRY(topic_pattern_compile(name.full, &pattern, call->error));
    enum err err = OK;
    for (size_t i = 0; !err && i < json_array_size(topics); i++) {
        const char *topic = json_string_value(json_array_get(topics, i));
        bool matches = false;
        topic_pattern_renew(pattern);
        err = topic ? topic_pattern_match(pattern, topic, &matches, call->error) : OK;
        if (!err && matches)
            json_array_append_new(names, json_string(topic));
    }
    topic_pattern_free(pattern);
    return err;
}

static enum err delete_one(struct call *call, const char *name)
{
    TRY(call_set(call, "topic", FLAG_TOPIC, name));
    return call_run(call);
}

static enum err delete_topics(struct call *call)
{
    const char *given = call_text(call, "name");
    bool by_pattern = call_has(call, "regex"), from_file = call_has(call, "from_file");
    if (by_pattern && from_file)
        return error_set(call->error, ERR_BAD_REQUEST, "Give --regex or --from-file, not both");
    if (!by_pattern && !from_file)
        return delete_one(call, given);

    json_t *names = call_keep(call, json_array());
    TRY((by_pattern ? names_that_match : names_in_file)(call, given, names));
    size_t failed = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (delete_one(call, name) != OK) {
            fprintf(stderr, "Failed to delete topic: %s. %s\n", name, call->error->message);
            failed++;
        }
    }
    return failed == 0 ? OK
                       : error_set(call->error, ERR_INVALID, "%zu of %zu topics were not deleted",
                                   failed, json_array_size(names));
}

static enum err terminate_partitions(struct call *call)
{
    const char *partition;
    const json_t *id;
    TRY(call_send(call, call->verb->request));
    json_object_foreach(call->reply, partition, id) {
        printf("Topic %s-partition-%s ", call_text(call, "topic"), partition);
        call_say(call, "successfully terminated at {ledgerId}:{entryId}:{partitionIndex}", id);
    }
    return OK;
}

static enum err report_progress(struct call *call, const char *work)
{
    const char *status;
    for (;; sleep(1)) {
        TRY(call_send(call, call->verb->request));
        status = call_format(call, "%s", json_text_at(call->reply, "status") ?: "");
        if (!call_has(call, "wait") || !text_equal(status, "RUNNING"))
            break;
    }
    if (text_equal(status, "NOT_RUN"))
        printf("%s has not been run for %s since broker startup\n", work, call_text(call, "topic"));
    else if (text_equal(status, "RUNNING"))
        printf("%s is currently running\n", work);
    else if (text_equal(status, "SUCCESS"))
        printf("%s was a success\n", work);
    else
        return error_set(call->error, ERR_INVALID, "%s failed: %s", work,
                         json_text_at(call->reply, "lastError") ?: status);
    return OK;
}

static enum err compaction_status(struct call *call)
{
    return report_progress(call, "Compaction");
}

static enum err offload_status(struct call *call)
{
    return report_progress(call, "Offload");
}

/* Offloads the ledgers before the newest ones that fit in the threshold. */
static enum err offload(struct call *call)
{
    TRY(call_ask(call, "GET {topic}/internalStats"));
    const json_t *ledgers = json_object_get(call->reply, "ledgers");
    int64_t room =
        json_int_at(call->values, "keep") - json_int_at(call->reply, "currentLedgerSize");
    size_t count = json_array_size(ledgers), first_kept = count - 1;
    while (count > 0 && first_kept > 0 &&
           (room -= json_int_at(json_array_get(ledgers, first_kept - 1), "size")) >= 0)
        first_kept--;
    if (count == 0 || room >= 0) {
        puts("Nothing to offload");
        return OK;
    }
    json_t *ledger = json_object_get(json_array_get(ledgers, first_kept), "ledgerId");
    json_object_set(call->values, "ledger", ledger);
    json_object_set(call->body, "ledgerId", ledger);
    return call_run(call);
}

/* clang-format off */
#define PARTITIONS(key) NEED("--partitions -p", INT, key, "4", "How many partitions")
#define WAIT FLAGS(MAY("--wait-complete -w", ON, "wait", "Wait until it has ended"))
#define SCHEMA_TOO MAY("--deleteSchema -d", ON, NULL, "Accepted; the schema always goes too")

static const struct flag stats_flags[] = {
    MAY("--get-precise-backlog -gpb", ON, "?getPreciseBacklog", "Count backlogs exactly"),
    MAY("--get-subscription-backlog-size -sbs", ON, "?subscriptionBacklogSize", "Give backlogs in bytes too", .initial = "true"),
    MAY("--get-earliest-time-in-backlog -etb", ON, "?getEarliestTimeInBacklog", "Give the time of each backlog's oldest message"),
    {0},
};

const struct verb topic_verbs[] = {
    VERB("list", "NAMESPACE", "GET {domain}/{namespace}", "List a namespace's topics and partitions", .run = list_topics,
         FLAGS(MAY("--topic-domain -td", TEXT, "only", "Only this kind", .choices = "persistent non-persistent non_persistent=non-persistent"),
               MAY("--bundle -b", TEXT, "?bundle", "Only this bundle"), SYSTEM_TOPICS,
               MAY("--property -p", LIST, "?properties", "key=value pairs for a broker's own listing plugin"))),
    VERB("create", "TOPIC", "PUT {topic}", "Create a topic without partitions",
         FLAGS(MAY("--metadata -m", PAIR, ".", "A property"))),
    VERB("stats", "TOPIC", "GET {topic}/stats", "Show its rates, producers, subscriptions and backlogs", .flags = stats_flags),
    VERB("stats-internal", "TOPIC", "GET {topic}/internalStats", "Show its ledgers and cursors",
         FLAGS(MAY("--metadata -m", ON, "?metadata", "Include the ledgers' metadata"))),
    VERB("info-internal", "TOPIC", "GET {topic}/internal-info", "Show what is stored about its ledgers and cursors", .output = PRINT_COMPACT,
         FLAGS(MAY("--indent", ON, "indent", "Indent it", .initial = "true"))),
    VERB("delete", "NAME", "DELETE {topic}", "Delete a topic without partitions", .run = delete_topics,
         FLAGS(FORCE("Even while it is in use"), SCHEMA_TOO,
               MAY("--regex -r", ON, "regex", "NAME is a pattern for the topics of one namespace"),
               MAY("--from-file", ON, "from_file", "NAME is a file, with a topic on each line"))),
    VERB("unload", "TOPIC", "PUT {topic}/unload", "Close it, so that its clients reconnect"),
    VERB("lookup", "TOPIC", LOOKUP, "Show the broker that serves it", .says = "{brokerUrl}"),
    VERB("bundle-range", "TOPIC", LOOKUP "/bundle", "Show its bundle"),

    VERB("list-partitioned-topics", "NAMESPACE", "GET {domain}/{namespace}/partitioned", "List a namespace's partitioned topics",
         FLAGS(SYSTEM_TOPICS), .run = list_topics),
    VERB("create-partitioned-topic", "TOPIC", "PUT {topic}/partitions", "Create a partitioned topic", .run = create_partitioned,
         FLAGS(PARTITIONS(".partitions"), MAY("--metadata -m", PAIR, ".properties", "A property"))),
    VERB("update-partitioned-topic", "TOPIC", "POST {topic}/partitions", "Add partitions",
         FLAGS(PARTITIONS("."), MAY("--update-local-only -ulo", ON, "?updateLocalTopicOnly", "Only in this cluster"),
               FORCE("Without checking the partitions that exist"))),
    VERB("create-missed-partitions", "TOPIC", "POST {topic}/createMissedPartitions", "Create the partitions that it lacks"),
    VERB("get-partitioned-topic-metadata", "TOPIC", "GET {topic}/partitions", "Show how many partitions it has"),
    VERB("partitioned-stats", "TOPIC", "GET {topic}/partitioned-stats", "Show the stats of all its partitions together",
         FLAGS(MAY("--per-partition", ON, "?perPartition", "And of each one", .initial = "false")), .more_flags = stats_flags),
    VERB("partitioned-stats-internal", "TOPIC", "GET {topic}/partitioned-internalStats", "Show each partition's ledgers and cursors"),
    VERB("partitioned-lookup", "TOPIC", LOOKUP, "Show the broker that serves each partition", .output = PRINT_MAP, .run = look_up_partitions,
         FLAGS(MAY("--sort-by-broker -s", ON, "by_broker", "Group them by broker"))),
    VERB("delete-partitioned-topic", "TOPIC", "DELETE {topic}/partitions", "Delete a partitioned topic",
         FLAGS(FORCE("Even while it is in use"), SCHEMA_TOO)),

    VERB("permissions", "TOPIC", "GET {topic}/permissions", "Show what each role may do", .output = PRINT_MAP),
    VERB("grant-permission", "TOPIC", "POST {topic}/permissions/{role}", "Set what a role may do", FLAGS(ROLE, ACTIONS)),
    VERB("revoke-permission", "TOPIC", "DELETE {topic}/permissions/{role}", "Take a role's permissions away", FLAGS(ROLE)),
    {0},
};

const struct verb storage_verbs[] = {
    VERB("get-properties", "TOPIC", "GET {topic}/properties", "Show its properties", .output = PRINT_MAP),
    VERB("update-properties", "TOPIC", "PUT {topic}/properties", "Set properties", .body = "{}",
         FLAGS(MAY("--property -p", PAIR, ".", "A property", .sample = "team=billing"))),
    VERB("remove-properties", "TOPIC", "DELETE {topic}/properties", "Remove a property",
         FLAGS(NEED("--key -k", TEXT, "?key", "team", "Its key"))),
    VERB("create-shadow-topic", "TOPIC", "PUT {topic}", "Create a topic that serves the messages of another", .body = "{}", .run = create_shadow,
         FLAGS(NEED("--source -s", TOPIC, "source", "orders", "That other topic"),
               MAY("--properties -p", PAIRS, ".", "Properties", .sample = "team=billing"))),
    VERB("get-shadow-source", "TOPIC", "GET {topic}/properties", "Show the source of a shadow topic", .run = get_shadow_source),
    VERB("get-shadow-topics", "TOPIC", "GET {topic}/shadowTopics", "Show the shadow topics that it lists"),
    VERB("set-shadow-topics", "TOPIC", "PUT {topic}/shadowTopics", "List its shadow topics",
         FLAGS(NEED("--topics -t", LIST, ".", "orders-shadow", "Their names"))),
    VERB("remove-shadow-topics", "TOPIC", "DELETE {topic}/shadowTopics", "Empty its list of shadow topics"),
    VERB("enable-deduplication", "TOPIC", "POST {topic}/deduplicationEnabled", "The older form of set-deduplication --enable", .body = "true"),
    VERB("disable-deduplication", "TOPIC", "POST {topic}/deduplicationEnabled", "The older form of set-deduplication --disable", .body = "false"),

    VERB("truncate", "TOPIC", "DELETE {topic}/truncate", "Delete all its messages"),
    VERB("trim-topic", "TOPIC", "POST {topic}/trim", "Free now what retention no longer keeps"),
    VERB("compact", "TOPIC", "PUT {topic}/compaction", "Start compaction", .says = "Topic compaction requested for {topic}"),
    VERB("compaction-status", "TOPIC", "GET {topic}/compaction", "Show how compaction is going", WAIT, .run = compaction_status),
    VERB("offload", "TOPIC", "PUT {topic}/offload", "Move its older ledgers to tiered storage", .run = offload,
         FLAGS(NEED("--size-threshold -s", BYTES, "keep", "10G", "How much stays")),
         .body = "{\"entryId\":0,\"partitionIndex\":-1}", .says = "Offload triggered for {topic} for messages before {ledger}:0:-1"),
    VERB("offload-status", "TOPIC", "GET {topic}/offload", "Show how offloading is going", WAIT, .run = offload_status),
    VERB("terminate", "TOPIC", "POST {topic}/terminate", "Refuse all further messages",
         .says = "Topic successfully terminated at {ledgerId}:{entryId}:{partitionIndex}"),
    VERB("partitioned-terminate", "TOPIC", "POST {topic}/terminate/partitions", "Terminate every partition", .run = terminate_partitions),
    {0},
};

const struct verb topic_policy_verbs[] = {
    VERB("delete", "TOPIC", "DELETE {topic}/policies", "Remove all its policies"),
    {0},
};

const struct verb non_persistent_verbs[] = {
    VERB("list", "NAMESPACE", "GET non-persistent/{namespace}", "List a namespace's non-persistent topics"),
    VERB("list-in-bundle", "NAMESPACE", "GET non-persistent/{namespace}/{bundle}", "List those of one bundle",
         FLAGS(NEED("--bundle -b", TEXT, "bundle", "0x00000000_0x40000000", "The bundle"))),
    {0},
};
/* clang-format on */
