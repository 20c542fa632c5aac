#include "broker/search/walk.h"

#include "broker/search/source.h"
#include "proto/message.h"

/* A lot is about as large as one read: of the disk, or of a bucket. */
#define LOT_ENTRIES 4096
#define LOT_BYTES MIB
#define REMOTE_LOT_BYTES (8 * MIB)

/* The chunks of a message are looked for among so many entries before its last. */
#define WIDEST_CHUNKED 100000

/* The search for the earlier chunks of the lot's last pick. */
struct chunk_hunt {
    struct arena arena;
    const MessageMetadata *last; /* NULL before it has begun */
    int64_t seq, bytes;
    int32_t wanted;
};

struct walk {
    struct course course;
    struct walk_counts *counts;
    void (*wake)(void *owner);
    void *owner;
    struct registry_observer observer;
    struct arena arena;

    struct map sources;        /* by the id of the managed ledger */
    VEC(struct source *) heap; /* those that have a head, and the next one first */

    struct lot lot;
    bool yielded;
    struct chunk_hunt hunt;
};

/* Sources */

static struct source *source_of(const struct pick *pick)
{
    return container_of(pick->origin, struct source, origin);
}

static bool goes_before(const struct walk *walk, size_t first, size_t second)
{
    const struct place *a = &walk->heap.items[first]->head.place;
    const struct place *b = &walk->heap.items[second]->head.place;
    int order = order_of(a->time_ms, b->time_ms) ?: order_of(a->ml_id, b->ml_id);
    return walk->course.newest_first ? order > 0 : order < 0;
}

static size_t exchange(struct walk *walk, size_t from, size_t to)
{
    struct source *source = walk->heap.items[from];
    walk->heap.items[from] = walk->heap.items[to];
    walk->heap.items[to] = source;
    return to;
}

static struct pick take_next(struct walk *walk)
{
    struct pick pick = walk->heap.items[0]->head;
    if (!source_advance(walk->heap.items[0]))
        exchange(walk, 0, --walk->heap.count);
    for (size_t at = 0, child; (child = 2 * at + 1) < walk->heap.count;) {
        child += child + 1 < walk->heap.count && goes_before(walk, child + 1, child);
        if (!goes_before(walk, child, at))
            break;
        at = exchange(walk, at, child);
    }
    return pick;
}

static struct source *keep_source(struct walk *walk, struct source source)
{
    source.origin.topic = arena_copy(&walk->arena, source.origin.topic);
    source.origin.family = arena_copy(&walk->arena, source.origin.family);
    return memcpy(arena_allocate(&walk->arena, sizeof(source)), &source, sizeof(source));
}

void walk_add(struct walk *walk, struct topic *topic)
{
    struct source *source = keep_source(
        walk,
        (struct source){{topic_name(topic), topic_family(topic)->name, topic_partition(topic)},
                        topic,
                        &walk->course,
                        walk->counts,
                        walk->wake,
                        .owner = walk->owner});
    source_open(source);
    if (!source_advance(source))
        return;
    map_put_id(&walk->sources, source->head.place.ml_id, source);
    vec_push(&walk->heap, source);
    for (size_t at = walk->heap.count - 1; at > 0 && goes_before(walk, at, (at - 1) / 2);)
        at = exchange(walk, at, (at - 1) / 2);
}

void walk_add_passing(struct walk *walk, const struct origin *origin, const struct entry *entry)
{
    const struct origin *last = walk->lot.picks.count ? vec_last(&walk->lot.picks)->origin : NULL;
    if (!last || !text_equal(last->topic, origin->topic))
        last = &keep_source(walk, (struct source){.origin = *origin})->origin;
    vec_push(
        &walk->lot.picks,
        (struct pick){last, .info = entry->info, .index = -1, .data = slice_keep(entry->data),
                      .problem = entry->info.flags & ENTRY_CHUNK
                                     ? "It is one chunk, of a topic that does not keep the others"
                                     : NULL});
}

static void on_topic_deleted(struct registry_observer *observer, UNUSED struct family *family,
                             struct topic *topic)
{
    struct walk *walk = container_of(observer, struct walk, observer);
    int64_t id = managed_ledger_id(topic_ml(topic));
    struct source *source = map_get_id(&walk->sources, id);
    if (!source || source->topic != topic) /* A shadow has the id of its source. */
        return;
    map_remove_id(&walk->sources, id);
    source_lose_topic(source);
    walk->wake(walk->owner);
}

bool walk_locate(struct topic *topic, struct position position, struct place *place,
                 struct entry_info *info)
{
    struct source source = {.topic = topic, .course = &(struct course){.order = BY_PUBLISH_TIME}};
    struct pick pick;
    int64_t seq = managed_ledger_lookup_trimmed(topic_ml(topic), position);
    if (seq < 0 || seq >= managed_ledger_committed(topic_ml(topic)) ||
        !source_describe(&source, seq, &pick))
        return false;
    *place = pick.place;
    *info = pick.info;
    return true;
}

/* Choosing a lot */

static bool is_wanted(const struct walk *walk, const struct pick *pick)
{
    return !(pick->info.flags & ENTRY_MARKER) &&
           (pick->info.flags & (ENTRY_CHUNK | ENTRY_LAST_CHUNK)) != ENTRY_CHUNK &&
           !(walk->course.committed_only && (pick->txn == TXN_OPEN || pick->txn == TXN_ABORTED));
}

static void choose(struct walk *walk)
{
    int64_t bytes = 0, most_bytes = LOT_BYTES;
    for (int count = 0; count < LOT_ENTRIES && bytes < most_bytes && walk->heap.count > 0;
         count++) {
        struct pick pick = take_next(walk);
        walk->counts->bytes += pick.info.size;
        if (!is_wanted(walk, &pick))
            continue;
        struct source *source = source_of(&pick);
        source->read_end = max(source->read_end, pick.place.seq + 1);
        vec_push(&walk->lot.picks, pick);
        bytes += pick.info.size;
        if (source_is_remote(source, pick.place.seq))
            most_bytes = REMOTE_LOT_BYTES;
        if (pick.info.flags & ENTRY_CHUNK)
            return;
    }
}

static void drop_lot(struct walk *walk)
{
    vec_each(pick, &walk->lot.picks) {
        slice_release(pick->data);
        vec_each(chunk, &pick->earlier_chunks)
            slice_release(chunk->payload);
        vec_free(&pick->earlier_chunks);
    }
    walk->lot.picks.count = 0;
    arena_free(&walk->hunt.arena);
    walk->hunt = (struct chunk_hunt){0};
}

/* Reading it */

static enum reading read_pick(struct walk *walk, struct pick *pick, struct error *error)
{
    enum reading reading = source_read(source_of(pick), pick->place.seq, &pick->data, error);
    pick->gone = reading == READING_GONE;
    walk->counts->missed += pick->gone ? pick->info.messages : 0;
    if (reading == READING_DAMAGED)
        pick->problem = "It is damaged on the disk";
    return reading;
}

/* All topics are read at once, and each from its oldest pick on. */
static enum err read_lot(struct walk *walk, bool *whole, struct error *error)
{
    size_t count = walk->lot.picks.count;
    const struct origin *awaited = NULL;
    for (size_t i = 0; i < count; i++) {
        struct pick *pick = &walk->lot.picks.items[walk->course.newest_first ? count - 1 - i : i];
        if (pick->data.data || pick->gone || pick->problem || pick->origin == awaited)
            continue;
        enum reading reading = read_pick(walk, pick, error);
        if (reading == READING_FAILED)
            return error->code;
        if (reading == READING_AWAITED)
            awaited = pick->origin;
    }
    *whole = !awaited;
    return OK;
}

/* Takes over the reference to an entry that may be the chunk that is wanted. */
static void offer_chunk(struct chunk_hunt *hunt, struct pick *pick, struct slice data)
{
    SCRATCH_ARENA(arena);
    struct message chunk;
    if (message_parse(data, &arena, &chunk, &(struct error){0}) != OK ||
        chunk.metadata->chunk_id != hunt->wanted ||
        !text_equal(chunk.metadata->uuid ?: "", hunt->last->uuid ?: "")) {
        slice_release(data);
        return;
    }
    vec_push(&pick->earlier_chunks, (struct chunk){hunt->seq, chunk.payload});
    hunt->bytes += (int64_t)chunk.payload.size;
    hunt->wanted--;
}

/* The chunks of a message share their key slot, so few other entries need be read. */
static enum reading hunt_chunks(struct chunk_hunt *hunt, struct pick *pick, struct error *error)
{
    struct source *source = source_of(pick);
    struct message last;
    if (!hunt->last && message_parse(pick->data, &hunt->arena, &last, error) != OK)
        return READING_DONE;
    if (!hunt->last)
        *hunt = (struct chunk_hunt){hunt->arena, last.metadata, pick->place.seq - 1,
                                    (int64_t)last.payload.size, last.metadata->chunk_id - 1};
    source->read_end = 0;
    for (; hunt->wanted >= 0 && hunt->bytes <= LARGEST_SHOWN && source->topic &&
           hunt->seq >= max(pick->place.seq - WIDEST_CHUNKED, 0);
         hunt->seq--) {
        struct pick other;
        struct slice data;
        if (!source_describe(source, hunt->seq, &other) || !(other.info.flags & ENTRY_CHUNK) ||
            other.info.key_slot != pick->info.key_slot)
            continue;
        enum reading reading = source_read(source, hunt->seq, &data, error);
        if (reading == READING_AWAITED || reading == READING_FAILED)
            return reading;
        if (reading == READING_DONE)
            offer_chunk(hunt, pick, data);
    }
    if (hunt->bytes > LARGEST_SHOWN)
        pick->problem = "Its chunks add up to more than 64 MiB";
    else if (hunt->wanted >= 0)
        pick->problem = "One of its chunks has been deleted, or is damaged";
    return READING_DONE;
}

enum err walk_next(struct walk *walk, const struct lot **lot, struct error *error)
{
    bool whole = false;
    *lot = NULL;
    if (walk->yielded)
        drop_lot(walk);
    walk->yielded = false;
    if (walk->lot.picks.count == 0)
        choose(walk);
    TRY(read_lot(walk, &whole, error));
    struct pick *last = walk->lot.picks.count > 0 ? vec_last(&walk->lot.picks) : NULL;
    enum reading reading = whole ? READING_DONE : READING_AWAITED;
    if (whole && last && last->info.flags & ENTRY_CHUNK && last->data.data && !last->problem)
        reading = hunt_chunks(&walk->hunt, last, error);
    if (reading != READING_DONE)
        return reading == READING_FAILED ? error->code : OK;

    /* A bucket's reply holds more than was asked for, which the next lot may use. */
    vec_each(pick, &walk->lot.picks) {
        struct source *source = source_of(pick);
        source->read_end = 0;
        if (!source_is_remote(source, pick->place.seq))
            source_rest(source);
    }
    walk->yielded = true;
    *lot = &walk->lot;
    return OK;
}

bool walk_is_over(const struct walk *walk)
{
    return walk->yielded && walk->heap.count == 0;
}

/* Its life */

struct walk *walk_open(struct registry *registry, const struct course *course,
                       struct walk_counts *counts, void (*wake)(void *owner), void *owner)
{
    struct walk *walk = allocate(sizeof(*walk));
    *walk =
        (struct walk){*course, counts, wake, owner, .observer.on_topic_deleted = on_topic_deleted};
    list_push(&registry->observers, &walk->observer.link);
    return walk;
}

void walk_stop(struct walk *walk)
{
    if (!walk)
        return;
    map_each(struct source, source, &walk->sources)
        source_rest(source);
    map_clear(&walk->sources, NULL);
    list_remove(&walk->observer.link);
}

void walk_free(struct walk *walk)
{
    if (!walk)
        return;
    walk_stop(walk);
    drop_lot(walk);
    vec_free(&walk->lot.picks);
    vec_free(&walk->heap);
    arena_free(&walk->arena);
    free(walk);
}
