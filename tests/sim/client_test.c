/* proto/client's producer and consumer, against the broker. */
#include "tests/support/sim.h"

#include "proto/chunks.h"
#include "proto/client/consumer.h"
#include "proto/client/producer.h"
#include "proto/unpack.h"

#define CLIENT_TOPIC "persistent://public/default/client"
#define LARGEST 2000

struct user {
    struct sim *sim;
    struct client *client;
    struct client_producer producer;
    struct client_consumer consumer;
    struct assemblies assemblies;
    bool opened;
    int64_t confirmed, entries;
    VEC(char) seen; /* each message as "key=payload " */
};

static enum err on_frame(UNUSED void *owner, UNUSED const struct frame *frame,
                         UNUSED struct error *error)
{
    return OK;
}

static void on_closed(void *owner, UNUSED const char *reason)
{
    ((struct user *)owner)->client = NULL;
}

static void on_answer(UNUSED void *context, UNUSED const struct frame *reply, const char *refusal)
{
    cr_assert(!refusal, "%s", refusal);
}

static void on_opened(struct client_producer *producer, const struct frame *reply,
                      const char *refusal)
{
    on_answer(NULL, reply, refusal);
    container_of(producer, struct user, producer)->opened = true;
}

static void on_confirmed(struct client_producer *producer, int64_t count)
{
    container_of(producer, struct user, producer)->confirmed += count;
}

static void note_messages(struct user *user, struct slice entry, struct position position)
{
    struct unpacking unpacking;
    struct plain_message message;
    struct error error;
    cr_assert(unpack_begin(&unpacking, entry, (struct message_id){0}, MIB, &error) == OK);
    if (unpacking.metadata->num_chunks_from_msg > 1) {
        cr_assert(entry.size <= LARGEST);
        struct assembly *assembly =
            assemblies_add(&user->assemblies, unpacking.metadata, unpacking.rest, position);
        if (assembly->is_whole) {
            struct slice whole = assembly_seal(assembly, *unpacking.metadata);
            note_messages(user, whole, position);
            slice_release(whole);
        }
        unpacking.left = 0;
    }
    while (unpacking.left > 0) {
        cr_assert(unpack_next(&unpacking, &unpacking.arena, &message, &error) == OK);
        if (message.metadata.has_partition_key)
            vec_append(&user->seen, message.metadata.partition_key.data,
                       message.metadata.partition_key.len);
        vec_push(&user->seen, '=');
        vec_append(&user->seen, message.payload.data, message.payload.size);
        vec_push(&user->seen, ' ');
    }
    arena_free(&unpacking.arena);
}

static enum err on_message(struct client_consumer *consumer, const CommandMessage *command,
                           struct slice entry, UNUSED struct error *error)
{
    struct user *user = container_of(consumer, struct user, consumer);
    user->entries++;
    note_messages(user, entry, position_of(command->message_id));
    return OK;
}

static struct user *user_new(struct sim *sim, struct client_producer_options options)
{
    static const struct client_handler handler = {.on_frame = on_frame, .on_closed = on_closed};
    static const struct client_producer_handler producing = {.on_opened = on_opened,
                                                             .on_confirmed = on_confirmed};
    static const struct client_consumer_handler consuming = {.on_message = on_message};
    struct user *user = NEW(struct user);
    user->sim = sim;
    user->client = client_open(world_dial(&sim->world, sim_accept, sim->broker),
                               (struct client_login){0}, &handler, user);
    sim_settle(sim);
    user->client->max_message_size = LARGEST;
    options.topic = CLIENT_TOPIC;
    client_producer_open(&user->producer, user->client, &options, &producing);
    struct client_consumer_options reading = {.topic = CLIENT_TOPIC,
                                              .subscription = "s",
                                              .type = COMMAND_SUBSCRIBE__SUB_TYPE__Failover,
                                              .queue_size = 100};
    user->consumer.handler = &consuming;
    client_consumer_subscribe(&user->consumer, user->client, &reading, on_answer, NULL);
    sim_settle(sim);
    client_consumer_flow(&user->consumer, INT64_MAX);
    return user;
}

static void user_free(struct user *user)
{
    stream_close(user->client->stream);
    sim_settle(user->sim);
    cr_assert(!user->producer.endpoint.client && !user->consumer.endpoint.client);
    client_producer_close(&user->producer);
    client_consumer_free(&user->consumer);
    assemblies_clear(&user->assemblies);
    vec_free(&user->seen);
    free(user);
}

static enum err say(struct user *user, const char *key, const char *payload)
{
    MessageMetadata fields = MESSAGE_METADATA__INIT;
    if (key)
        SET(fields, partition_key, binary_of(slice_of_text(key)));
    return client_producer_send(&user->producer, &fields, slice_of_text(payload),
                                &(struct error){0});
}

static const char *seen_by(struct user *user)
{
    sim_settle(user->sim);
    vec_push(&user->seen, '\0');
    user->seen.count--;
    return user->seen.items;
}

Test(client, a_batch_leaves_when_full_and_its_members_keep_their_own_keys)
{
    struct sim *sim = sim_start();
    struct user *user = user_new(
        sim, (struct client_producer_options){
                 .batch_messages = 5, .batch_bytes = MIB, .compression = COMPRESSION_TYPE__LZ4});
    const char *messages[][2] = {{NULL, "a"}, {NULL, "b"},  {"k", "c"},
                                 {NULL, "d"}, {NULL, "ee"}, {"l", "f"}};
    for (size_t i = 0; i < LENGTH(messages); i++)
        cr_assert(say(user, messages[i][0], messages[i][1]) == OK);
    cr_assert_str_eq(seen_by(user), "=a =b k=c =d =ee ");
    cr_assert(user->confirmed == 5 && user->entries == 1);
    client_producer_flush(&user->producer);
    cr_assert_str_eq(seen_by(user), "=a =b k=c =d =ee l=f ");
    cr_assert(user->confirmed == 6 && client_producer_unconfirmed(&user->producer) == 0);
    user_free(user);
    sim_stop(sim);
}

Test(client, a_large_message_is_chunked_and_confirmed_once_or_else_refused)
{
    struct sim *sim = sim_start();
    char *large = text_format("%0*d", 2 * LARGEST + 1, 7),
         *expected = text_format("=a k=%s =b ", large);
    struct user *user = user_new(sim, (struct client_producer_options){.chunking = true});
    cr_assert(!say(user, NULL, "a") && !say(user, "k", large) && !say(user, NULL, "b"));
    cr_assert_str_eq(seen_by(user), expected);
    cr_assert(user->confirmed == 3 && user->entries == 5);

    user->producer.options.chunking = false;
    cr_assert(say(user, NULL, large) == ERR_TOO_LARGE);
    cr_assert(client_producer_unconfirmed(&user->producer) == 0);
    free(expected);
    free(large);
    user_free(user);
    sim_stop(sim);
}

Test(client, a_producer_that_waits_for_exclusive_access_opens_when_it_has_it)
{
    struct sim *sim = sim_start();
    struct client_producer_options waiting = {.access_mode =
                                                  PRODUCER_ACCESS_MODE__WaitForExclusive};
    struct user *first = user_new(sim, waiting), *second = user_new(sim, waiting);
    cr_assert(first->opened && !second->opened);
    client_producer_close(&first->producer);
    sim_settle(sim);
    cr_assert(second->opened);
    user_free(first);
    user_free(second);
    sim_stop(sim);
}
