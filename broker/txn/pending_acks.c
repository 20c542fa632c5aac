#include "broker/txn/pending_acks.h"

#include "broker/dispatch/members.h"
#include "broker/dispatch/selector.h"
#include "broker/metadata/records.h"

/* The longest that a word of `members` gets in a record. */
#define WORD_TEXT 21

struct claim {
    int64_t id; /* of its record; 0 on a subscription that is not durable */
    int64_t txn, seq;
    bool cumulative;         /* it has every entry before `seq` too */
    struct ack_set *members; /* a bit for each that it has of `seq` */
    struct claim *next;      /* another transaction's, on the same entry */
};

struct claims {
    VEC(struct claim *) list;
};

static struct store *store_of(const struct subscription *subscription)
{
    return subscription->feed->ledger->store;
}

static void claim_save(const struct subscription *subscription, const struct claim *claim)
{
    if (claim->id == 0)
        return;
    record_save(store_of(subscription), RECORD_TRANSACTION_ACKS, claim->id,
                json_pack("{ss sI sI sI sb so}", "name", subscription->name, "topic",
                          (json_int_t)subscription->feed->ledger->id, "txn", (json_int_t)claim->txn,
                          "entry", (json_int_t)claim->seq, "cumulative", claim->cumulative,
                          "members", json_of_members(claim->members)));
}

static struct claim *claim_add(struct subscription *subscription, struct claim value)
{
    if (!subscription->pending_acks)
        subscription->pending_acks = NEW(struct pending_acks);
    struct pending_acks *pending = subscription->pending_acks;
    struct claim *claim = allocate(sizeof(*claim));
    *claim = value;
    if (claim->cumulative) {
        pending->cumulative = claim;
    } else {
        claim->next = map_remove_id(&pending->by_seq, claim->seq);
        map_put_id(&pending->by_seq, claim->seq, claim);
    }
    struct claims *claims = map_get_id(&pending->by_txn, claim->txn);
    if (!claims)
        map_put_id(&pending->by_txn, claim->txn, claims = NEW(struct claims));
    vec_push(&claims->list, claim);
    return claim;
}

static void claim_unlink(struct pending_acks *pending, struct claim *claim)
{
    if (claim->cumulative) {
        pending->cumulative = NULL;
        return;
    }
    struct claim *first = map_remove_id(&pending->by_seq, claim->seq);
    struct claim **link = &first;
    while (*link != claim)
        link = &(*link)->next;
    *link = claim->next;
    if (first)
        map_put_id(&pending->by_seq, claim->seq, first);
}

static void claims_free(void *memory)
{
    struct claims *claims = memory;
    vec_each(claim, &claims->list) {
        free((*claim)->members);
        free(*claim);
    }
    vec_free(&claims->list);
    free(claims);
}

static struct claim *claims_on(const struct subscription *subscription, int64_t seq)
{
    return subscription->pending_acks ? map_get_id(&subscription->pending_acks->by_seq, seq) : NULL;
}

void pending_acks_hide(const struct subscription *subscription, int64_t seq,
                       struct ack_set *members)
{
    for (const struct claim *claim = claims_on(subscription, seq); claim; claim = claim->next)
        ack_set_subtract(members, claim->members->words, claim->members->word_count);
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
                         struct claim **own, struct error *error)
{
    static const char *const taken = "pending in another transaction";
    struct claim *cumulative =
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
    for (struct claim *claim = claims_on(subscription, seq); claim; claim = claim->next) {
        if (claim->txn == txn)
            *own = claim;
        else if (ack_set_overlaps(claim->members, members))
            return conflict(ack, taken, error);
    }
    return OK;
}

/* Takes `members`. */
static void claim_extend(struct claim *claim, int64_t seq, struct ack_set *members)
{
    if (seq < claim->seq) {
        free(members);
        return;
    }
    if (seq == claim->seq)
        ack_set_add(members, claim->members);
    free(claim->members);
    claim->members = members;
    claim->seq = seq;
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

enum err pending_acks_claim(struct consumer *consumer, int64_t txn, const struct ack *ack,
                            struct error *error)
{
    struct subscription *subscription = consumer->subscription;
    int64_t seq;
    TRY(consumer_find_acked(consumer, ack, &seq, error));
    if (seq < 0)
        return conflict(ack, "acknowledged already", error);

    struct entry_info info = ledger_info(subscription->feed->ledger, seq);
    struct ack_set *members = cursor_unacked_members(subscription->cursor, seq, info.messages);
    ack_set_subtract(members, ack->ack_set, ack->word_count);
    if (names_only_its_own(consumer, ack) && members->unacked < count_named(ack, info.messages)) {
        free(members);
        return conflict(ack, "acknowledged already", error);
    }
    struct claim *claim;
    if (find_own(subscription, txn, ack, seq, members, &claim, error) != OK ||
        store_admit(store_of(subscription), DISK_FOR_ACKS, 1,
                    record_size(subscription->name, NULL) +
                        (int64_t)members->word_count * WORD_TEXT,
                    error) != OK) {
        free(members);
        return error->code;
    }
    if (claim)
        claim_extend(claim, seq, members);
    else
        claim = claim_add(subscription, (struct claim){subscription_is_durable(subscription)
                                                           ? store_new_id(store_of(subscription))
                                                           : 0,
                                                       txn, seq, ack->cumulative, members, NULL});
    claim_save(subscription, claim);
    release_if_whole(subscription, consumer, seq, &info);
    return OK;
}

void pending_acks_load(struct subscription *subscription, int64_t id, const json_t *record)
{
    struct ack_set *members = members_of_json(json_object_get(record, "members"));
    claim_add(subscription,
              (struct claim){id, json_int_at(record, "txn"), json_int_at(record, "entry"),
                             json_is_true(json_object_get(record, "cumulative")), members, NULL});
}

/* Ending */

static void commit(struct subscription *subscription, const struct claim *claim)
{
    if (claim->cumulative)
        subscription_skip_to(subscription, claim->seq);
    if (cursor_is_acked(subscription->cursor, claim->seq))
        return;
    struct ack_set *left =
        ack_set_new(ledger_info(subscription->feed->ledger, claim->seq).messages);
    ack_set_subtract(left, claim->members->words, claim->members->word_count);
    subscription_ack(subscription, NULL, claim->seq, left->words, left->word_count);
    free(left);
}

static void erase_records(const struct subscription *subscription, const struct claims *claims)
{
    vec_each(claim, &claims->list)
        if ((*claim)->id != 0)
            store_delete_record(store_of(subscription), RECORD_TRANSACTION_ACKS, (*claim)->id);
}

void pending_acks_end(struct subscription *subscription, int64_t txn, enum txn_state outcome)
{
    struct pending_acks *pending = subscription->pending_acks;
    struct claims *claims = pending ? map_remove_id(&pending->by_txn, txn) : NULL;
    if (!claims)
        return;
    vec_each(claim, &claims->list) {
        claim_unlink(pending, *claim);
        /* As in Pulsar, it is for the client to ask again for what it acknowledged cumulatively. */
        if (outcome == TXN_COMMITTED)
            commit(subscription, *claim);
        else if (!(*claim)->cumulative)
            subscription_redeliver(subscription, (*claim)->seq);
    }
    cursor_save_whole(subscription->cursor);
    erase_records(subscription, claims);
    claims_free(claims);
    if (map_count(&pending->by_txn) == 0)
        pending_acks_free(subscription);
}

void pending_acks_erase(struct subscription *subscription)
{
    if (subscription->pending_acks)
        map_each(struct claims, claims, &subscription->pending_acks->by_txn)
            erase_records(subscription, claims);
}

void pending_acks_free(struct subscription *subscription)
{
    if (!subscription->pending_acks)
        return;
    map_clear(&subscription->pending_acks->by_seq, NULL);
    map_clear(&subscription->pending_acks->by_txn, claims_free);
    free(subscription->pending_acks);
    subscription->pending_acks = NULL;
}

int64_t pending_acks_cumulative(const struct subscription *subscription, int64_t txn)
{
    const struct claim *claim =
        subscription->pending_acks ? subscription->pending_acks->cumulative : NULL;
    return claim && claim->txn == txn ? claim->seq : -1;
}
