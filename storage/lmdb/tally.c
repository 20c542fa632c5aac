#include "storage/lmdb/tally.h"

#include "storage/lmdb/internal.h"

#define WORTH_SETTLING 2048

void tallies_add(struct tallies *tallies, struct owner owner, uint64_t share)
{
    if (owner.id == OWNER_BROKER)
        return;
    if (tallies->list.count > 0 && vec_last(&tallies->list)->owner.id == owner.id) {
        vec_last(&tallies->list)->sum += share;
        return;
    }
    /* A checkpoint changes the same records many times, and the list grows only with the owners. */
    if (tallies->list.count == tallies->list.capacity && tallies->list.count >= WORTH_SETTLING) {
        tallies_settle(tallies);
        vec_reserve(&tallies->list, tallies->list.count);
    }
    if (owner.name.size > 0)
        owner.name.data = (const uint8_t *)arena_text(
            &tallies->names, (const char *)owner.name.data, owner.name.size);
    vec_push(&tallies->list, (struct tally){owner, share});
}

static int by_owner(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    return order_of(a->owner.id, b->owner.id);
}

void tallies_settle(struct tallies *tallies)
{
    struct tally *list = tallies->list.items;
    size_t kept = 0;
    vec_sort(&tallies->list, by_owner);
    for (size_t i = 0; i < tallies->list.count;) {
        struct tally tally = list[i++];
        while (i < tallies->list.count && list[i].owner.id == tally.owner.id)
            tally.sum += list[i++].sum;
        if (tally.sum != 0)
            list[kept++] = tally;
    }
    tallies->list.count = kept;
}

void tallies_free(struct tallies *tallies)
{
    vec_free(&tallies->list);
    arena_free(&tallies->names);
}

void tally_encode(const struct tally *tally, uint8_t *out)
{
    bytes_put(&(uint8_t *){out}, tally->sum, TALLY_HEAD);
    if (tally->owner.name.size > 0)
        memcpy(out + TALLY_HEAD, tally->owner.name.data, tally->owner.name.size);
    record_sign(tally_key(tally), out, tally_size(tally) - CHECKSUM_SIZE);
}
