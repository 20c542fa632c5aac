#include "tests/support/world.h"

#include "proto/batch.h"
#include "proto/compression.h"
#include "proto/message.h"
#include "proto/topic_name.h"

Test(topic_name, short_forms_and_partitions)
{
    static const struct {
        const char *text, *full, *base;
        int partition;
    } cases[] = {
        {"t", "persistent://public/default/t", NULL, -1},
        {"a/b/ü x", "persistent://a/b/ü x", NULL, -1},
        {"non-persistent://a/b/c", "non-persistent://a/b/c", NULL, -1},
        {"a/b/c-partition-12", "persistent://a/b/c-partition-12", "persistent://a/b/c", 12},
        {"a/b/c-partition-01", "persistent://a/b/c-partition-01", NULL, -1},
        {"a/b/c-partition--1", "persistent://a/b/c-partition--1", NULL, -1},
        {"a/b/c-partition-0-DLQ", "persistent://a/b/c-partition-0-DLQ", NULL, -1},
    };
    struct arena arena = {0};
    struct error error;
    struct topic_name name;
    for (size_t i = 0; i < LENGTH(cases); i++) {
        cr_assert(topic_name_parse(cases[i].text, &arena, &name, &error) == OK, "%s",
                  error.message);
        expect_text(name.full, cases[i].full);
        expect_text(name.base, cases[i].base ? cases[i].base : cases[i].full);
        expect_int(name.partition, cases[i].partition);
    }
    const char *bad[] = {"",       " ",   "a/b", "a/b/", "a//c", "a/b/c/d", "http://a/b/c",
                         "a!/b/c", "\xff"};
    for (size_t i = 0; i < LENGTH(bad); i++)
        expect_int(topic_name_parse(bad[i], &arena, &name, &error), ERR_INVALID_NAME);
    arena_free(&arena);
}

static ProtobufCBinaryData bytes_of(const char *text)
{
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

Test(message, key_hash_is_murmur3_for_every_length_of_tail)
{
    static const struct {
        const char *key;
        uint32_t hash;
    } known[] = {{"", 0},
                 {"a", 1009084850},
                 {"ab", 465557343},
                 {"abc", 870159354},
                 {"abcd", 1139631978},
                 {"order-17", 63080384},
                 {"Grüße, 世界", 2004532601}};
    for (size_t i = 0; i < LENGTH(known); i++)
        expect_int(key_hash(known[i].key, strlen(known[i].key)), known[i].hash);
}

Test(message, key_slots_are_pulsars)
{
    MessageMetadata metadata = MESSAGE_METADATA__INIT;
    SET(metadata, partition_key, bytes_of("key-shared-0"));
    expect_int(message_key_slot(&metadata), 30051);
    SET(metadata, partition_key, bytes_of("a2V5LXNoYXJlZC0x"));
    SET(metadata, partition_key_b64_encoded, true);
    expect_int(message_key_slot(&metadata), 9321);
    SET(metadata, ordering_key, bytes_of("key-shared-2"));
    expect_int(message_key_slot(&metadata), 34195);
}

Test(message, one_without_a_checksum_gets_one)
{
    MessageMetadata metadata = MESSAGE_METADATA__INIT;
    metadata.producer_name = "p";
    struct slice whole = message_encode(&metadata, slice_of("abc", 3));
    const uint8_t *sealed = whole.data;
    size_t head = message_head_size(&metadata);

    struct arena arena = {0};
    struct error error;
    struct message message;
    expect_int(message_parse(slice_of(sealed + 6, head + 3 - 6), &arena, &message, &error), OK);
    expect_int(message.sealed.size, head + 3);
    expect_int(memcmp(message.sealed.data, sealed, head + 3), 0);
    expect_int(message.payload.size, 3);
    for (size_t size = 0; size < head + 3; size++)
        cr_assert(message_parse(slice_of(sealed, size), &arena, &message, &error) != OK);
    slice_release(whole);
    arena_free(&arena);
}

#define FLOW_OF(bytes) \
    proto_unpack(&command_flow__descriptor, slice_of(bytes, sizeof(bytes) - 1), &arena)

Test(packing, unusual_messages_are_read_as_protobuf_says)
{
    struct arena arena = {0};
    const CommandFlow *alike[] = {
        FLOW_OF("\x08\x07\x10\x80\x01"), FLOW_OF("\x10\x80\x01\x08\x07"), /* out of order */
        FLOW_OF("\x08\x01\x08\x07\x10\x80\x01"), /* the last of two counts */
        FLOW_OF("\x08\x07\x10\x80\x01\x78\x01"), /* an unknown field */
    };
    for (size_t i = 0; i < LENGTH(alike); i++)
        cr_assert(alike[i] && alike[i]->consumer_id == 7 && alike[i]->message_permits == 128);
    cr_assert(!FLOW_OF("\x08\x07"), "a required field is missing");
    cr_assert(!FLOW_OF("\x08\x07\x10\x80"), "it is cut short");
    cr_assert(!FLOW_OF("\x08\x07\x12\x00"), "a number comes as bytes");
    arena_free(&arena);
}

Test(packing, agrees_with_protobuf_c_at_every_length)
{
    char name[200] = "";
    MessageIdData id = MESSAGE_ID_DATA__INIT;
    id.ledger_id = -1;
    SET(id, partition, -1);
    CommandSubscribe command = COMMAND_SUBSCRIBE__INIT;
    command.topic = name;
    command.subscription = "";
    command.start_message_id = &id;
    for (size_t length = 0; length < sizeof(name) - 1; name[length++] = 'n') {
        uint8_t ours[300], theirs[300];
        struct packing packing;
        packing_begin(&packing, &command);
        expect_int(packing.size, command_subscribe__pack(&command, theirs));
        expect_int(packing_write(&packing, ours) - ours, packing.size);
        expect_int(memcmp(ours, theirs, packing.size), 0);
    }
}

Test(batch, survives_each_codec_and_no_wrong_size)
{
    struct batch batch = {0};
    SingleMessageMetadata metadata = SINGLE_MESSAGE_METADATA__INIT;
    for (; metadata.payload_size < 50; metadata.payload_size++)
        memset(batch_add(&batch, &metadata), 'x', metadata.payload_size);
    struct slice payload = batch_finish(&batch);

    struct arena arena = {0};
    struct error error;
    for (int codec = COMPRESSION_TYPE__LZ4; compression_names[codec]; codec++) {
        struct slice packed = compression_encode(codec, payload, &arena);
        struct slice plain;
        cr_assert(packed.size < payload.size);
        cr_assert(compression_decode(codec, packed, payload.size - 1, &arena, &plain, &error) != OK,
                  "%d", codec);
        cr_assert(compression_decode(codec, packed, payload.size + 1, &arena, &plain, &error) != OK,
                  "%d", codec);
        expect_int(compression_decode(codec, packed, payload.size, &arena, &plain, &error), OK);

        struct batch_member member;
        for (size_t size = 0; size < 50; size++) {
            expect_int(batch_take(&plain, &arena, &member, &error), OK);
            expect_int(member.payload.size, size);
        }
        cr_assert(batch_take(&plain, &arena, &member, &error) != OK);
    }
    slice_release(payload);
    arena_free(&arena);
}
