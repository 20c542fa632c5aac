#include "tests/torture/clusters.h"

#include "broker/dispatch/internal.h"
#include "broker/topic/producer.h"

#define LARGE 1000

/* Sending */

static void hang_up(struct sender *sender)
{
    if (sender->peer && sender->peer->client)
        peer_drop(sender->peer);
    sender->peer = NULL;
}

void sender_start_over(struct clusters *clusters, struct sender *sender)
{
    hang_up(sender);
    sender->name = text_short("%d-%d-%" PRId64, sender->site, sender->kind,
                              clusters_draw(clusters, INT32_MAX));
    vec_free(&sender->letters);
    vec_free(&sender->pending);
}

static void note_id(struct map *ids, struct position id)
{
    cr_assert(id.entry_id < 0 || !map_get_bytes(ids, &id, sizeof(id)),
              "The id %" PRId64 ":%" PRId64 " is given out twice", id.ledger_id, id.entry_id);
    map_set_bytes(ids, &id, sizeof(id), ids);
}

void sender_take_receipts(struct clusters *clusters, struct sender *sender)
{
    for (; sender->peer && sender->receipts_seen < sender->peer->receipts.count;
         sender->receipts_seen++) {
        struct part part = sender->pending.items[0];
        note_id(&clusters->ids[sender->site], sender->peer->receipts.items[sender->receipts_seen]);
        vec_remove(&sender->pending, 0, 1);
        sender->written--;
        for (int64_t i = 0; i < part.count && (part.chunk == 0 || part.chunk == CHUNKS); i++)
            clusters->letters.items[sender->letters.items[part.id + i]].confirmed = true;
    }
}

static void add_letter(struct clusters *clusters, struct sender *sender)
{
    vec_push(&sender->letters, clusters->letters.count);
    vec_push(&clusters->letters,
             (struct letter){sender->site, .red = clusters_draw(clusters, 3) > 0});
}

void sender_compose(struct clusters *clusters, struct sender *sender)
{
    struct part part = {
        .id = (int64_t)sender->letters.count,
        .count = sender->kind == SENDER_BATCHES ? 1 + clusters_draw(clusters, LARGEST_BATCH) : 1,
        .publish_ms = clusters->sims[sender->site]->world.env.wall_ms,
        .size = sender->site == 0 && clusters_draw(clusters, 3) == 0 ? LARGE : 0,
    };
    for (int64_t i = 0; i < part.count; i++)
        add_letter(clusters, sender);
    do {
        part.chunk += sender->kind == SENDER_CHUNKS;
        vec_push(&sender->pending, part);
    } while (part.chunk > 0 && part.chunk < CHUNKS);
}

static struct short_text text_of(const struct clusters *clusters, int64_t letter)
{
    return text_short("%s#%" PRId64, clusters->letters.items[letter].red ? "r" : "b", letter);
}

static void write_part(const struct clusters *clusters, struct sender *sender, struct part part)
{
    int64_t ids[LARGEST_BATCH];
    struct short_text words = {0};
    for (int64_t i = 0; i < part.count; i++) {
        ids[i] = part.id + i;
        words = text_short("%s%s%s", words.text, i > 0 ? " " : "",
                           text_of(clusters, sender->letters.items[ids[i]]).text);
    }
    sender->peer->sequence_id = part.id;
    if (sender->kind == SENDER_BATCHES)
        peer_send(sender->peer, "", .members = words.text, .ids = ids,
                  .publish_ms = part.publish_ms, .compression = COMPRESSION_TYPE__LZ4);
    else
        peer_send(sender->peer, words.text, .size = part.size, .publish_ms = part.publish_ms,
                  .color = *words.text == 'r' ? "r" : "b", .chunk = part.chunk,
                  .chunks = part.chunk > 0 ? CHUNKS : 0);
}

void sender_write(struct clusters *clusters, struct sender *sender, size_t most)
{
    sender_take_receipts(clusters, sender);
    if (!sender->peer || !sender->peer->client || sender->peer->evicted) {
        hang_up(sender);
        sender->peer = sim_connect(clusters->sims[sender->site]);
        sender->peer->name = sender->name.text;
        sender->written = sender->receipts_seen = 0;
        cr_assert(peer_produce(sender->peer, "t"), "%s", sender->peer->refusal.message);
    }
    for (; most > 0 && sender->written < sender->pending.count; most--)
        write_part(clusters, sender, sender->pending.items[sender->written++]);
}

/* It forms other batches, from a little before the first id that it is not sure of. */
static void batch_anew(struct clusters *clusters, struct sender *sender)
{
    int64_t end = (int64_t)sender->letters.count;
    int64_t id = sender->pending.count > 0 ? sender->pending.items[0].id : end;
    id = max(id - clusters_draw(clusters, 3), 0);
    add_letter(clusters, sender);
    sender->pending.count = 0;
    for (int64_t count; id <= end; id += count) {
        count = min(1 + clusters_draw(clusters, LARGEST_BATCH), end + 1 - id);
        vec_push(&sender->pending,
                 (struct part){
                     .id = id, .count = count, .publish_ms = clusters->sims[0]->world.env.wall_ms});
    }
}

void sender_relapse(struct clusters *clusters, struct sender *sender)
{
    if (sender->kind == SENDER_CHUNKS) {
        /* It gives up a message of which only some chunks have gone. */
        sender_write(clusters, sender, SIZE_MAX);
        sim_settle(sender->peer->sim);
        sender_compose(clusters, sender);
        sender_write(clusters, sender, 1 + clusters_draw(clusters, CHUNKS - 1));
        sim_advance(sender->peer->sim, 1);
        sender_take_receipts(clusters, sender);
        sender->pending.count = 0;
        sender->letters.count--;
    }
    sender_take_receipts(clusters, sender);
    hang_up(sender);
    if (sender->kind == SENDER_BATCHES)
        batch_anew(clusters, sender);
    else
        sender_compose(clusters, sender);
}

/* Consuming behind the filter */

static void connect_filtered(struct clusters *clusters)
{
    struct sim *sim = clusters->sims[0];
    /* The client empties its queue, and only what the application has taken is left. */
    vec_each(handful, &clusters->handfuls)
        for (int32_t i = 0; i < handful->count; i++)
            if (clusters_draw(clusters, 2) == 0)
                handful->letters[i] = -1;
    clusters->filtered =
        sim_consumer(sim, "t", "filtered", .type = SUBSCRIPTION_SHARED, .permits = -1);
    struct subscription *subscription =
        map_get(topic_subscriptions(sim_topic(sim, "t")), "filtered");
    (*vec_last(&subscription->consumers))->needs_whole_batches = true;
    peer_flow(clusters->filtered, INT32_MAX);
}

void filtered_receive(struct clusters *clusters)
{
    if (!clusters->filtered || !clusters->filtered->client)
        connect_filtered(clusters);
    struct peer *peer = clusters->filtered;
    for (; peer->taken < peer->inbox.count; peer->taken++) {
        const struct received *received = &peer->inbox.items[peer->taken];
        struct handful handful = {received->position, .count = received->messages,
                                  .unacked = (1 << received->messages) - 1};
        const char *text = received->text.text;
        for (int32_t i = 0; i < handful.count; i++) {
            bool shown = received->ack_set >> i & 1;
            handful.letters[i] = shown ? letter_of(text) : -1;
            text = shown ? strchr(text, '#') + 1 : text;
        }
        vec_push(&clusters->handfuls, handful);
    }
}

bool filtered_acknowledge(struct clusters *clusters)
{
    filtered_receive(clusters);
    if (clusters->handfuls.count == 0)
        return false;
    size_t place = clusters_draw(clusters, (int64_t)clusters->handfuls.count);
    struct handful *handful = &clusters->handfuls.items[place];
    int64_t start = clusters_draw(clusters, handful->count);
    for (int64_t step = 0; step < handful->count; step++) {
        int64_t i = (start + step) % handful->count;
        if (handful->letters[i] < 0)
            continue;
        clusters->letters.items[handful->letters[i]].handled = true;
        handful->letters[i] = -1;
        handful->unacked &= ~(1 << i);
        peer_ack(clusters->filtered, handful->position, .ack_set = handful->unacked);
        return true;
    }
    vec_remove(&clusters->handfuls, place, 1);
    return true;
}

/* Reading all */

struct assembly {
    int64_t letter;
    int32_t chunks;
};

/* Any chunk out of turn costs the message. */
static bool completes(struct map *assemblies, const struct received *chunk)
{
    struct assembly *assembly = map_get(assemblies, chunk->uuid.text);
    if (!assembly && chunk->chunk == 1) {
        assembly = NEW(struct assembly);
        assembly->letter = letter_of(chunk->text.text);
        map_put(assemblies, chunk->uuid.text, assembly);
    }
    bool in_turn = assembly && ++assembly->chunks == chunk->chunk;
    cr_assert(!in_turn || assembly->letter == letter_of(chunk->text.text),
              "%s has joined another message", chunk->text.text);
    if (!in_turn || chunk->chunk == CHUNKS)
        free(map_remove(assemblies, chunk->uuid.text));
    return in_turn && chunk->chunk == CHUNKS;
}

void site_count_copies(struct clusters *clusters, int site)
{
    struct map assemblies = {0};
    const struct peer *peer = sim_consumer(clusters->sims[site], "t", "all", .permits = INT32_MAX);
    vec_each(received, &peer->inbox)
        if (received->chunk == 0 || completes(&assemblies, received))
            for (const char *text = received->text.text; strchr(text, '#');
                 text = strchr(text, '#') + 1)
                clusters->letters.items[letter_of(text)].copies[site]++;
    map_clear(&assemblies, free);
}
