#include "broker/txn/pending_acks.h"

#include "broker/dispatch/members.h"
#include "broker/dispatch/selector.h"
#include "broker/metadata/records.h"

/* The longest that a word of `members` gets in a record. */
#define WORD_TEXT 21

struct pending_ack {
    int64_t id; /* of its record; 0 on a subscription that is not durable */
    int64_t txn, seq;
    bool cumulative;          /* it has every entry before `seq` too */
    struct ack_set *members;  /* a bit for each that it has of `seq` */
    struct pending_ack *next; /* another transaction's, on the same entry */
};

struct txn_acks {
    VEC(struct pending_ack *) list;
};

static struct store *store_of(const struct subscription *subscription)
{
    return subscription->topic->ml->store;
}

static void pending_ack_save(const struct subscription *subscription,
                             const struct pending_ack *pending)
{
    if (pending->id == 0)
        return;
    record_save(store_of(subscription), RECORD_TRANSACTION_ACKS, pending->id,
                json_pack("{ss sI sI sI sb so}", "name", subscription->name, "topic",
                          (json_int_t)subscription->topic->ml->id, "txn", (json_int_t)pending->txn,
                          "entry", (json_int_t)pending->seq, "cumulative", pending->cumulative,
                          "members", json_of_members(pending->members)));
}

static struct pending_ack *pending_ack_add(struct subscription *subscription,
                                           struct pending_ack value)
{
    if (!subscription->pending_acks)
        subscription->pending_acks = NEW(struct pending_acks);
    struct pending_acks *acks = subscription->pending_acks;
    struct pending_ack *pending = allocate(sizeof(*pending));
    *pending = value;
    if (pending->cumulative) {
        acks->cumulative = pending;
    } else {
        pending->next = map_remove_id(&acks->by_seq, pending->seq);
        map_put_id(&acks->by_seq, pending->seq, pending);
    }
    struct txn_acks *of_txn = map_get_id(&acks->by_txn, pending->txn);
    if (!of_txn)
        map_put_id(&acks->by_txn, pending->txn, of_txn = NEW(struct txn_acks));
    vec_push(&of_txn->list, pending);
    return pending;
}

static void pending_ack_unlink(struct pending_acks *acks, struct pending_ack *pending)
{
    if (pending->cumulative) {
        acks->cumulative = NULL;
        return;
    }
    struct pending_ack *first = map_remove_id(&acks->by_seq, pending->seq);
    struct pending_ack **link = &first;
    while (*link != pending)
        link = &(*link)->next;
    *link = pending->next;
    if (first)
        map_put_id(&acks->by_seq, pending->seq, first);
}

static void txn_acks_free(void *memory)
{
    struct txn_acks *of_txn = memory;
    vec_each(pending, &of_txn->list) {
        free((*pending)->members);
        free(*pending);
    }
    vec_free(&of_txn->list);
    free(of_txn);
}

static struct pending_ack *pending_on(const struct subscription *subscription, int64_t seq)
{
    return subscription->pending_acks ? map_get_id(&subscription->pending_acks->by_seq, seq) : NULL;
}

void pending_acks_hide(const struct subscription *subscription, int64_t seq,
                       struct ack_set *members)
{
    for (const struct pending_ack *pending = pending_on(subscription, seq); pending;
         pending = pending->next)
        ack_set_subtract(members, pending->members->words, pending->members->word_count);
}

/* Claiming */

static enum err conflict(const struct ack *ack, const char *reason, struct error *error)
{
    return error_set(error, ERR_TXN_CONFLICT, "Message %" PRId64 ":%" PRId64 " is %s",
                     ack->position.ledger_id, ack->position.entry_id, reason);
}

/* Finds the transaction's own claim that `members` would add to, if it has one. */
static enum err find_own(const struct subscription *subscription, int64_t txn,
                         const struct ack *ack, int64_t seq, const struct ack_set *members,
                         struct pending_ack **own, struct error *error)
{
    static const char *const taken = "pending in another transaction";
    struct pending_ack *cumulative =
        subscription->pending_acks ? subscription->pending_acks->cumulative : NULL;
    *own = NULL;
    if (members->unacked == 0)
        return conflict(ack, "acknowledged already", error);
    if (cumulative && cumulative->txn != txn && (ack->cumulative || seq < cumulative->seq))
        return conflict(ack, taken, error);
    if (ack->cumulative) {
        *own = cumulative;
        return OK;
    }
    for (struct pending_ack *pending = pending_on(subscription, seq); pending;
         pending = pending->next) {
        if (pending->txn == txn)
            *own = pending;
        else if (ack_set_overlaps(pending->members, members))
            return conflict(ack, taken, error);
    }
    return OK;
}

/* Takes `members`. */
static void pending_ack_extend(struct pending_ack *pending, int64_t seq, struct ack_set *members)
{
    if (seq < pending->seq) {
        free(members);
        return;
    }
    if (seq == pending->seq)
        ack_set_add(members, pending->members);
    free(pending->members);
    pending->members = members;
    pending->seq = seq;
}

/* An entry that is claimed whole no longer counts against its consumer's limit. */
static void release_if_whole(struct subscription *subscription, struct consumer *sender,
                             int64_t seq, const struct entry_info *info)
{
    struct consumer *holder = subscription_holder_of(subscription, sender, seq);
    if (!holder)
        return;
    struct ack_set *left = cursor_unacked_members(subscription->cursor, seq, info->messages);
    int64_t unacked = left->unacked;
    pending_acks_hide(subscription, seq, left);
    if (left->unacked == 0)
        consumer_release(holder, seq, info, unacked);
    free(left);
}

/* A client that tracks whole batches names, each time, all that it has acknowledged of one. */
static bool names_only_its_own(const struct consumer *consumer, const struct ack *ack)
{
    return ack->word_count > 0 && !ack->cumulative && !consumer->needs_whole_batches;
}

static int64_t count_named(const struct ack *ack, int64_t messages)
{
    struct ack_set *named = ack_set_new(messages);
    ack_set_subtract(named, ack->ack_set, ack->word_count);
    int64_t count = named->unacked;
    free(named);
    return count;
}

enum err pending_acks_add(struct consumer *consumer, int64_t txn, const struct ack *ack,
                          struct error *error)
{
    struct subscription *subscription = consumer->subscription;
    int64_t seq;
    TRY(consumer_find_acked(consumer, ack, &seq, error));
    if (seq < 0)
        return conflict(ack, "acknowledged already", error);

    struct entry_info info = managed_ledger_info(subscription->topic->ml, seq);
    struct ack_set *members = cursor_unacked_members(subscription->cursor, seq, info.messages);
    ack_set_subtract(members, ack->ack_set, ack->word_count);
    if (names_only_its_own(consumer, ack) && members->unacked < count_named(ack, info.messages)) {
        free(members);
        return conflict(ack, "acknowledged already", error);
    }
    struct pending_ack *pending;
    if (find_own(subscription, txn, ack, seq, members, &pending, error) != OK ||
        store_admit(store_of(subscription), DISK_FOR_ACKS, 1,
                    record_size(subscription->name, NULL) +
                        (int64_t)members->word_count * WORD_TEXT,
                    error) != OK) {
        free(members);
        return error->code;
    }
    if (pending)
        pending_ack_extend(pending, seq, members);
    else
        pending = pending_ack_add(subscription,
                                  (struct pending_ack){subscription_is_durable(subscription)
                                                           ? store_new_id(store_of(subscription))
                                                           : 0,
                                                       txn, seq, ack->cumulative, members, NULL});
    pending_ack_save(subscription, pending);
    release_if_whole(subscription, consumer, seq, &info);
    return OK;
}

void pending_acks_load(struct subscription *subscription, int64_t id, const json_t *record)
{
    struct ack_set *members = members_of_json(json_object_get(record, "members"));
    pending_ack_add(
        subscription,
        (struct pending_ack){id, json_int_at(record, "txn"), json_int_at(record, "entry"),
                             json_is_true(json_object_get(record, "cumulative")), members, NULL});
}

/* Ending */

static void commit(struct subscription *subscription, const struct pending_ack *pending)
{
    if (pending->cumulative)
        subscription_skip_to(subscription, pending->seq);
    if (cursor_is_acked(subscription->cursor, pending->seq))
        return;
    struct ack_set *left =
        ack_set_new(managed_ledger_info(subscription->topic->ml, pending->seq).messages);
    ack_set_subtract(left, pending->members->words, pending->members->word_count);
    subscription_ack(subscription, NULL, pending->seq, left->words, left->word_count);
    free(left);
}

static void erase_records(const struct subscription *subscription, const struct txn_acks *of_txn)
{
    vec_each(pending, &of_txn->list)
        if ((*pending)->id != 0)
            store_delete_record(store_of(subscription), RECORD_TRANSACTION_ACKS, (*pending)->id);
}

void pending_acks_end(struct subscription *subscription, int64_t txn, enum txn_state outcome)
{
    struct pending_acks *acks = subscription->pending_acks;
    struct txn_acks *of_txn = acks ? map_remove_id(&acks->by_txn, txn) : NULL;
    if (!of_txn)
        return;
    vec_each(pending, &of_txn->list) {
        pending_ack_unlink(acks, *pending);
        /* As in Pulsar, it is for the client to ask again for what it acknowledged cumulatively. */
        if (outcome == TXN_COMMITTED)
            commit(subscription, *pending);
        else if (!(*pending)->cumulative)
            subscription_redeliver(subscription, (*pending)->seq);
    }
    cursor_save_whole(subscription->cursor);
    erase_records(subscription, of_txn);
    txn_acks_free(of_txn);
    if (map_count(&acks->by_txn) == 0)
        pending_acks_free(subscription);
}

void pending_acks_erase(struct subscription *subscription)
{
    if (subscription->pending_acks)
        map_each(struct txn_acks, of_txn, &subscription->pending_acks->by_txn)
            erase_records(subscription, of_txn);
}

void pending_acks_free(struct subscription *subscription)
{
    if (!subscription->pending_acks)
        return;
    map_clear(&subscription->pending_acks->by_seq, NULL);
    map_clear(&subscription->pending_acks->by_txn, txn_acks_free);
    free(subscription->pending_acks);
    subscription->pending_acks = NULL;
}

int64_t pending_acks_cumulative(const struct subscription *subscription, int64_t txn)
{
    const struct pending_ack *pending =
        subscription->pending_acks ? subscription->pending_acks->cumulative : NULL;
    return pending && pending->txn == txn ? pending->seq : -1;
}
