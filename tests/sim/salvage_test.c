/* Salvage, where a transaction's span is damaged. */
#include "tests/support/sim.h"

#include "broker/metadata/repair.h"

#define SPAN "{\"name\":\"\",\"topic\":"
#define KEY_SIZE 16

static void ignore(UNUSED void *context, UNUSED const char *what)
{
}

/* Restarts the broker from what can be saved of `damaged`. */
static void salvage(struct sim *sim, const struct buffer *damaged)
{
    struct sim from = {0}, to = {0};
    struct inspection *inspection;
    struct error error;
    world_init(&from.world, 0);
    world_init(&to.world, 0);
    folder_write(from.world.folder, "geminga.mdb", damaged);
    cr_assert(inspection_open(from.world.folder, false,
                              &(struct inspection_listener){.on_finding = ignore}, &inspection,
                              &error) == OK);
    metadata_repair(inspection);
    cr_assert(inspection_finish(inspection, COPY_WHAT_IS_SOUND, to.world.folder, &error) == OK,
              "%s", error.message);
    inspection_close(inspection);
    struct buffer *saved = sim_snapshot(&to);
    sim_restore(sim, saved);
    buffer_release(saved);
    world_destroy(&from.world);
    world_destroy(&to.world);
}

/* In every copy of the span, since old pages keep some. */
static void salvage_after_flip(struct sim *sim, const struct buffer *store, int offset)
{
    struct buffer *damaged = buffer_new(store->capacity);
    memcpy(damaged->bytes, store->bytes, store->capacity);
    const uint8_t *end = store->bytes + store->capacity;
    for (const uint8_t *at = store->bytes; (at = memmem(at, end - at, SPAN, strlen(SPAN))); at++)
        damaged->bytes[at - store->bytes + offset] ^= 1;
    salvage(sim, damaged);
    buffer_release(damaged);
}

static struct sim *with_three_transactions(bool aborted)
{
    struct sim *sim = sim_start();
    struct peer *peers[3];
    const char *const words[] = {"before", "withheld", "after"};
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    for (size_t i = 0; i < LENGTH(peers); i++)
        peer_begin(peers[i] = sim_producer(sim, "t"), MINUTES(1));
    for (size_t i = 0; i < LENGTH(peers); i++)
        peer_publish(peers[i], words[i]);
    for (size_t i = 0; i < LENGTH(peers); i++)
        if (i != 1 || aborted)
            cr_assert(
                peer_end(peers[i], peers[i]->txn, i == 1 ? TXN_ACTION__ABORT : TXN_ACTION__COMMIT));
    sim_restart(sim);
    return sim;
}

Test(salvage, withholds_an_aborted_transaction_whichever_byte_of_its_span_is_damaged)
{
    struct sim *sim = with_three_transactions(true);
    struct buffer *store = sim_snapshot(sim);
    for (int offset = -KEY_SIZE; offset < 55; offset++) {
        salvage_after_flip(sim, store, offset);
        const char *got = peer_take(sim_consumer(sim, "t", "s"));
        cr_assert(text_equal(got, "before after"), "At byte %d: %s", offset, got);
    }
    buffer_release(store);
    sim_stop(sim);
}

Test(salvage, leaves_an_open_transaction_open)
{
    struct sim *sim = with_three_transactions(false);
    struct buffer *store = sim_snapshot(sim);
    salvage_after_flip(sim, store, 0);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_messages(consumer, "before");
    sim_advance(sim, MINUTES(2));
    expect_messages(consumer, "after");
    buffer_release(store);
    sim_stop(sim);
}

Test(salvage, drops_a_catalogs_document_that_has_no_value_or_a_taken_name)
{
    static const char *const records[] = {"{\"name\":\"empty\"}",
                                          "{\"name\":\"kept\",\"value\":{}}"};
    struct sim *sim = sim_start();
    struct store *store = sim->broker->store;
    sim_put(sim, "/admin/v2/resourcegroups/kept", "{\"publishRateInMsgs\":7}");
    for (size_t i = 0; i < LENGTH(records); i++)
        record_save(store, RECORD_RESOURCE_GROUP, store_new_id(store), json_of_literal(records[i]));
    sim_put(sim, TOPIC("t"), NULL);
    struct buffer *snapshot = sim_snapshot(sim);
    salvage(sim, snapshot);
    expect_json(sim, "/admin/v2/resourcegroups", "[\"kept\"]");
    expect_int(sim_number(sim, "/admin/v2/resourcegroups/kept", "publishRateInMsgs"), 7);
    buffer_release(snapshot);
    sim_stop(sim);
}
