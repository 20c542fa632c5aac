#include "broker/filter/filter.h"

#include "proto/batch.h"
#include "proto/compression.h"

struct trial {
    struct filter_subject subject;
    struct geminga_subscription view;
    struct arena arena;
};

static struct geminga_subscription view_of(struct filter_subject subject, struct arena *arena)
{
    struct geminga_property *items =
        arena_allocate(arena, json_object_size(subject.properties) * sizeof(*items));
    size_t count = 0;
    const char *key;
    json_t *value;
    json_object_foreach(subject.properties, key, value)
        items[count++] =
            (struct geminga_property){key, json_is_string(value) ? json_string_value(value) : ""};
    return (struct geminga_subscription){subject.topic, subject.subscription, {items, count}};
}

/* A NUL becomes two bytes, as in Java's modified UTF-8, so that it does not end the text. */
static const char *text_of(ProtobufCBinaryData bytes, struct arena *arena)
{
    char *text = arena_allocate(arena, 2 * bytes.len + 1), *at = text;
    for (size_t i = 0; i < bytes.len; i++)
        if (bytes.data[i] == 0)
            at = stpcpy(at, "\xc0\x80");
        else
            *at++ = (char)bytes.data[i];
    *at = '\0';
    return text;
}

static struct geminga_properties properties_of(Property **pairs, size_t count, struct arena *arena)
{
    struct geminga_property *items = arena_allocate(arena, count * sizeof(*items));
    for (size_t i = 0; i < count; i++)
        items[i] = (struct geminga_property){text_of(pairs[i]->key, arena),
                                             text_of(pairs[i]->value, arena)};
    return (struct geminga_properties){items, count};
}

static bool applies(const struct geminga_entry_filter *filter, const struct trial *trial)
{
    return !filter->applies || filter->applies(&trial->view);
}

static bool any_applies(const struct trial *trial)
{
    vec_each(filter, &trial->subject.chain->list)
        if (applies(*filter, trial))
            return true;
    return false;
}

/* The first verdict other than ACCEPT decides. Returns false if that is to wait. */
static bool judge(struct trial *trial, const struct geminga_message *message,
                  struct ack_set *members, int64_t member)
{
    enum geminga_verdict verdict = GEMINGA_ACCEPT;
    vec_each(filter, &trial->subject.chain->list)
        if (verdict == GEMINGA_ACCEPT && applies(*filter, trial))
            verdict = (*filter)->filter(&trial->view, message);

    struct filter_counts *counts = trial->subject.counts;
    ++*(verdict == GEMINGA_REJECT       ? &counts->rejected
        : verdict == GEMINGA_RESCHEDULE ? &counts->rescheduled
                                        : &counts->accepted);
    if (verdict == GEMINGA_REJECT)
        ack_set_remove(members, member);
    return verdict != GEMINGA_RESCHEDULE;
}

/* A member that cannot be read is delivered: only its consumer can tell what it is. */
static bool judge_batch(struct trial *trial, struct geminga_message message, struct slice payload,
                        struct ack_set *members, int64_t count)
{
    struct error error;
    struct batch_member member;
    for (int64_t i = 0; i < count && batch_take(&payload, &trial->arena, &member, &error) == OK;
         i++) {
        if (!ack_set_has(members, i))
            continue;
        const SingleMessageMetadata *metadata = member.metadata;
        message.key =
            (struct geminga_bytes){metadata->partition_key.data, metadata->partition_key.len};
        message.payload = (struct geminga_bytes){member.payload.data, member.payload.size};
        message.properties =
            properties_of(metadata->properties, metadata->n_properties, &trial->arena);
        message.event_time_ms = (int64_t)metadata->event_time;
        if (!judge(trial, &message, members, i))
            return false;
    }
    return true;
}

static bool judge_entry(struct trial *trial, const struct entry *entry, struct ack_set *members)
{
    struct error error;
    struct message stored;
    if (message_parse(entry->data, &trial->arena, &stored, &error) != OK)
        return true;
    const MessageMetadata *metadata = stored.metadata;
    *trial->subject.expanded += metadata->uncompressed_size;
    struct slice payload;
    if (message_plain_payload(&stored, &trial->arena, &payload, &error) != OK)
        payload = (struct slice){0};

    struct geminga_message message = {
        .producer_name = metadata->producer_name,
        .key = {metadata->partition_key.data, metadata->partition_key.len},
        .payload = {payload.data, payload.size},
        .properties = properties_of(metadata->properties, metadata->n_properties, &trial->arena),
        .publish_time_ms = (int64_t)metadata->publish_time,
        .event_time_ms = (int64_t)metadata->event_time,
    };
    return entry->info.flags & ENTRY_BATCH
               ? judge_batch(trial, message, payload, members, entry->info.messages)
               : judge(trial, &message, members, 0);
}

bool filters_run(struct filter_subject subject, const struct entry *entry, struct ack_set *members)
{
    struct trial trial = {.subject = subject};
    trial.view = view_of(subject, &trial.arena);
    bool decided = !any_applies(&trial) || judge_entry(&trial, entry, members);
    arena_free(&trial.arena);
    return decided;
}

bool filters_apply(struct filter_subject subject)
{
    struct trial trial = {.subject = subject};
    trial.view = view_of(subject, &trial.arena);
    bool any = any_applies(&trial);
    arena_free(&trial.arena);
    return any;
}
