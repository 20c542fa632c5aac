#include "broker/txn/pending_acks.h"

#include "broker/metadata/members.h"
#include "broker/metadata/records.h"

/* The longest that a word of `members` gets in a record. */
#define WORD_TEXT 21

static struct store *store_of(const struct pending_acks *acks)
{
    return managed_ledger_store(acks->cursor->ml);
}

static void save(const struct pending_acks *acks, const struct pending_ack *pending)
{
    if (pending->id == 0)
        return;
    record_save(store_of(acks), RECORD_TRANSACTION_ACKS, pending->id,
                json_pack("{ss sI sI sI sb so}", "name", acks->subscription, "topic",
                          (json_int_t)managed_ledger_id(acks->cursor->ml), "txn",
                          (json_int_t)pending->txn, "entry", (json_int_t)pending->seq, "cumulative",
                          pending->cumulative, "members", json_of_members(pending->members)));
}

static struct pending_ack *insert(struct pending_acks *acks, struct transaction *txn,
                                  struct pending_ack value)
{
    struct pending_ack *pending = allocate(sizeof(*pending));
    *pending = value;
    if (pending->cumulative) {
        acks->cumulative = pending;
    } else {
        pending->next = map_remove_id(&acks->by_seq, pending->seq);
        map_put_id(&acks->by_seq, pending->seq, pending);
    }
    struct txn_acks *of_txn = map_get_id(&acks->by_txn, txn->id);
    if (!of_txn) {
        of_txn = allocate(sizeof(*of_txn));
        *of_txn = (struct txn_acks){.owner = acks, .txn = txn->id};
        map_put_id(&acks->by_txn, txn->id, of_txn);
        list_push(&txn->acks, &of_txn->link);
    }
    vec_push(&of_txn->list, pending);
    return pending;
}

static void take_out(struct pending_acks *acks, struct pending_ack *pending)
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

void pending_acks_hide(const struct pending_acks *acks, int64_t seq, struct ack_set *members)
{
    for (struct pending_ack *each = map_get_id(&acks->by_seq, seq); each; each = each->next)
        ack_set_subtract(members, each->members->words, each->members->word_count);
}

/* Adding */

static const char acknowledged[] = "acknowledged already";
static const char taken[] = "pending in another transaction";

static bool goes_beyond(const struct pending_ack *earlier, int64_t seq,
                        const struct ack_set *members)
{
    return seq != earlier->seq ? seq > earlier->seq : members->unacked > earlier->members->unacked;
}

/* Returns why `members` cannot be pending in the transaction, or NULL if they can. `own` is then
 * the transaction's acknowledgement that they would add to, if it has one. */
static const char *find_conflict(const struct pending_acks *acks, int64_t txn, bool cumulative,
                                 int64_t seq, const struct ack_set *members,
                                 struct pending_ack **own)
{
    if (members->unacked == 0)
        return acknowledged;
    if (acks->cumulative && acks->cumulative->txn != txn &&
        (cumulative || seq < acks->cumulative->seq))
        return taken;
    if (cumulative) {
        *own = acks->cumulative;
        return *own && !goes_beyond(*own, seq, members) ? acknowledged : NULL;
    }
    for (struct pending_ack *each = map_get_id(&acks->by_seq, seq); each; each = each->next) {
        if (each->txn == txn)
            *own = each;
        else if (ack_set_overlaps(each->members, members))
            return taken;
    }
    return NULL;
}

/* Adds `members` to an acknowledgement, and takes them over. */
static void extend(struct pending_ack *pending, int64_t seq, struct ack_set *members)
{
    if (seq == pending->seq)
        ack_set_add(members, pending->members);
    free(pending->members);
    pending->members = members;
    pending->seq = seq;
}

static int64_t count_named(const struct ack *ack, int64_t messages)
{
    struct ack_set *named = ack_set_new(messages);
    ack_set_subtract(named, ack->ack_set, ack->word_count);
    int64_t count = named->unacked;
    free(named);
    return count;
}

static enum err refuse(const struct ack *ack, const char *conflict, struct error *error)
{
    return error_set(error, ERR_TXN_CONFLICT, "Message %s is %s",
                     text_of_position(ack->position).text, conflict);
}

enum err pending_acks_add(struct pending_acks *acks, struct transaction *txn, const struct ack *ack,
                          int64_t seq, bool strict, struct error *error)
{
    if (seq < 0)
        return refuse(ack, acknowledged, error);
    int64_t messages = managed_ledger_info(acks->cursor->ml, seq).messages;
    struct ack_set *members = cursor_unacked_members(acks->cursor, seq, messages);
    ack_set_subtract(members, ack->ack_set, ack->word_count);

    struct pending_ack *pending = NULL;
    const char *conflict =
        strict && members->unacked < count_named(ack, messages)
            ? acknowledged
            : find_conflict(acks, txn->id, ack->cumulative, seq, members, &pending);
    int64_t size = record_size(acks->subscription, NULL) + (int64_t)members->word_count * WORD_TEXT;
    enum err err = conflict ? refuse(ack, conflict, error)
                            : store_admit(store_of(acks), DISK_FOR_ACKS, 1, size, error);
    if (err) {
        free(members);
        return err;
    }
    if (pending) {
        extend(pending, seq, members);
    } else {
        int64_t id = acks->cursor->id != 0 ? store_new_id(store_of(acks)) : 0;
        pending = insert(acks, txn,
                         (struct pending_ack){id, txn->id, seq, ack->cumulative, members, NULL});
    }
    save(acks, pending);
    return OK;
}

void pending_acks_load(struct pending_acks *acks, struct transaction *txn, int64_t id,
                       const json_t *record)
{
    insert(acks, txn,
           (struct pending_ack){id, txn->id, json_int_at(record, "entry"),
                                json_is_true(json_object_get(record, "cumulative")),
                                members_of_json(json_object_get(record, "members")), NULL});
}

/* Ending */

static void txn_acks_erase(const struct txn_acks *of_txn)
{
    vec_each(pending, &of_txn->list)
        if ((*pending)->id != 0)
            store_delete_record(store_of(of_txn->owner), RECORD_TRANSACTION_ACKS, (*pending)->id);
}

static void txn_acks_free(void *memory)
{
    struct txn_acks *of_txn = memory;
    vec_each(pending, &of_txn->list) {
        free((*pending)->members);
        free(*pending);
    }
    vec_free(&of_txn->list);
    list_remove(&of_txn->link);
    free(of_txn);
}

void txn_acks_end(struct txn_acks *of_txn, enum txn_state outcome)
{
    struct pending_acks *acks = of_txn->owner;
    vec_each(pending, &of_txn->list) {
        take_out(acks, *pending);
        acks->on_end(acks, *pending, outcome);
    }
    cursor_save_whole(acks->cursor);
    txn_acks_erase(of_txn);
    txn_acks_free(map_remove_id(&acks->by_txn, of_txn->txn));
}

void pending_acks_erase(struct pending_acks *acks)
{
    map_each(struct txn_acks, of_txn, &acks->by_txn)
        txn_acks_erase(of_txn);
}

void pending_acks_free(struct pending_acks *acks)
{
    map_clear(&acks->by_seq, NULL);
    map_clear(&acks->by_txn, txn_acks_free);
}
