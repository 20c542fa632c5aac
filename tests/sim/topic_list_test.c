#include "tests/support/crowd.h"
#include "tests/support/heap.h"

#include "proto/topic_pattern.h"

/* A client that notes the last list, or change to it, as text without the namespace. */
struct lister {
    struct sim *sim;
    struct client *client;
    struct short_text seen, hash;
    bool filtered;
    int64_t updates;
};

static void note(struct lister *lister, const char *sign, char **names, size_t count)
{
    for (size_t i = 0; i < (size_t)min(count, 10); i++)
        lister->seen = text_short("%s%s%s", lister->seen.text, sign, strrchr(names[i], '/') + 1);
}

static enum err on_frame(void *owner, const struct frame *frame, UNUSED struct error *error)
{
    struct lister *lister = owner;
    lister->seen = (struct short_text){0};
    if (frame->type == COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE_RESPONSE) {
        const CommandGetTopicsOfNamespaceResponse *reply = frame->command;
        note(lister, " ", reply->topics, reply->n_topics);
        lister->hash = text_short("%s", reply->topics_hash);
        lister->filtered = reply->filtered;
    } else if (frame->type == COMMAND_TYPE__WATCH_TOPIC_LIST_SUCCESS) {
        const CommandWatchTopicListSuccess *reply = frame->command;
        note(lister, " ", reply->topic, reply->n_topic);
    } else if (frame->type == COMMAND_TYPE__WATCH_TOPIC_UPDATE) {
        const CommandWatchTopicUpdate *update = frame->command;
        lister->updates++;
        note(lister, "+", update->new_topics, update->n_new_topics);
        note(lister, "-", update->deleted_topics, update->n_deleted_topics);
        lister->hash = text_short("%s", update->topics_hash);
    } else if (frame->type == COMMAND_TYPE__ERROR) {
        lister->seen =
            text_short("%s", server_error_name(((const CommandError *)frame->command)->error));
    }
    return OK;
}

static void on_closed(UNUSED void *owner, UNUSED const char *reason)
{
}

static void lister_open(struct lister *lister, struct sim *sim)
{
    static const struct client_handler handler = {.on_frame = on_frame, .on_closed = on_closed};
    *lister = (struct lister){.sim = sim};
    lister->client = client_open(world_dial(&sim->world, sim_accept, sim->broker),
                                 (struct client_login){0}, &handler, lister);
    sim_settle(sim);
}

static const char *list(struct lister *lister, int mode, const char *pattern, const char *hash)
{
    CommandGetTopicsOfNamespace query = COMMAND_GET_TOPICS_OF_NAMESPACE__INIT;
    query.namespace_ = "public/default";
    query.topics_pattern = (char *)pattern;
    query.topics_hash = (char *)hash;
    SET(query, mode, mode);
    frame_write(lister->client->stream, COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE, &query);
    sim_settle(lister->sim);
    return lister->seen.text;
}

static const char *watch(struct lister *lister, const char *pattern)
{
    CommandWatchTopicList command = COMMAND_WATCH_TOPIC_LIST__INIT;
    command.namespace_ = "public/default";
    command.topics_pattern = (char *)pattern;
    frame_write(lister->client->stream, COMMAND_TYPE__WATCH_TOPIC_LIST, &command);
    sim_settle(lister->sim);
    return lister->seen.text;
}

Test(topic_list, is_filtered_by_mode_and_by_whole_base_names)
{
    struct sim *sim = sim_start();
    struct lister lister;
    lister_open(&lister, sim);
    sim_put(sim, TOPIC("a/partitions"), "1");
    sim_put(sim, TOPIC("ab"), NULL);
    sim_publish(sim, "non-persistent://public/default/n", "x");

    expect_text(list(&lister, 0, "persistent://public/default/a", NULL), " a-partition-0");
    cr_assert(lister.filtered);
    expect_text(list(&lister, 0, "public/default/a", lister.hash.text), "");
    expect_text(list(&lister, 1, NULL, NULL), " n");
    expect_text(list(&lister, 2, ".*[bn]", NULL), " n ab");
    sim_stop(sim);
}

Test(topic_list, a_bad_or_costly_pattern_is_left_to_the_client)
{
    struct sim *sim = sim_start();
    struct lister lister;
    lister_open(&lister, sim);
    sim_put(sim, TOPIC("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"), NULL);
    const char *patterns[] = {"(", "public/default/(a|aa)+[bc]"};
    const char *refusals[] = {"InvalidTopicName", "NotAllowedError"};
    for (size_t i = 0; i < LENGTH(patterns); i++) {
        cr_assert(*list(&lister, 0, patterns[i], NULL) && !lister.filtered);
        expect_text(watch(&lister, patterns[i]), refusals[i]);
    }
    sim_stop(sim);
}

Test(topic_list, a_watcher_hears_of_matching_changes)
{
    struct sim *sim = sim_start();
    struct lister lister;
    lister_open(&lister, sim);
    sim_put(sim, TOPIC("a1"), NULL);
    sim_put(sim, TOPIC("a2/partitions"), "1");
    expect_text(watch(&lister, "persistent://public/default/a."), " a1 a2-partition-0");

    sim_put(sim, TOPIC("b1"), NULL);
    sim_put(sim, TOPIC("a3"), NULL);
    sim_admin(sim, "DELETE", TOPIC("a3"), NULL);
    sim_admin(sim, "DELETE", TOPIC("a1"), NULL);
    sim_set(sim, TOPIC("a2/partitions"), "2");
    sim_advance(sim, 100);
    expect_text(lister.seen.text, "+a2-partition-1-a1");
    struct short_text hash = lister.hash;
    expect_text(list(&lister, 0, "public/default/a.", hash.text), "");
    sim_stop(sim);
}

Test(topic_list, hashes_as_the_java_client_does)
{
    char *check[] = {"123456789"};
    expect_text(topic_list_hash(check, 1).text, "839206e3");
    expect_text(topic_list_hash((char *[]){"a", "b"}, 2).text,
                topic_list_hash((char *[]){"a,b"}, 1).text);
}

Test(topic_list, watchers_share_the_names_and_hear_of_a_change_over_many_turns)
{
    enum {
        WATCHERS = 300
    };
    struct sim *sim = sim_start();
    struct lister lister;
    lister_open(&lister, sim);
    sim_put(sim, TOPIC("t/partitions"), "2000");
    list(&lister, 0, NULL, NULL);
    int64_t before = heap_bytes();
    for (int i = 0; i < WATCHERS; i++) {
        struct short_text pattern = text_short("public/default/(.*|%d)", i);
        CommandWatchTopicList command = COMMAND_WATCH_TOPIC_LIST__INIT;
        command.namespace_ = "public/default";
        command.topics_pattern = pattern.text;
        command.watcher_id = i;
        frame_write(lister.client->stream, COMMAND_TYPE__WATCH_TOPIC_LIST, &command);
    }
    sim_settle(sim);
    cr_assert(heap_bytes() - before < WATCHERS * KIB, "%" PRId64, heap_bytes() - before);

    sim_put(sim, TOPIC("new"), NULL);
    sim_slow_down(sim);
    world_set_clock(&sim->world, sim->world.env.now_ms + 100);
    sim_turn(sim);
    sim_turn(sim);
    cr_assert(lister.updates > 0 && lister.updates <= ITEMS_PER_PART);
    sim_settle(sim);
    expect_int(lister.updates, WATCHERS);
    expect_text(lister.seen.text, "+new");
    expect_text(list(&lister, 0, NULL, lister.hash.text), "");
    sim_stop(sim);
}

Test(topic_list, a_watcher_hears_only_of_what_has_changed_since_it_came)
{
    struct sim *sim = sim_start();
    struct lister early, late;
    lister_open(&early, sim);
    lister_open(&late, sim);
    watch(&early, ".*");
    sim_put(sim, TOPIC("brief"), NULL);
    expect_text(watch(&late, ".*"), " brief");
    sim_admin(sim, "DELETE", TOPIC("brief"), NULL);
    sim_advance(sim, 100);
    expect_int(early.updates, 0);
    expect_text(late.seen.text, "-brief");

    sim_admin(sim, "DELETE", NAMESPACE, NULL);
    sim_put(sim, NAMESPACE, NULL);
    sim_put(sim, TOPIC("again"), NULL);
    sim_advance(sim, 100);
    expect_text(early.seen.text, "+again");
    sim_stop(sim);
}

Test(topic_list, leaves_out_the_names_of_pulsars_own_topics)
{
    struct sim *sim = sim_start();
    struct lister lister;
    lister_open(&lister, sim);
    sim_put(sim, TOPIC("__change_events"), NULL);
    sim_put(sim, TOPIC("__mine"), NULL);
    expect_text(list(&lister, 0, NULL, NULL), " __mine");
    sim_stop(sim);
}
