/* Takes the sound records out of damaged tables, and tells by the tallies who has lost any. Each
 * such owner gets the record of a loss, so that the damage stays known once the trees are whole. */
#include "storage/lmdb/build.h"
#include "storage/lmdb/tally.h"

/* Of damaged metadata, from which a salvage may still learn something. */
#define MOST_REMAINS (2 * KIB)

static uint64_t share_of(const struct db_item *record)
{
    return value_share(record->key, record->value.data, record->value.size);
}

static struct owner owner_of_record(const struct db_item *record)
{
    return owner_of(record->key, slice_of(record->value.data, record->value.size - CHECKSUM_SIZE));
}

static int by_key(const void *left, const void *right)
{
    const struct key *a = &((const struct db_item *)left)->key;
    const struct key *b = &((const struct db_item *)right)->key;
    return order_of(a->table, b->table) ?: order_of(a->major, b->major) ?: order_of(a->minor, b->minor);
}

/* Returns where the record's bytes go. */
static uint8_t *add_record(struct rescue *rescue, struct key key, size_t size)
{
    uint8_t *value = arena_allocate(&rescue->values, size);
    vec_push(&rescue->records, (struct db_item){key, slice_of(value, size)});
    return value;
}

/* Adds the tallies of the records that are there. */
static void add_tallies(struct rescue *rescue)
{
    struct tallies tallies = {0};
    vec_each(record, &rescue->records)
        tallies_add(&tallies, owner_of_record(record), share_of(record));
    tallies_settle(&tallies);
    vec_each(tally, &tallies.list)
        tally_encode(tally, add_record(rescue, tally_key(tally), tally_size(tally)));
    tallies_free(&tallies);
}

/* What the records that were found are held against. */
struct evidence {
    struct tallies missing; /* by how much each owner's records fall short of its tally */
    uint64_t vouched;       /* what the digests add up to, if only those owners lack anything */
};

static void weigh(struct rescue *rescue, struct evidence *evidence)
{
    const struct db_item *record = vec_last(&rescue->records);
    struct owner owner = owner_of_record(record);
    tallies_add(&evidence->missing, owner, -share_of(record));
    evidence->vouched += owner.id == OWNER_BROKER ? share_of(record) : 0;
    if (record->key.table != TABLE_MANAGED_LEDGERS || record->key.major != MAJOR_TALLY)
        return;
    rescue->records.count--;
    if (record->value.size < TALLY_HEAD + CHECKSUM_SIZE)
        return;
    uint64_t sum = bytes_peek(record->value.data, TALLY_HEAD);
    struct slice name =
        slice_of(record->value.data + TALLY_HEAD, record->value.size - TALLY_HEAD - CHECKSUM_SIZE);
    tallies_add(&evidence->missing, (struct owner){record->key.minor, name}, sum);
    evidence->vouched += sum;
}

/* Takes all sound records but the tallies, which go into the evidence. */
static void gather(struct rescue *rescue, const struct scan *scan, enum trust least,
                   struct evidence *evidence)
{
    for (enum table table = 0; !table_has_streams(table); table++)
        vec_each(item, &scan->items[table]) {
            if (!item->sound || item->trust < least)
                continue;
            struct key key = {table, item->major, item->minor};
            if (scan_read(scan, item->offset, item->size, add_record(rescue, key, item->size)))
                weigh(rescue, evidence);
            else
                rescue->records.count--;
        }
    tallies_settle(&evidence->missing);
}

/* Whether the records, with tallies made from them, are just those that the last commit left. */
static bool is_whole(struct rescue *rescue, uint64_t sealed)
{
    size_t count = rescue->records.count;
    add_tallies(rescue);
    vec_each(record, &rescue->records)
        sealed -= share_of(record);
    rescue->records.count = count;
    return sealed == 0;
}

static size_t collect_remains(const struct scan *scan, uint8_t *out)
{
    uint8_t *at = out;
    vec_each(item, &scan->items[TABLE_RECORDS]) {
        if (item->sound || item->size > LONGEST_REMAINS ||
            at + REMAINS_HEAD + item->size > out + MOST_REMAINS ||
            !scan_read(scan, item->offset, item->size, at + REMAINS_HEAD))
            continue;
        bytes_put(&at, item->major, 8);
        bytes_put(&at, item->minor, 8);
        bytes_put(&at, item->size, 2);
        at += item->size;
    }
    return at - out;
}

static bool has_all_metadata(const struct rescue *rescue, const struct seal *seal)
{
    uint64_t digest = 0;
    vec_each(record, &rescue->records)
        digest += record->key.table == TABLE_RECORDS ? share_of(record) : 0;
    return digest == seal->digests.of[TABLE_RECORDS];
}

static void add_flags(const struct db_item *loss, uint8_t flags)
{
    uint8_t *value = (uint8_t *)loss->value.data;
    value[0] |= flags;
    record_sign(loss->key, value, loss->value.size - CHECKSUM_SIZE);
}

/* An owner that has the record of an earlier loss keeps that. */
static void add_losses(struct rescue *rescue, const struct scan *scan, const struct seal *seal,
                       const struct tallies *missing)
{
    bool lacks_metadata = !has_all_metadata(rescue, seal);
    uint8_t remains[MOST_REMAINS];
    size_t remains_size = collect_remains(scan, remains), found = rescue->records.count;
    vec_each(tally, &missing->list) {
        struct db_item loss = {.key = {TABLE_MANAGED_LEDGERS, MAJOR_LOSS, tally->owner.id}};
        struct slice name = tally->owner.name;
        uint8_t flags = lacks_metadata && name.size == 0 ? LOSS_IS_UNSETTLED : 0;
        const struct db_item *earlier =
            found > 0 ? bsearch(&loss, rescue->records.items, found, sizeof(loss), by_key) : NULL;
        if (earlier) {
            add_flags(earlier, flags);
            continue;
        }
        size_t size = LOSS_HEAD + name.size + remains_size;
        uint8_t *value = add_record(rescue, loss.key, size + CHECKSUM_SIZE), *at = value;
        bytes_put(&at, flags, 1);
        bytes_put(&at, name.size, 2);
        if (name.size > 0)
            at = mempcpy(at, name.data, name.size);
        memcpy(at, remains, remains_size);
        record_sign(loss.key, value, size);
    }
}

/* Returns how many owners have lost records, or SIZE_MAX if the broker has or nobody can tell. */
static size_t attempt(struct rescue *rescue, const struct scan *scan, const struct seal *seal,
                      enum trust least)
{
    struct evidence evidence = {0};
    uint64_t sealed = 0;
    for (enum table table = 0; !table_has_streams(table); table++)
        sealed += seal->digests.of[table];
    gather(rescue, scan, least, &evidence);
    size_t losers = is_whole(rescue, sealed)     ? 0
                    : evidence.vouched == sealed ? evidence.missing.list.count
                                                 : SIZE_MAX;
    if (losers > 0 && losers < SIZE_MAX)
        add_losses(rescue, scan, seal, &evidence.missing);
    tallies_free(&evidence.missing);
    return losers;
}

/* A sound record in the wrong place is either stale, or just beside a damaged one. Such records are
 * kept unless more owners are whole without them. */
bool rescue_records(struct rescue *rescue, const struct scan *scan, const struct seal *seal)
{
    struct rescue wary = {0};
    size_t losers = attempt(rescue, scan, seal, TRUST_STALE);
    size_t if_wary = losers > 0 ? attempt(&wary, scan, seal, TRUST_ORPHAN) : 0;
    rescue_free(if_wary < losers ? rescue : &wary);
    if (if_wary < losers)
        *rescue = wary;
    add_tallies(rescue);
    vec_sort(&rescue->records, by_key);
    return losers < SIZE_MAX || if_wary < SIZE_MAX;
}

void rescue_free(struct rescue *rescue)
{
    vec_free(&rescue->records);
    arena_free(&rescue->values);
}
