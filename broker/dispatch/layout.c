#include "broker/dispatch/layout.h"

#include "broker/metadata/members.h"
#include "broker/metadata/records.h"

static struct store *store_of(const struct subscription *subscription)
{
    return managed_ledger_store(subscription->topic->ml);
}

static struct layout *layout_new(struct subscription *subscription, int64_t id, int64_t seq,
                                 int64_t messages)
{
    struct layout *layout = allocate(sizeof(*layout));
    *layout = (struct layout){.id = id, .seq = seq, .messages = messages};
    map_put_id(&subscription->layouts, seq, layout);
    return layout;
}

static void layout_free(void *memory)
{
    struct layout *layout = memory;
    free(layout->members);
    free(layout);
}

static void save(const struct subscription *subscription, struct layout *layout)
{
    json_t *record = json_pack("{ss so}", "name", subscription->stored_name, "members",
                               json_of_members(layout->members));
    json_put_int(record, "topic", managed_ledger_id(subscription->topic->ml));
    json_put_int(record, "entry", layout->seq);
    json_put_int(record, "messages", layout->messages);
    json_put(record, "ambiguous", layout->ambiguous ? json_true() : NULL);
    record_save(store_of(subscription), RECORD_LAYOUT, layout->id, record);
    layout->barrier = store_barrier(store_of(subscription));
}

const struct layout *layout_set(struct subscription *subscription, const struct entry *entry,
                                const struct ack_set *members, bool ambiguous)
{
    struct layout *layout = layout_find(subscription, entry->seq);
    if (layout && layout->members->unacked == members->unacked && layout->ambiguous == ambiguous)
        return layout;
    if (!layout)
        layout = layout_new(subscription, store_new_id(store_of(subscription)), entry->seq,
                            entry->info.messages);
    free(layout->members);
    layout->members = ack_set_new(layout->messages);
    ack_set_intersect(layout->members, members->words, members->word_count);
    layout->ambiguous = ambiguous;
    save(subscription, layout);
    return layout;
}

void subscription_load_layout(struct subscription *subscription, int64_t id, const json_t *record)
{
    struct layout *layout =
        layout_new(subscription, id, json_int_at(record, "entry"), json_int_at(record, "messages"));
    layout->members = members_of_json(json_object_get(record, "members"));
    layout->ambiguous = json_is_true(json_object_get(record, "ambiguous"));
}

void layout_erase(struct subscription *subscription, int64_t seq)
{
    struct layout *layout = map_remove_id(&subscription->layouts, seq);
    if (!layout)
        return;
    store_delete_record(store_of(subscription), RECORD_LAYOUT, layout->id);
    layout_free(layout);
}

/* An entry of the catch-up lies behind the cursor, and yet is not acknowledged. */
static bool is_done(const struct subscription *subscription, int64_t seq)
{
    return cursor_is_acked(subscription->cursor, seq) &&
           (seq < catch_up_first_unacked(&subscription->view) || seq >= subscription->view.end);
}

void layout_release(struct subscription *subscription, int64_t seq)
{
    if (layout_find(subscription, seq) && is_done(subscription, seq))
        layout_erase(subscription, seq);
}

void layouts_trim(struct subscription *subscription)
{
    const struct layout *oldest;
    while ((oldest = map_first(&subscription->layouts)) && is_done(subscription, oldest->seq))
        layout_erase(subscription, oldest->seq);
}

void layouts_erase(struct subscription *subscription)
{
    map_each(struct layout, layout, &subscription->layouts)
        layout_erase(subscription, layout->seq);
}

void layouts_free(struct subscription *subscription)
{
    map_clear(&subscription->layouts, layout_free);
}
