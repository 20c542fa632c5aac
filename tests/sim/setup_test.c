/* Init files: applying them, their mistakes, and export. */
#include "admin/setup/setup.h"
#include "tests/support/sim.h"

#define SETUP "/geminga/v1/setup"

static const char shop[] =
    "clusters:\n"
    "  west: {serviceUrl: 'http://west:8080', brokerClientTlsEnabled: false}\n"
    "resourceGroups:\n"
    "  batch: {publishRateInMsgs: 100}\n"
    "tenants:\n"
    "  shop: {adminRoles: [boss], allowedClusters: [standalone, west]}\n"
    "namespaces:\n"
    "  shop/web:\n"
    "    properties: {description: Orders, version: 007}\n"
    "    policies: {retention: {time: 7d, size: 10G}, resourceGroup: batch,\n"
    "               maxSubscriptionsPerTopic: 1}\n"
    "    grants: {checkout: [produce]}\n"
    "    subscriptionRoles: {billing: [clerk]}\n"
    "    topicGrants: {shop/web/orders-partition-1: {auditor: [consume]}}\n"
    "topics:\n"
    "  shop/web/orders:\n"
    "    partitions: 2\n"
    "    properties: {team: no}\n"
    "    policies: {messageTTL: 1.5h}\n"
    "    globalPolicies: {maxMessageSize: 64K}\n"
    "    subscriptionRates: {billing: {messages: 50, period: 2s}}\n"
    "    grants: {clerk: [consume]}\n"
    "    schemas: [{type: STRING}]\n"
    "    subscriptions:\n"
    "      billing: {properties: {owner: finance}, replicated: true}\n"
    "    messages: [a, b, c, {value: d, partition: 0}]\n"
    "  t:\n"
    "    subscriptions: [s]\n"
    "    messages: [first, second]\n"
    "  non-persistent://public/default/ticks:\n";

#define WEB "/admin/v2/namespaces/shop/web"
#define ORDERS "/admin/v2/persistent/shop/web/orders"

/* Returns how many changes it made. */
static int64_t apply(struct sim *sim, const char *text)
{
    sim_set(sim, SETUP, text);
    return (int64_t)json_array_size(json_object_get(sim->reply, "changes"));
}

/* The caller frees it. */
static char *exported(struct sim *sim, const char *format)
{
    expect_int(sim_admin(sim, "GET", text_short(SETUP "?format=%s", format).text, NULL), 200);
    return text_copy(strstr(sim->http_input.items, "\r\n\r\n") + 4);
}

static void expect_export(struct sim *sim, const char *format, const char *expected)
{
    char *actual = exported(sim, format);
    expect_text(actual, expected);
    free(actual);
}

static void expect_mistake(struct sim *sim, const char *text, const char *complaint)
{
    char *before = exported(sim, "yaml");
    int64_t barrier = store_barrier(sim->broker->store);
    int status = sim_admin(sim, "POST", SETUP, text);
    cr_assert(status == 400 || status == 413, "%.300s gave %s", text, sim->http_input.items);
    expect_contains(sim_reason(sim), complaint);
    expect_int(store_barrier(sim->broker->store), barrier);
    expect_export(sim, "yaml", before);
    free(before);
}

static void expect_fixed_point(struct sim *sim)
{
    static const char *const formats[] = {"yaml", "json"};
    for (size_t i = 0; i < LENGTH(formats); i++) {
        char *text = exported(sim, formats[i]);
        struct sim *copy = sim_start();
        apply(copy, text);
        expect_export(copy, formats[i], text);
        expect_int(apply(sim, text), 0);
        sim_stop(copy);
        free(text);
    }
}

Test(setup, makes_what_the_routes_would)
{
    struct sim *sim = sim_start();
    apply(sim, shop);
    sim_crash_and_restart(sim);
    expect_json(sim, "/admin/v2/tenants/shop",
                "{\"adminRoles\":[\"boss\"],\"allowedClusters\":[\"standalone\",\"west\"]}");
    expect_json(sim, WEB "/retention",
                "{\"retentionTimeInMinutes\":10080,\"retentionSizeInMB\":10240}");
    expect_json(sim, WEB "/properties", "{\"description\":\"Orders\",\"version\":\"007\"}");
    expect_json(sim, WEB "/permissions/subscription", "{\"billing\":[\"clerk\"]}");
    expect_json(sim, ORDERS "-partition-1/permissions",
                "{\"checkout\":[\"produce\"],\"clerk\":[\"consume\"],\"auditor\":[\"consume\"]}");
    expect_json(sim, ORDERS "/properties", "{\"team\":\"no\"}");
    expect_json(sim, ORDERS "/messageTTL", "5400");
    expect_json(sim, ORDERS "/maxMessageSize?isGlobal=true", "65536");
    expect_int(sim_number(sim, ORDERS "/billing/dispatchRate", "ratePeriodInSecond"), 2);
    expect_json(sim, ORDERS "/subscription/billing/properties", "{\"owner\":\"finance\"}");
    expect_int(sim_number(sim, "/admin/v2/schemas/shop/web/orders/schema", "version"), 0);
    expect_int(sim_number(sim, "/admin/v2/resourcegroups/batch", "publishRateInMsgs"), 100);
    expect_messages(sim_consumer(sim, "shop/web/orders-partition-0", "billing"), "a c d");
    expect_messages(sim_consumer(sim, "shop/web/orders-partition-1", "billing"), "b");
    expect_messages(sim_consumer(sim, "t", "s"), "first second");
    sim_stop(sim);
}

Test(setup, a_second_time_changes_nothing_even_once_the_messages_are_gone)
{
    struct sim *sim = sim_start();
    cr_assert(apply(sim, shop) > 20);
    expect_int(apply(sim, shop), 0);

    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_messages(consumer, "first second");
    peer_ack_all(consumer);
    sim_set(sim, TOPIC("t/trim"), NULL);
    expect_int(managed_ledger_first(topic_ml(sim_topic(sim, "t"))), 2);
    sim_advance(sim, MINUTES(1));
    sim_restart(sim);
    expect_int(apply(sim, shop), 1); /* the non-persistent topic, which is never stored */
    expect_messages(sim_consumer(sim, "t", "s"), "");
    sim_stop(sim);
}

Test(setup, changes_what_it_names_and_leaves_the_rest)
{
    struct sim *sim = sim_start();
    apply(sim, shop);
    expect_int(apply(sim, "tenants: {shop: {adminRoles: []}}\n"
                          "topics:\n"
                          "  shop/web/orders: {partitions: 3, policies: {messageTTL: null}}\n"
                          "  t: {subscriptions: {old: , new: {position: latest}}}\n"),
               5);
    expect_json(sim, "/admin/v2/tenants/shop",
                "{\"adminRoles\":[],\"allowedClusters\":[\"standalone\",\"west\"]}");
    expect_json(sim, ORDERS "/messageTTL", "");
    expect_json(sim, ORDERS "-partition-2/subscriptions", "[\"billing\"]");
    expect_messages(sim_consumer(sim, "t", "old"), "first second");
    expect_messages(sim_consumer(sim, "t", "new"), "");
    sim_stop(sim);
}

Test(setup, policies_that_must_agree_change_together_in_either_direction)
{
    static const char format[] = "namespaces: {a/b: {policies: {retention: {size: %dG}, "
                                 "backlogSizeQuota: {size: %dG, policy: producer_exception}}}}";
    static const int sizes[] = {10, 100, 2};
    struct sim *sim = sim_start();
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        char *text = text_format(format, sizes[i], sizes[i] - 1);
        apply(sim, text);
        free(text);
        expect_int(sim_number(sim, "/admin/v2/namespaces/a/b/retention", "retentionSizeInMB"),
                   sizes[i] * KIB);
        expect_int(json_int_at(sim->reply, "retentionTimeInMinutes"), -1);
    }
    sim_stop(sim);
}

Test(setup, a_dry_run_lists_the_changes_and_makes_none)
{
    struct sim *sim = sim_start();
    sim_set(sim, SETUP "?dryRun=true", "\ntopics: [t]");
    expect_contains(sim->http_input.items,
                    "[{\"line\":2,\"change\":\"Create topic persistent://public/default/t\"}]");
    expect_export(sim, "yaml", "{}\n");
    sim_stop(sim);
}

#define AVRO(fields) "{type: AVRO, definition: {type: record, name: R, fields: [" fields "]}}"

/* Each follows lines that are sound, and would change something. */
Test(setup, a_mistake_has_its_line_and_key_and_nothing_is_applied)
{
    /* clang-format off */
    static const char *const mistakes[][2] = {
        {"topic: {}", "line 4, topic: Unknown key. Did you mean topics?"},
        {"topics: {}", "line 4, topics: This key is also on line 2"},
        {"  x: {partition: 2}", "line 4, topics.x.partition: Unknown key. Did you mean partitions?"},
        {"  x: {partitions: many}", "line 4, topics.x.partitions: It must be a whole number"},
        {"  x: {partitions: 100001}", "topics.x.partitions: Number of partitions should be less than or equal to 100000"},
        {"  x: 4", "line 4, topics.x: Expected keys with values, not '4'"},
        {"  public/default/fresh:", "This topic is also on line 3"},
        {"  x-partition-0:", "This names one partition"},
        {"  a b/c/d:", "line 4, topics.a b/c/d: Tenant name is not valid"},
        {"  t: {partitions: 2}", "topics.t.partitions: Topic persistent://public/default/t is not"},
        {"  x: {subscriptions: billing}", "as in [billing]"},
        {"  shop/web/orders: {messages: [{key: k}]}", "either a value or base64"},
        {"  shop/web/orders: {messages: [{base64: '!'}]}", "not base64"},
        {"  shop/web/orders: {partitions: 1}", "can't be less than the current"},
        {"  non-persistent://public/default/ticks: {partitions: 2}", "is not the partitioned"},
        {"  t: {subscriptions: [reader]}", "topics.t.subscriptions[0]: A reader"},
        {"  x: {subscriptions: [__compaction]}", "is the broker's own"},
        {"  x: {subscriptions: [' audit ']}", "' audit ' begins or ends with a space"},
        {"  x: {subscriptions: {'audit ': }}", "'audit ' begins or ends with a space"},
        {"  x: {subscriptions: [{name: s}]}", "A list holds bare names"},
        {"  x: {subscriptions: {s: {position: middle}}}", "s.position: It must be earliest or"},
        {"  shop/web/x: {subscriptions: [a, b]}", "subscriptions[1]: Exceed the maximum number"},
        {"  x: {policies: {messageTtl: 1}}", "Did you mean messageTTL?"},
        {"  x: {policies: {maxTopicsPerNamespace: 1}}", "not among the policies of a topic"},
        {"  x: {policies: {messageTTL: 1M}}", "messageTTL: 1M could mean minutes or months"},
        {"  x: {policies: {messageTTL: -5}}", "messageTTL: Invalid value for message TTL"},
        {"  x: {policies: {messageTTL: 99999999999999y}}", "is too large"},
        {"  x: {policies: {deduplication: yes}}", "must be true or false"},
        {"  x: {policies: {retention: {time: 60}}}", "retention.time: 60 does not say what it"},
        {"  x: {policies: {retention: {time: 30s}}}", "30s is not a multiple of 1m"},
        {"  x: {policies: {retention: {tme: 1h}}}", "retention.tme: Unknown key. Did you mean time?"},
        {"  x: {policies: {retention: {time: 1h, retentionTimeInMinutes: 5}}}", "given already"},
        {"  x: {policies: {retention: {time: 1h, size: 0}}}", "both limits must be set to 0"},
        {"  shop/web/x:\n    policies:\n      backlogSizeQuota: {size: 20G, policy: producer_exception}",
         "line 6, topics.shop/web/x.policies.backlogSizeQuota: Backlog Quota exceeds"},
        {"  x: {policies: {replication: [standalone, mars]}}", "Invalid cluster id: mars"},
        {"  x: {grants: {r: [eat]}}", "topics.x.grants.r: Each action must be"},
        {"  x: {properties: {a: [1]}}", "topics.x.properties: They must be an object of strings"},
        {"  x: {schemas: [{type: AVRO, definition: '{'}]}", "topics.x.schemas[0]"},
        {"  x:\n    schemas:\n    - " AVRO("") "\n    - " AVRO("{name: a, type: int}"),
         "line 7, topics.x.schemas[1]: Error during schema compatibility check with strategy FULL"},
        {"  shop/web/orders: {schemas: [{type: INT32}]}", "schemas[0]: Incompatible schema"},
        {"  x: {schemas: [" AVRO("{name: a, type: int}") "], messages: [value: {a: b}]}",
         "topics.x.messages[0].value: It does not suit the topic's schema"},
        {"  x: {messages: [a, {id: 1}]}", "topics.x.messages[1].id: Unknown key"},
        {"  x: {messages: [{key: k}]}", "needs either a value or base64"},
        {"  x: {messages: [{base64: '*'}]}", "This is not base64"},
        {"  x: {messages: [{value: a, partition: 1}]}", "partition: It must be 0 or less"},
        {"  x: {messages: [abc], policies: {maxMessageSize: 10}}", "message size of 10 bytes"},
        {"  x: {messages: [abc]}\nnamespaces: {public/default: {policies: {encryptionRequired: true}}}",
         "Messages must be encrypted"},
        {"  x: {messages: [{value: a, delay: 2s}], policies: {delayedDelivery: {active: true, maxDelay: 1s}}}",
         "delivery delay of 1000 milliseconds"},
        {"  non-persistent://a/b/c: {messages: [a]}", "keeps no messages"},
        {"namespaces: [web]", "line 4, namespaces[0]: A namespace is named TENANT/NAMESPACE"},
        {"tenants: {x: {allowedClusters: [mars]}}", "tenants.x: Clusters do not exist: 'mars'"},
        {"clusters: {x: {url: y}}", "clusters.x.url: Unknown key"},
        {"  x: [", "line 5, column 1"},
        {"\tx:", "Indent with spaces, not tabs"},
        {"// A note\nx: y: z", "A comment starts with #"},
        {"  x: {partitions: 2.5}", "It must be a whole number"},
        {"  x: *y", "line 4: No anchor &y"},
        {"  x: &y {policies: *y}", "line 4: No anchor &y"},
        {"  x: !include y", "line 4: Tags are not supported"},
        {"  \"x\\0\":", "line 4: Text cannot hold a NUL"},
        {"  caf\xe9:\n", "line 4: invalid trailing UTF-8 octet. The file must be UTF-8"},
        {"  [x]: y", "line 4: A key must be text"},
        {"---\ntopics: [x]", "line 5: A file holds one document"},
    };
    /* clang-format on */
    struct sim *sim = sim_start();
    apply(sim, shop);
    sim_consumer(sim, "t", "reader", .reader = true);
    for (size_t i = 0; i < LENGTH(mistakes); i++) {
        char *text = text_format("resourceGroups: [other]\ntopics:\n  fresh: {messages: [a]}\n%s",
                                 mistakes[i][0]);
        expect_mistake(sim, text, mistakes[i][1]);
        free(text);
    }
    sim_stop(sim);
}

Test(setup, is_judged_against_changes_that_are_not_committed_yet)
{
    struct sim *sim = sim_start();
    sim_hold(sim, LANE_WRITER);
    expect_int(sim_admin(sim, "PUT", TOPIC("t"), NULL), 0);
    expect_int(sim_admin(sim, "POST", SETUP, "topics: [abandoned]"), 0);
    sim->world.held[LANE_WRITER] = false;
    expect_int(sim_admin(sim, "POST", SETUP, "topics: {fresh: , t: {partitions: 2}}"), 400);
    expect_int(map_count(&sim->broker->registry.families), 1);
    sim_stop(sim);
}

Test(setup, anchors_and_merges_share_a_description)
{
    struct sim *sim = sim_start();
    apply(sim, "x-usual: &usual {partitions: 2, subscriptions: &readers [a, b]}\n"
               "topics:\n"
               "  one: *usual\n"
               "  two: {partitions: 3, <<: [*usual, &more {properties: {k: v}}]}\n"
               "  three: {subscriptions: *readers, <<: *more}\n"
               "---\n");
    expect_int(sim_number(sim, TOPIC("one/partitions"), "partitions"), 2);
    expect_int(sim_number(sim, TOPIC("two/partitions"), "partitions"), 3);
    expect_json(sim, TOPIC("two/subscriptions"), "[\"a\",\"b\"]");
    expect_json(sim, TOPIC("three/properties"), "{\"k\":\"v\"}");
    sim_stop(sim);
}

Test(setup, json_has_its_lines_and_its_escapes)
{
    struct sim *sim = sim_start();
    apply(sim, "\xef\xbb\xbf{\r\n\t\"topics\"\n:{\"t\":{\"subscriptions\":[\"s\"],\"messages\":"
               "[\"\\ud83d\\ude00\",{\"value\":{\"n\":0.1,\"s\":\"1\",\"b\":[true,null]}}]}}}");
    expect_messages(sim_consumer(sim, "t", "s"),
                    "\xf0\x9f\x98\x80 {\"n\":0.1,\"s\":\"1\",\"b\":[true,null]}");
    expect_mistake(sim, "{\n\"topics\": {\n\"x\": {\n\"partitions\": -1}}}",
                   "line 4, topics.x.partitions: It must be 0 or more");
    expect_mistake(sim, "{\"topics\": {\"x\": {},\n\"x\": {}}}", "line 2, topics.x: This key is");
    sim_stop(sim);
}

Test(setup, a_property_without_a_value_is_left_out)
{
    struct sim *sim = sim_start();
    apply(sim, "topics: {t: {properties: {note: , kept: ''}}}\n"
               "namespaces: {public/default: {properties: {note: , kept: x}}}");
    apply(sim, "namespaces: {public/default: {properties: }}");
    expect_json(sim, TOPIC("t/properties"), "{\"kept\":\"\"}");
    expect_json(sim, NAMESPACE "/properties", "{\"kept\":\"x\"}");
    sim_stop(sim);
}

Test(setup, a_whole_number_may_have_a_point_where_it_is_not_text)
{
    struct sim *sim = sim_start();
    apply(sim,
          "topics: {t: {partitions: 2.0, properties: {v: 1.0}, policies: {messageTTL: 3600.0,\n"
          "  maxProducersPerTopic: 1e2, publishRate: {messages: 5.0}}}}");
    expect_int(sim_number(sim, TOPIC("t/partitions"), "partitions"), 2);
    expect_json(sim, TOPIC("t/properties"), "{\"v\":\"1.0\"}");
    expect_json(sim, TOPIC("t/messageTTL"), "3600");
    expect_json(sim, TOPIC("t/maxProducers"), "100");
    expect_int(sim_number(sim, TOPIC("t/publishRate"), "publishThrottlingRateInMsg"), 5);
    expect_mistake(sim, "# A failed export leaves no more than this.\n", "The document is empty");
    sim_stop(sim);
}

Test(setup, nesting_aliases_and_size_are_bounded)
{
    struct sim *sim = sim_start();
    char *text = allocate_zeroed(LARGEST_SETUP + 2), *at = text;
    memset(text, '[', 100000);
    expect_mistake(sim, text, "line 1: This is nested more than 64 deep");

    at = stpcpy(at, "x-0: &a0 [x, x, x, x, x, x, x, x]\n");
    for (int i = 1; i < 20; i++)
        at = stpcpy(at, text_short("x-%1$d: &a%1$d [*a%2$d, *a%2$d, *a%2$d]\n", i, i - 1).text);
    expect_mistake(sim, text, "With its aliases written out, a document may have at most");

    at = stpcpy(text, "x-0: &a0 []\n");
    for (int i = 1; i < 100; i++)
        at = stpcpy(at, text_short("x-%d: &a%d [*a%d]\n", i, i, i - 1).text);
    expect_mistake(sim, text, "line 64: This is nested more than 64 deep");

    struct setup *setup;
    struct error error;
    memset(text, ' ', LARGEST_SETUP + 1);
    expect_int(setup_parse(slice_of(text, LARGEST_SETUP + 1), &setup, &error), ERR_TOO_LARGE);
    free(text);
    sim_stop(sim);
}

Test(setup, first_messages_have_keys_delays_and_bytes_and_pass_any_rate)
{
    struct sim *sim = sim_start();
    apply(sim, "topics:\n"
               "  t:\n"
               "    policies: {publishRate: {messages: 1}}\n"
               "    subscriptions: [s]\n"
               "    messages: [{value: late, delay: 10m}, {base64: Ynl0ZXM=, key: k}, 007]\n");
    struct peer *consumer = sim_consumer(sim, "t", "s", .type = SUBSCRIPTION_SHARED);
    expect_messages(consumer, "bytes 007");
    expect_text(consumer->inbox.items[0].key.text, "k");
    sim_advance(sim, MINUTES(10));
    expect_messages(consumer, "late");
    sim_stop(sim);
}

Test(setup, export_then_apply_then_export_is_a_fixed_point)
{
    struct sim *sim = sim_start();
    expect_fixed_point(sim);
    apply(sim, shop);
    sim_put(sim, TOPIC("null/subscription/%3C%3C"), NULL);
    sim_put(sim, TOPIC("a%3A%20%23b%C2%85"),
            "{\"\":\"\",\"~\":\"null\",\"1e3\":\" a\\n\\tb \\u2028\\ud83d\\ude00\\u007f\"}");
    sim_consumer(sim, "t", "reader", .reader = true);

    sim_set(
        sim, "/admin/v2/schemas/shop/web/later/schema",
        "{\"type\":\"KEY_VALUE\",\"schema\":\"{\\\"key\\\":\\\"\\\",\\\"value\\\":\\\"\\\"}\"}");
    expect_int(sim_admin(sim, "GET", SETUP, NULL), 200);
    expect_contains(sim->http_input.items,
                    "\"schemas\":{\"shop/web/later\":[{\"type\":\"KEY_VALUE\"");

    /* Limits that are below what is there already. */
    sim_put(sim, TOPIC("t/subscription/second"), NULL);
    sim_set(sim, TOPIC("t/maxSubscriptionsPerTopic"), "1");
    sim_set(sim, NAMESPACE "/maxTopicsPerNamespace", "1");

    /* A history that today's strategy would not have let in. */
    sim_put(sim, TOPIC("t/schemaCompatibilityStrategy"), "\"ALWAYS_COMPATIBLE\"");
    sim_set(sim, "/admin/v2/schemas/public/default/t/schema", "{\"type\":\"INT32\"}");
    sim_set(sim, "/admin/v2/schemas/public/default/t/schema", "{\"type\":\"STRING\"}");
    sim_put(sim, TOPIC("t/schemaCompatibilityStrategy"), "\"FULL\"");
    expect_fixed_point(sim);
    sim_stop(sim);
}

Test(setup, every_policy_of_the_table_can_be_given_and_exported)
{
    struct sim *sim = sim_start();
    json_t *levels[] = {json_object(), json_object(), json_object()};
    policy_each(policy) {
        if (policy->on_namespace.path)
            json_put(levels[0], policy->name, json_of_literal(policy->example));
        if (policy->on_topic.path && policy->topics != ONLY_SCALABLE)
            json_put(levels[1], policy->name, json_of_literal(policy->example));
        if (policy->on_topic.path && policy->topics != ONLY_ORDINARY)
            json_put(levels[2], policy->name, json_of_literal(policy->example));
    }
    json_t *setup =
        json_pack("{s[s] s{s{so}} s{s{sO so} s{so}}}", "resourceGroups", "batch", "namespaces",
                  "a/b", "policies", levels[0], "topics", "a/b/c", "policies", levels[1],
                  "globalPolicies", levels[1], "topic://a/b/d", "policies", levels[2]);
    char *text = json_to_text(setup);
    expect_int(apply(sim, text), 5 + json_object_size(levels[0]) + 2 * json_object_size(levels[1]) +
                                     json_object_size(levels[2]));
    expect_int(apply(sim, text), 0);
    expect_fixed_point(sim);
    free(text);
    json_decref(setup);
    sim_stop(sim);
}

Test(setup, a_scalable_topic_starts_with_its_segments_and_keeps_its_own_layout)
{
    static const char text[] = "topics:\n"
                               "  t: {segments: 2, subscriptions: {s: {properties: {a: b}}},\n"
                               "      messages: [x, y, {key: k, value: z}]}\n"
                               "  old: {partitions: 2, subscriptions: [s]}\n";
    struct sim *sim = sim_start();
    apply(sim, text);
    expect_int(sim_number(sim, SCALABLE("t/stats"), "subscriptions.s.msgBacklog"), 3);
    sim_set(sim, SCALABLE("t/split/0"), NULL);
    sim_set(sim, SCALABLE("old/migrate"), NULL);
    expect_int(apply(sim, text), 0);
    expect_int(sim_admin(sim, "GET", SETUP, NULL), 200);
    expect_contains(sim->http_input.items, "\"topic://public/default/t\":{\"segments\":3");
    expect_fixed_point(sim);
    expect_int(sim_admin(sim, "POST", SETUP, "topics: {u: {segments: 2, partitions: 2}}"), 400);
    sim_stop(sim);
}

Test(setup, may_be_larger_than_other_bodies)
{
    struct sim *sim = sim_start();
    char *text = text_format("#%*s\ntopics: [t]\n", (int)(2 * MIB), "");
    expect_int(apply(sim, text), 1);
    free(text);
    sim_stop(sim);
}
