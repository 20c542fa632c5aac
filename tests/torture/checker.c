/* The one checker. It knows the broker only as clients do. */
#include "tests/torture/trial.h"

#include <unistd.h>

#define PROBE "-1"

/* More than a message's checksum and metadata take. */
#define MOST_OVERHEAD 100

struct check {
    const struct history *history;
    struct sim *sim;
    enum rigour rigour;
    struct verdict verdict;
    struct map outcomes; /* what each transaction was first seen to be, by its id */
    int64_t last_seen[TOPICS];
    struct peer *consumers[TOPICS][SUBSCRIPTIONS];
    bool set_aside[TOPICS];
    bool excuses; /* spoiled messages */
};

static const char committed[] = "committed", aborted[] = "aborted";

#define require(check, condition, ...) \
    cr_assert((check)->rigour == RIGOUR_SALVAGED || (condition), __VA_ARGS__)

/* For what damage may excuse. */
static void expect_progress(struct check *check, bool progress, const char *what, int topic)
{
    cr_assert(progress || check->rigour == RIGOUR_DAMAGED, "%s is stuck: %s", topic_names[topic],
              what);
    check->verdict.stuck |= !progress;
}

static int64_t number_of(const struct received *received)
{
    return strtol(received->text.text, NULL, 10);
}

/* Transactions are whole: every sign of one must agree with every other, and with its client. */
static void note_outcome(struct check *check, const struct txn_history *txn, bool took_effect)
{
    const char *outcome = took_effect ? committed : aborted;
    const char *earlier = map_get_id(&check->outcomes, (int64_t)txn->id);
    require(check, took_effect ? txn->commit.asked : !txn->commit.confirmed,
            "Transaction %" PRIu64 " is %s, which is not what its client was told", txn->id,
            outcome);
    require(check, !earlier || earlier == outcome, "Transaction %" PRIu64 " is not whole", txn->id);
    if (!earlier)
        map_put_id(&check->outcomes, (int64_t)txn->id, (void *)outcome);
}

/* Nothing is made up, doubled, reordered or renamed. The client has verified each checksum. */
static void check_inbox(struct check *check, int topic, const struct peer *consumer, size_t count)
{
    const struct history *history = check->history;
    for (size_t i = 0; i < count; i++) {
        const struct received *received = &consumer->inbox.items[i];
        int64_t number = number_of(received);
        cr_assert(number >= 0 && number < (int64_t)history->messages.count, "A message is made up");
        const struct sent *sent = &history->messages.items[number];
        cr_assert(sent->topic == topic && received->size > sent->size &&
                      received->size < sent->size + MOST_OVERHEAD,
                  "Message %" PRId64 " is not what was sent to %s", number, topic_names[topic]);
        cr_assert(i == 0 || (number_of(received - 1) < number &&
                             position_is_before(received[-1].position, received->position)),
                  "Message %" PRId64 " is doubled or out of order", number);
        require(check, sent->life == history->topics[topic].life,
                "Message %" PRId64 " is of a topic that was deleted", number);
        require(check, !sent->confirmed || position_equal(sent->position, received->position),
                "Message %" PRId64 " has another id", number);
        check->last_seen[topic] = max(check->last_seen[topic], number);
    }
}

static void judge(struct check *check, int64_t number, int subscription, bool delivered,
                  bool passed)
{
    const struct sent *sent = &check->history->messages.items[number];
    const struct promise *ack = &sent->acks[subscription];
    const struct txn_history *acked_in = subscription == SUBSCRIPTION_HOLES ? sent->acked_in : NULL;
    require(check, !(delivered && ack->confirmed),
            "Message %" PRId64 " has come back after its acknowledgement", number);
    if (delivered && sent->sent_in)
        note_outcome(check, sent->sent_in, true);
    if (!sent->confirmed || ack->asked || (sent->spoiled && check->excuses))
        return;
    bool known = delivered || passed;
    if (acked_in && known) {
        note_outcome(check, acked_in, !delivered);
    } else if (sent->sent_in && !sent->sent_in->commit.confirmed) {
        if (known)
            note_outcome(check, sent->sent_in, delivered);
    } else if (!acked_in) {
        require(check, delivered || !passed, "Message %" PRId64 " of %s is lost", number,
                topic_names[sent->topic]);
        check->verdict.owed++;
        check->verdict.missing += !delivered;
    }
}

static void check_members(struct check *check, const struct received *received, int subscription)
{
    const struct promise *ack = &check->history->messages.items[number_of(received)].first_ack;
    bool applies = subscription == SUBSCRIPTION_HOLES;
    if (received->ack_set == -1)
        require(check, !(applies && ack->confirmed),
                "A member of batch %" PRId64 " has come back after its acknowledgement",
                number_of(received));
    else
        cr_assert(applies && ack->asked && received->ack_set == SECOND_MEMBER_LEFT,
                  "A member of batch %" PRId64 " is lost", number_of(received));
}

/* Whatever comes before the probe is all that there is. */
static size_t count_before_probe(const struct peer *consumer, bool *has_probe)
{
    *has_probe = consumer->inbox.count > 0 && number_of(vec_last(&consumer->inbox)) < 0;
    return consumer->inbox.count - *has_probe;
}

/* Returns whether the probe has come. */
static bool check_subscription(struct check *check, int topic, int subscription,
                               const struct peer *consumer)
{
    const struct history *history = check->history;
    bool complete;
    size_t count = count_before_probe(consumer, &complete), next = 0;
    check_inbox(check, topic, consumer, count);
    for (size_t i = 0; i < count; i++)
        check_members(check, &consumer->inbox.items[i], subscription);
    for (int64_t number = 0; number < (int64_t)history->messages.count; number++) {
        const struct sent *sent = &history->messages.items[number];
        bool delivered = next < count && number_of(&consumer->inbox.items[next]) == number;
        next += delivered;
        if (sent->topic == topic && sent->life == history->topics[topic].life)
            judge(check, number, subscription, delivered, complete || next < count);
    }
    expect_progress(check, complete, "a new message does not arrive", topic);
    return complete;
}

static bool has_spoiled(const struct history *history)
{
    vec_each(sent, &history->messages)
        if (sent->spoiled)
            return true;
    return false;
}

/* Damage to messages costs only those: once they are acknowledged, all the others come. */
static void check_beyond_spoiled(struct check *check, int topic, int subscription)
{
    struct peer *consumer = check->consumers[topic][subscription];
    vec_each(sent, &check->history->messages) {
        if (!sent->spoiled || sent->topic != topic ||
            sent->life != check->history->topics[topic].life)
            continue;
        if (!sent->confirmed)
            return;
        peer_ack(consumer, sent->position);
    }
    sim_advance(check->sim, MINUTES(5));
    check->excuses = true;
    cr_assert(check_subscription(check, topic, subscription, consumer),
              "%s is stuck, though its damaged messages are acknowledged", topic_names[topic]);
    check->excuses = false;
}

/* The values before a spoiled one may have been compacted away. */
static bool is_key_spoiled(const struct history *history, int key)
{
    vec_each(sent, &history->messages)
        if (sent->spoiled && sent->topic == TOPIC_TABLE && sent->key == key)
            return true;
    return false;
}

/* Each key has its latest confirmed value, or a later one. */
static void check_compacted(struct check *check, const struct peer *reader)
{
    const struct history *history = check->history;
    bool complete;
    size_t count = count_before_probe(reader, &complete);
    check_inbox(check, TOPIC_TABLE, reader, count);
    int64_t latest[KEYS];
    memset(latest, -1, sizeof(latest));
    for (size_t i = 0; i < count; i++) {
        int64_t number = number_of(&reader->inbox.items[i]);
        latest[history->messages.items[number].key] = number;
        if (history->messages.items[number].sent_in)
            note_outcome(check, history->messages.items[number].sent_in, true);
    }
    expect_progress(check, complete, "a new message does not reach a compacted reader",
                    TOPIC_TABLE);
    vec_each(sent, &history->messages)
        if (complete && sent->topic == TOPIC_TABLE && sent->confirmed &&
            !(check->excuses && is_key_spoiled(history, sent->key)) &&
            (!sent->sent_in || sent->sent_in->commit.confirmed))
            require(check, latest[sent->key] >= sent - history->messages.items,
                    "Compaction has lost the latest value of key %d", sent->key);
}

static bool is_set_aside(const struct check *check, int status)
{
    return check->rigour == RIGOUR_DAMAGED && status == 500 &&
           strstr(sim_reason(check->sim), "is set aside");
}

/* Returns whether the topic is there. */
static bool check_existence(struct check *check, int which)
{
    const struct topic_history *topic = &check->history->topics[which];
    int status = sim_admin(check->sim, "GET", topic_path(which, "/subscriptions").text, NULL);
    check->set_aside[which] = is_set_aside(check, status);
    if (check->set_aside[which])
        return false;
    if (status == 404) {
        require(check, !topic->created.confirmed || topic->deleted.asked, "%s is lost",
                topic_names[which]);
        return false;
    }
    require(check, status == 200 && !topic->deleted.confirmed, "%s is back after its deletion",
            topic_names[which]);
    require(check,
            !topic->created.confirmed ||
                (json_has_text(check->sim->reply, "s0") && json_has_text(check->sim->reply, "s1")),
            "%s has lost a subscription", topic_names[which]);
    return true;
}

/* Sends the probe, which must get an id above any that the topic's name has had. Returns how far
 * the broker says that the producer had come. */
static int64_t send_probe(struct check *check, int topic)
{
    const struct history *history = check->history;
    struct peer *producer = sim_connect(check->sim);
    producer->name = "writer";
    cr_assert(peer_produce(producer, topic_names[topic]), "%s", producer->refusal.message);
    producer->sequence_id = history->messages.count;
    peer_send(producer, PROBE, "probe");
    sim_advance(check->sim, 10);
    cr_assert(producer->receipts.count == 1, "%s takes no message", topic_names[topic]);
    vec_each(sent, &history->messages)
        cr_assert(sent->topic != topic || !sent->confirmed ||
                      position_is_before(sent->position, producer->receipts.items[0]),
                  "%s has given out an id again", topic_names[topic]);
    return producer->last_sequence_id;
}

/* A producer that starts again must neither double a message nor skip one. */
static void check_deduplication(struct check *check, int64_t last_sequence_id)
{
    const struct history *history = check->history;
    int64_t stored = check->last_seen[TOPIC_QUEUE];
    vec_each(sent, &history->messages)
        if (sent->topic == TOPIC_QUEUE && sent->confirmed && !sent->spoiled)
            stored = max(stored, sent - history->messages.items);
    require(check, last_sequence_id >= stored, "Deduplication has forgotten a message");
    require(check,
            last_sequence_id <= stored || check->verdict.stuck ||
                history->messages.items[last_sequence_id].sent_in ||
                history->messages.items[last_sequence_id].spoiled,
            "Deduplication remembers a message that is not there");
}

static void check_backlog(struct check *check, int topic, struct peer *const *consumers)
{
    if (check->verdict.stuck)
        return;
    for (int i = 0; i < SUBSCRIPTIONS; i++)
        peer_ack(consumers[i], vec_last(&consumers[i]->inbox)->position, .cumulative = true);
    expect_int(sim_admin(check->sim, "GET", topic_path(topic, "/stats").text, NULL), 200);
    const json_t *subscriptions = json_object_get(check->sim->reply, "subscriptions");
    for (int i = 0; i < SUBSCRIPTIONS; i++) {
        const json_t *backlog = json_object_get(
            json_object_get(subscriptions, text_short("s%d", i).text), "msgBacklog");
        cr_assert(json_is_integer(backlog) && json_integer_value(backlog) == 0,
                  "%s has a backlog, though all is acknowledged", topic_names[topic]);
    }
}

static void subscribe(struct check *check, int topic)
{
    struct sim *sim = check->sim;
    if (!check_existence(check, topic) && check->rigour != RIGOUR_SALVAGED)
        return;
    if (check->rigour == RIGOUR_SALVAGED) {
        sim_admin(sim, "PUT", "/admin/v2/tenants/public", TENANT_INFO);
        sim_admin(sim, "PUT", topic == TOPIC_COLD ? COLD_NAMESPACE : NAMESPACE, NULL);
    }
    for (int i = 0; i < SUBSCRIPTIONS; i++)
        check->consumers[topic][i] =
            sim_consumer(sim, topic_names[topic], text_short("s%d", i).text, .permits = 1000000);
}

static void check_topic(struct check *check, int topic)
{
    struct peer **consumers = check->consumers[topic], *reader = NULL;
    if (!consumers[0])
        return;
    if (topic == TOPIC_TABLE)
        reader = sim_consumer(check->sim, topic_names[topic], "reader", .permits = 1000000,
                              .reader = true, .compacted = true);
    int64_t last_sequence_id = send_probe(check, topic);
    for (int i = 0; i < SUBSCRIPTIONS; i++)
        if (!check_subscription(check, topic, i, consumers[i]) && has_spoiled(check->history))
            check_beyond_spoiled(check, topic, i);
    if (reader)
        check_compacted(check, reader);
    if (topic == TOPIC_QUEUE && check->history->prepared.confirmed)
        check_deduplication(check, last_sequence_id);
    check_backlog(check, topic, consumers);
}

/* A topic that is set aside takes no client. Once deleted it begins anew, with higher ids. */
static void check_set_aside(struct check *check, int topic)
{
    struct peer *peer = sim_connect(check->sim);
    cr_assert(!peer_produce(peer, topic_names[topic]) &&
                  !peer_subscribe(peer, topic_names[topic], "s0") &&
                  strstr(peer->refusal.message, "store salvage"),
              "%s is set aside, and yet takes a client", topic_names[topic]);
    expect_int(sim_admin(check->sim, "DELETE", topic_path(topic, "").text, NULL), 204);
    struct peer *consumer = sim_consumer(check->sim, topic_names[topic], "s0");
    expect_int(send_probe(check, topic), -1);
    expect_messages(consumer, PROBE);
    check->verdict.set_aside++;
}

/* Returns whether the topic that has only a schema was set aside, and is now deleted. */
static bool delete_schema_if_set_aside(struct check *check)
{
    static const char path[] = "/admin/v2/schemas/public/default/typed/metadata";
    if (check->rigour != RIGOUR_DAMAGED ||
        !is_set_aside(check, sim_admin(check->sim, "GET", path, NULL)))
        return false;
    expect_int(sim_admin(check->sim, "DELETE", TOPIC("typed"), NULL), 204);
    check->verdict.set_aside++;
    return true;
}

static int64_t read_counter(struct sim *sim, int which)
{
    if (which == COUNTER_POLICY) {
        sim_admin(sim, "GET", NAMESPACE "/maxProducersPerTopic", NULL);
        return max(json_integer_value(sim->reply) - 1000, 0);
    }
    if (which == COUNTER_TENANTS) {
        sim_admin(sim, "GET", "/admin/v2/tenants", NULL);
        return (int64_t)json_array_size(sim->reply) - 2;
    }
    /* A long reply to HTTP/1.1 would come in chunks. */
    const char *response = sim_http(
        sim,
        "GET /admin/v2/schemas/public/default/typed/schemas HTTP/1.0\r\nHost: localhost\r\n\r\n");
    json_t *reply = json_loads(strstr(response, "\r\n\r\n"), 0, NULL);
    int64_t count = (int64_t)json_array_size(json_object_get(reply, "getSchemaResponses"));
    json_decref(reply);
    return count;
}

static struct sim *start_on(const struct history *history, const char *folder, int64_t pause_ms)
{
    struct sim *sim = workload_sim(1);
    trial_move_files(folder, sim->world.folder);
    world_set_clock(&sim->world, history->sim->world.env.now_ms + pause_ms);
    sim_boot(sim);
    trial_complaints()->started = true;
    return sim;
}

static void stop(const struct history *history, struct sim *sim)
{
    sim_stop(sim);
    cr_assert(chdir(history->sim->world.folder) == 0);
}

void fold_store(const struct history *history, const char *folder)
{
    struct sim *sim = start_on(history, folder, 0);
    broker_stop(sim->broker);
    sim_settle(sim);
    cr_assert(broker_has_stopped(sim->broker));
    sim_halt(sim);
    cr_assert(access("geminga.journal", F_OK) != 0, "A clean stop has left a journal");
    trial_move_files(sim->world.folder, folder);
    stop(history, sim);
}

struct verdict check_store(const struct history *history, const char *folder, enum rigour rigour,
                           bool early)
{
    /* The ids of commits that are lost without trace are skipped only by the clock. */
    int64_t pause_ms = rigour == RIGOUR_SALVAGED ? MINUTES(1) : 0;
    struct check check = {history, start_on(history, folder, pause_ms), rigour,
                          .last_seen = {-1, -1, -1, -1}, .excuses = rigour == RIGOUR_FULL};
    /* A message that an open transaction has acknowledged would come late, and out of order. */
    for (int topic = 0; topic < TOPICS && early; topic++)
        if (topic != TOPIC_QUEUE || !history->open_txn)
            subscribe(&check, topic);
    /* Open transactions time out, and whatever was under way has time to go wrong. */
    sim_advance(check.sim, MINUTES(61));

    for (int topic = 0; topic < TOPICS; topic++) {
        if (!check.consumers[topic][0])
            subscribe(&check, topic);
        check_topic(&check, topic);
    }
    for (int topic = 0; topic < TOPICS; topic++)
        if (check.set_aside[topic])
            check_set_aside(&check, topic);
    for (int which = 0; which < COUNTERS; which++) {
        if (which == COUNTER_SCHEMAS && delete_schema_if_set_aside(&check))
            continue;
        const struct counter *counter = &history->counters[which];
        int64_t value = read_counter(check.sim, which);
        require(&check, value >= counter->confirmed && value <= counter->asked,
                "Admin counter %d is %" PRId64 ", though %" PRId64 " was confirmed", which, value,
                counter->confirmed);
    }
    map_clear(&check.outcomes, NULL);
    if (check.verdict.set_aside > 0 && !check.verdict.stuck) {
        struct error finding;
        sim_restart(check.sim);
        sim_advance(check.sim, MINUTES(1));
        cr_assert(trial_inspection(check.sim->world.folder, COPY_NOTHING, NULL, &finding) == 0,
                  "The deletion of what was set aside has left damage: %s", finding.message);
    }
    stop(history, check.sim);
    return check.verdict;
}
