/* The headers that describe a peeked entry. */
#include "tests/support/sim.h"

#define PEER_PRODUCER_ID 7

#define expect_header(reply, line) expect_contains(reply, "\r\nX-Pulsar-" line "\r\n")

static const char *examine(struct sim *sim, int position)
{
    char *path = text_format(TOPIC("t/examinemessage?initialPosition=earliest&messagePosition=%d"),
                             position);
    expect_int(sim_admin(sim, "GET", path, NULL), 200);
    free(path);
    return sim->http_input.items;
}

/* Sends "sealed" under a claim that it is compressed, which a peek must not act on. */
static void publish_opaque(struct peer *producer, MessageMetadata *metadata)
{
    size_t receipts = producer->receipts.count;
    metadata->producer_name = "p";
    SET(*metadata, compression, COMPRESSION_TYPE__ZSTD);
    SET(*metadata, uncompressed_size, 1000);
    client_send(producer->client, PEER_PRODUCER_ID, metadata, slice_of("sealed", strlen("sealed")));
    sim_settle(producer->sim);
    expect_int(producer->receipts.count, receipts + 1);
}

Test(peek, tells_how_a_transaction_stands)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "plain");
    uint64_t txn = peer_begin(producer, 0);
    peer_publish(producer, "doomed");
    cr_assert(!strstr(examine(sim, 1), "txn-aborted"));
    expect_header(examine(sim, 1), "txn-uncommitted: false");
    expect_header(examine(sim, 2), "txn-uncommitted: true");
    expect_header(examine(sim, 2), "txn-aborted: false");

    cr_assert(peer_end(producer, txn, TXN_ACTION__ABORT));
    expect_header(examine(sim, 2), "txn-uncommitted: false");
    expect_header(examine(sim, 2), "txn-aborted: true");

    txn = peer_begin(producer, 0);
    peer_publish(producer, "kept");
    cr_assert(peer_end(producer, txn, TXN_ACTION__COMMIT));
    expect_header(examine(sim, 3), "txn-uncommitted: false");
    cr_assert(!strstr(examine(sim, 3), "txn-aborted: true"));
    sim_stop(sim);
}

Test(peek, numbers_a_chunk_and_leaves_it_compressed)
{
    struct sim *sim = sim_start();
    MessageMetadata metadata = MESSAGE_METADATA__INIT;
    metadata.uuid = "p-0";
    SET(metadata, num_chunks_from_msg, 3);
    SET(metadata, total_chunk_msg_size, 18);
    struct peer *producer = sim_producer(sim, "t");
    for (int chunk = 0; chunk <= 1; chunk++) {
        SET(metadata, chunk_id, chunk);
        publish_opaque(producer, &metadata);
    }

    const char *reply = examine(sim, 2);
    expect_header(reply, "uuid: p-0");
    expect_header(reply, "chunk-id: 1");
    expect_header(reply, "num-chunks-from-msg: 3");
    expect_header(reply, "total-chunk-msg-size: 18");
    expect_header(reply, "PROPERTY-CHUNK-ID: 1");
    expect_header(reply, "PROPERTY-TOTAL-CHUNKS: 3");
    expect_header(reply, "Is-Encrypted: false");
    expect_text(strstr(reply, "\r\n\r\n"), "\r\n\r\nsealed");
    sim_stop(sim);
}

Test(peek, gives_what_decrypts_a_message_and_leaves_it_sealed)
{
    struct sim *sim = sim_start();
    EncryptionKeys key = ENCRYPTION_KEYS__INIT;
    key.key = "k";
    key.value = (ProtobufCBinaryData){2, (uint8_t *)"\xff\x00"};
    MessageMetadata metadata = MESSAGE_METADATA__INIT;
    metadata.encryption_keys = &(EncryptionKeys *){&key};
    metadata.n_encryption_keys = 1;
    metadata.encryption_algo = "AES";
    SET(metadata, encryption_param, ((ProtobufCBinaryData){5, (uint8_t *)"nonce"}));
    publish_opaque(sim_producer(sim, "t"), &metadata);

    const char *reply = examine(sim, 1);
    expect_header(reply, "Is-Encrypted: true");
    expect_header(reply, "encryption-algo: AES");
    expect_header(reply, "Base64-encryption-param: bm9uY2U=");
    expect_header(reply, "Base64-encryption-keys: CgFrEgL/AA==");
    expect_header(reply, "compression: ZSTD");
    expect_text(strstr(reply, "\r\n\r\n"), "\r\n\r\nsealed");
    sim_stop(sim);
}
