#include "broker/topic/skipped_ids.h"

#include "base/base64.h"

/* Ids are remembered this far below the highest. Clients deal out 1,000 at a time by default. */
#define REACH 16384

static void each_id(const struct send *send, sequence_id_fn *visit, void *context)
{
    if (send->may_hide_ids) {
        visit(context, send->ids.first);
    } else if (send_is_gapless(send)) {
        for (int64_t id = send->ids.first; id <= send->ids.last; id++)
            visit(context, id);
    } else {
        SCRATCH_ARENA(arena);
        struct message message;
        INVARIANT(message_parse(send->data, &arena, &message, &(struct error){0}) == OK);
        batch_each_sequence_id(&message, visit, context);
    }
}

struct search {
    const struct seqset *skipped;
    bool found;
};

static void look_for(void *context, int64_t id)
{
    struct search *search = context;
    search->found |= seqset_has(search->skipped, id);
}

static bool spans_any(const struct seqset *skipped, const struct send *send)
{
    return send->may_be_by_key && seqset_next(skipped, send->ids.first) <= send->ids.last;
}

bool skipped_ids_meet(const struct seqset *skipped, const struct send *send)
{
    struct search search = {.skipped = skipped};
    if (spans_any(skipped, send))
        each_id(send, look_for, &search);
    return search.found;
}

static void strike(void *skipped, int64_t id)
{
    seqset_remove(skipped, id);
}

void skipped_ids_note(struct seqset *skipped, int64_t highest, const struct send *send)
{
    int64_t oldest = max(max(highest, send->ids.last), (int64_t)REACH) - REACH;
    seqset_remove_below(skipped, oldest);
    /* A longer leap is the application's own numbering, and no other batch will fill it. */
    if (send->may_be_by_key && (highest < 0 || highest >= oldest) && highest < send->ids.last) {
        int64_t end =
            send_is_gapless(send) && !send->may_hide_ids ? send->ids.first : send->ids.last + 1;
        for (int64_t id = max(highest + 1, oldest); id < end; id++)
            seqset_add(skipped, id);
    }
    if (spans_any(skipped, send))
        each_id(send, strike, skipped);
}

void skipped_ids_save(const struct seqset *skipped, json_t *record)
{
    if (skipped->count == 0)
        return;
    uint8_t bits[REACH / 8 + 1] = {0};
    int64_t first = seqset_next(skipped, 0);
    size_t size = 0;
    seqset_each(id, skipped) {
        size = (id - first) / 8 + 1;
        bits[size - 1] |= 1 << (id - first) % 8;
    }
    SCRATCH_ARENA(arena);
    json_put_int(record, "firstSkipped", first);
    json_put(record, "skipped", json_string(base64_encode(slice_of(bits, size), &arena)));
}

void skipped_ids_load(struct seqset *skipped, const json_t *record)
{
    const char *text = json_text_at(record, "skipped");
    int64_t first = json_int_at(record, "firstSkipped");
    SCRATCH_ARENA(arena);
    struct slice bits;
    if (text && base64_parse(text, &arena, &bits))
        for (size_t i = 0; i < 8 * bits.size; i++)
            if (bits.data[i / 8] >> i % 8 & 1)
                seqset_add(skipped, first + (int64_t)i);
}
