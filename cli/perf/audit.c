#include "cli/perf/audit.h"

#include "base/seqset.h"

#define KEY_SLOTS (UINT16_MAX + 1)

/* A trail is what has come from one producer. */
struct trail {
    char *producer;
    uint64_t origin;
    bool proven;           /* its payloads have proofs */
    int64_t lowest, count; /* of the numbers that have come */
    struct seqset seen;    /* those numbers, where they may come in any order */
    int64_t *next_by_slot; /* of a key, under Key_Shared */
};

static bool keeps_order(const struct audit *audit)
{
    return audit->type == COMMAND_SUBSCRIBE__SUB_TYPE__Exclusive ||
           audit->type == COMMAND_SUBSCRIBE__SUB_TYPE__Failover;
}

static struct trail *trail_of(struct audit *audit, const char *producer)
{
    struct trail *trail = map_get(&audit->trails, producer);
    if (!trail) {
        trail = NEW(struct trail);
        trail->producer = text_copy(producer);
        trail->origin = proof_origin(audit->topic, producer);
        map_put(&audit->trails, producer, trail);
        audit->verified->producers++;
    }
    return trail;
}

void audit_entry(struct audit *audit, const MessageMetadata *metadata)
{
    if (!audit->trail || !text_equal(audit->trail->producer, metadata->producer_name))
        audit->trail = trail_of(audit, metadata->producer_name);
    audit->sequence_id = (int64_t)metadata->sequence_id;
    audit->next_with_key = NULL;
    if (audit->type != COMMAND_SUBSCRIBE__SUB_TYPE__Key_Shared ||
        !(metadata->has_partition_key || metadata->has_ordering_key))
        return;
    if (!audit->trail->next_by_slot)
        audit->trail->next_by_slot = allocate_zeroed(KEY_SLOTS * sizeof(int64_t));
    audit->next_with_key = &audit->trail->next_by_slot[message_key_slot(metadata)];
}

static enum err fault(const struct audit *audit, const struct trail *trail, int64_t number,
                      const char *what, struct error *error)
{
    return error_set(error, ERR_INVALID, "--verify: message %" PRId64 " %s, from %s on %s", number,
                     what, trail->producer, audit->topic);
}

static enum err check_place(struct audit *audit, int64_t number, struct error *error)
{
    struct trail *trail = audit->trail;
    if (keeps_order(audit)) {
        int64_t due = trail->count > 0 ? trail->lowest + trail->count : number;
        return number == due ? OK
                             : fault(audit, trail, number,
                                     text_short("came where %" PRId64 " was due", due).text, error);
    }
    if (!seqset_add(&trail->seen, number))
        return fault(audit, trail, number, "came twice", error);
    if (audit->next_with_key) {
        if (number < *audit->next_with_key)
            return fault(audit, trail, number, "came after a later one with its key", error);
        *audit->next_with_key = number + 1;
    }
    return OK;
}

enum err audit_message(struct audit *audit, struct slice payload, struct error *error)
{
    struct trail *trail = audit->trail;
    int64_t number = audit->sequence_id;
    bool proven = proof_number(payload, &number);
    if (trail->count == 0)
        trail->proven = proven;
    if (proven != trail->proven || (proven && !proof_holds(audit->letters, trail->origin, payload)))
        return fault(audit, trail, number, "is not what was sent", error);
    if (number < 0 || number > INT64_MAX / 2)
        return fault(audit, trail, number, "has a number that is out of range", error);
    TRY(check_place(audit, number, error));
    if (trail->count++ == 0 || number < trail->lowest) {
        audit->verified->earlier += number - trail->lowest;
        trail->lowest = number;
    }
    audit->verified->payloads += proven;
    audit->sequence_id = number + 1;
    return OK;
}

enum err audit_finish(const struct audit *audit, struct error *error)
{
    if (keeps_order(audit))
        return OK;
    map_each(struct trail, trail, &audit->trails) {
        int64_t absent = seqset_next_absent(&trail->seen, trail->lowest);
        if (absent < trail->lowest + trail->count)
            return fault(audit, trail, absent, "is missing", error);
    }
    return OK;
}

static void trail_free(void *value)
{
    struct trail *trail = value;
    free(trail->producer);
    free(trail->next_by_slot);
    seqset_clear(&trail->seen);
    free(trail);
}

void audit_free(struct audit *audit)
{
    map_clear(&audit->trails, trail_free);
}
