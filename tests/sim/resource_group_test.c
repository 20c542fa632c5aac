/* Resource groups: the rates that namespaces share, and what is said about them. */
#include "tests/support/sim.h"

#define GROUP "/admin/v2/resourcegroups/g"
#define OTHER "/admin/v2/namespaces/public/other"

static struct sim *start_with_group(const char *limits)
{
    struct sim *sim = sim_start();
    sim_put(sim, GROUP, limits);
    sim_put(sim, OTHER, NULL);
    sim_set(sim, NAMESPACE "/resourcegroup/g", NULL);
    sim_set(sim, OTHER "/resourcegroup/g", NULL);
    sim_restart(sim);
    return sim;
}

Test(resource_group, its_namespaces_share_its_dispatch_rate_until_they_leave)
{
    struct sim *sim = start_with_group("{\"dispatchRateInMsgs\":2}");
    sim_publish(sim, "t", "1 2 3 4");
    sim_publish(sim, "public/other/t", "1 2 3 4");
    struct peer *a = sim_consumer(sim, "t", "s"), *b = sim_consumer(sim, "public/other/t", "s");
    expect_int(a->inbox.count + b->inbox.count, 2);
    sim_advance(sim, 1500);
    expect_messages(a, "1 2");
    expect_messages(b, "1 2");
    sim_admin(sim, "DELETE", NAMESPACE "/resourcegroup", NULL);
    sim_admin(sim, "DELETE", OTHER "/resourcegroup", NULL);
    expect_int(sim_admin(sim, "DELETE", GROUP, NULL), 204);
    sim_advance(sim, 100);
    expect_int(a->inbox.count + b->inbox.count, 8);
    sim_stop(sim);
}

Test(resource_group, its_namespaces_share_its_publish_rate)
{
    struct sim *sim = start_with_group("{\"publishRateInMsgs\":2}");
    struct peer *a = sim_producer(sim, "t"), *b = sim_producer(sim, "public/other/t");
    for (int i = 0; i < 8; i++)
        peer_send(i % 2 ? a : b, "x");
    sim_settle(sim);
    expect_int(a->receipts.count + b->receipts.count, 2);
    sim_advance(sim, 1500);
    expect_int(a->receipts.count + b->receipts.count, 4);
    expect_int(sim_admin(sim, "PUT", GROUP, "{\"publishRateInMsgs\":-2}"), 412);
    expect_contains(sim_reason(sim), "not -2");
    sim_put(sim, GROUP, "{\"publishRateInMsgs\":-1}");
    sim_advance(sim, 100);
    expect_int(a->receipts.count + b->receipts.count, 8);
    sim_stop(sim);
}

Test(resource_group, bytes_are_limited_both_ways)
{
    struct sim *sim =
        start_with_group("{\"publishRateInBytes\":2000,\"dispatchRateInBytes\":1000}");
    struct peer *consumer = sim_consumer(sim, "t", "s"), *producer = sim_producer(sim, "t");
    for (int i = 0; i < 20; i++)
        peer_send(producer, "x", .size = 1000);
    sim_advance(sim, 2500);
    expect_int(producer->receipts.count, 6);
    expect_int(consumer->inbox.count, 3);
    sim_stop(sim);
}

Test(resource_group, no_topic_starves)
{
    struct sim *sim = start_with_group("{\"publishRateInMsgs\":4,\"dispatchRateInMsgs\":2}");
    struct peer *producers[5], *consumers[LENGTH(producers)];
    for (size_t i = 0; i < LENGTH(producers); i++) {
        consumers[i] = sim_consumer(sim, text_short("t%zu", i).text, "s");
        producers[i] = sim_producer(sim, text_short("t%zu", i).text);
        for (int j = 0; j < 100; j++)
            peer_send(producers[i], "x");
    }
    sim_advance(sim, SECONDS(20));
    for (size_t i = 0; i < LENGTH(producers); i++)
        cr_assert(producers[i]->receipts.count >= 12 && consumers[i]->inbox.count >= 6,
                  "Topic %zu took %zu and gave %zu", i, producers[i]->receipts.count,
                  consumers[i]->inbox.count);
    sim_stop(sim);
}

Test(resource_group, a_namespace_that_joins_or_moves_is_limited_at_once)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    sim_put(sim, GROUP, "{\"publishRateInMsgs\":1}");
    sim_put(sim, GROUP "2", "{\"publishRateInMsgs\":3}");
    sim_set(sim, NAMESPACE "/resourcegroup/g", NULL);
    for (int i = 0; i < 8; i++)
        peer_send(producer, "x");
    sim_settle(sim);
    expect_int(producer->receipts.count, 1);
    sim_set(sim, NAMESPACE "/resourcegroup/g2", NULL);
    expect_int(producer->receipts.count, 4);
    expect_int(sim_admin(sim, "DELETE", GROUP, NULL), 204);
    expect_int(sim_admin(sim, "GET", GROUP, NULL), 404);
    expect_contains(sim_reason(sim), "ResourceGroup does not exist");
    expect_int(sim_admin(sim, "DELETE", GROUP "2", NULL), 412);
    expect_contains(sim_reason(sim), "ResourceGroup is in use");
    expect_int(sim_admin(sim, "PUT", GROUP "2", NULL), 400);
    sim_stop(sim);
}

Test(resource_group, explain_names_it)
{
    struct sim *sim = start_with_group("{\"publishRateInMsgs\":2,\"dispatchRateInMsgs\":1}");
    sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    for (int i = 0; i < 3; i++)
        peer_send(producer, "x");
    sim_settle(sim);
#define EXPLAIN(names) \
    "GET /geminga/v1/explain/persistent/public/default/" names " HTTP/1.1\r\n\r\n"
    expect_contains(sim_http(sim, EXPLAIN("t")), "publish rate of resource group 'g'");
    expect_contains(sim_http(sim, EXPLAIN("t/s")),
                    "Resource group 'g' limits this namespace, and its dispatch rate of 1 ");
    sim_stop(sim);
}

Test(resource_group, metrics_count_its_use_and_its_changes)
{
    struct sim *sim = start_with_group("{}");
    sim_consumer(sim, "t", "s");
    sim_publish(sim, "t", "1 2");
    sim_put(sim, GROUP, "{\"publishRateInMsgs\":100}");
    sim_publish(sim, "public/other/t", "3");
    sim_admin(sim, "DELETE", OTHER "/resourcegroup", NULL);
    const char *metrics = sim_http(sim, "GET /metrics HTTP/1.1\r\n\r\n");
#define SAMPLE(name, rest) \
    "\npulsar_resource_group_" name "_total{cluster=\"standalone\",ResourceGroup=\"g\"" rest
    expect_contains(metrics, SAMPLE("messages_used", ",MonitoringClass=\"Publish\"} 3\n"));
    expect_contains(metrics, SAMPLE("messages_used", ",MonitoringClass=\"Dispatch\"} 2\n"));
    expect_contains(metrics, SAMPLE("bytes_used", ",MonitoringClass=\"Dispatch\"} "));
    expect_contains(metrics, SAMPLE("updates", "} 1\n"));
    expect_contains(metrics, SAMPLE("namespace_registers", "} 2\n"));
    expect_contains(metrics, SAMPLE("namespace_unregisters", "} 1\n"));
    sim_stop(sim);
}
