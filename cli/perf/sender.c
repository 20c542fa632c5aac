#include "cli/perf/sender.h"

#include "cli/common/segments.h"

#include <unistd.h>

static void sender_free(struct sender *sender)
{
    client_producer_close(&sender->producer);
    vec_free(&sender->awaited);
    free(sender);
}

/* What a sealed segment has not confirmed counts as not made, so that others are sent for it. */
static void retire(struct sender *sender)
{
    struct senders *all = sender->all;
    for (size_t i = sender->answered; i < sender->awaited.count; i++) {
        all->made -= sender->awaited.items[i].count;
        all->awaited_bytes -= sender->awaited.items[i].bytes;
    }
    size_t place = 0;
    while (all->list.items[place] != sender)
        place++;
    vec_remove(&all->list, place, 1);
    list_remove(&sender->batching);
    sender_free(sender);
}

static enum err on_failed(struct client_producer *producer, const CommandSendError *refusal,
                          struct error *error)
{
    struct sender *sender = container_of(producer, struct sender, producer);
    if (!segment_may_be_sealed(&sender->all->load->run, sender->topic, run_failure_cause(refusal)))
        return run_on_producer_failed(producer, refusal, error);
    retire(sender);
    return OK;
}

static void on_opened(struct client_producer *producer, const struct frame *reply,
                      const char *refusal)
{
    struct sender *sender = container_of(producer, struct sender, producer);
    if (!refusal)
        sender->origin = proof_origin(sender->topic, producer->name);
    struct run *run = &sender->all->load->run;
    bool sealed = refusal && segment_may_be_sealed(run, sender->topic, client_refusal_code(reply));
    if (sealed)
        retire(sender);
    run_on_answer(run, reply, sealed ? NULL : refusal);
}

static void check_receipt(struct sender *sender)
{
    struct position position = sender->producer.confirmed;
    if (!position_is_before(sender->confirmed, position))
        run_fail(&sender->all->load->run, "--verify: a receipt for %s came after one for %s, on %s",
                 text_of_position(position).text, text_of_position(sender->confirmed).text,
                 sender->topic);
    sender->confirmed = position;
}

static void on_confirmed(struct client_producer *producer, int64_t count)
{
    struct sender *sender = container_of(producer, struct sender, producer);
    if (sender->checks_receipts)
        check_receipt(sender);
    int64_t now_us = load_arrival_us(sender->all->load, producer->endpoint.client);
    while (count > 0) {
        struct awaited *awaited = &sender->awaited.items[sender->answered];
        int64_t taken = min(count, awaited->count);
        int64_t bytes =
            taken == awaited->count ? awaited->bytes : awaited->bytes / awaited->count * taken;
        report_add(&sender->all->load->report, now_us, taken, bytes, now_us - awaited->meant_us);
        sender->all->awaited_bytes -= bytes;
        awaited->bytes -= bytes;
        awaited->count -= taken;
        count -= taken;
        sender->answered += awaited->count == 0;
    }
    if (sender->answered * 2 >= sender->awaited.count) {
        vec_remove(&sender->awaited, 0, sender->answered);
        sender->answered = 0;
    }
}

void sender_open(struct senders *all, const char *topic, int64_t number)
{
    static const struct client_producer_handler handler = {on_opened, on_confirmed, on_failed};
    const struct produce_options *options = all->options;
    struct run *run = &all->load->run;
    struct sender *sender = NEW(struct sender);
    sender->all = all;
    sender->topic = topic;
    /* A message that is not stored has no position. */
    sender->checks_receipts = options->load.verify && !text_after(topic, "non-persistent:");
    sender->confirmed = (struct position){-1, -1};
    vec_push(&all->list, sender);
    char *name = options->producer_name ? text_format("%s%s%" PRId64, options->producer_name,
                                                      options->load.separator, number)
                                        : text_format("perf-%d-%" PRIx64 "-%" PRId64, (int)getpid(),
                                                      run->env->wall_ms & 0xffff, number);
    struct client_producer_options wanted = {
        .topic = topic,
        .name = name,
        .access_mode = options->access_mode,
        .compression = options->compression,
        .batch_messages = options->unbatched ? 0 : options->batch_messages,
        .batch_bytes = options->batch_bytes,
        .chunking = options->chunking,
    };
    run->unanswered++;
    client_producer_open(&sender->producer, run_next_client(run), &wanted, &handler);
    free(name);
}

void senders_free(struct senders *all)
{
    vec_each(sender, &all->list)
        sender_free(*sender);
    vec_free(&all->list);
    payloads_free(&all->payloads);
    buffer_release(all->alone);
}

void senders_flush_due(struct senders *all, int64_t now_us)
{
    struct sender *sender;
    while ((sender = list_first(&all->batching, struct sender, batching)) &&
           sender->batch_due_us <= now_us) {
        client_producer_flush(&sender->producer);
        list_remove(&sender->batching);
    }
}

static void choose_fields(struct senders *all)
{
    const struct produce_options *options = all->options;
    int64_t wall_ms = all->load->run.env->wall_ms;
    if (options->key_mode != KEYS_NONE) {
        all->key = text_short("%" PRId64, options->key_mode == KEYS_RANDOM ? random() : all->made);
        SET(all->fields, partition_key, binary_of(slice_of_text(all->key.text)));
    }
    if (options->set_event_time)
        SET(all->fields, event_time, wall_ms);
    if (options->delay_s > 0 || options->delay_spread_s > 0)
        SET(all->fields, deliver_at_time,
            wall_ms + SECONDS(options->delay_s + random() % max(options->delay_spread_s, 1)));
}

static void write_payload(struct sender *sender, int64_t number, int64_t meant_us, uint8_t *out)
{
    struct senders *all = sender->all;
    payloads_write(&all->payloads, sender->origin, number, meant_us + all->load->wall_offset_us,
                   out);
}

static enum err send_alone(struct sender *sender, size_t size, int64_t meant_us,
                           struct error *error)
{
    struct senders *all = sender->all;
    /* The stream shares a large payload, and then the next needs another buffer. */
    if (!all->alone || all->alone->references > 1) {
        buffer_release(all->alone);
        all->alone = buffer_new(all->payloads.largest);
    }
    write_payload(sender, sender->producer.next_sequence_id, meant_us, all->alone->bytes);
    return client_producer_send(&sender->producer, &all->fields, slice_of_buffer(all->alone, size),
                                error);
}

static void add_to_batch(struct sender *sender, size_t size, int64_t meant_us, int64_t now_us)
{
    struct senders *all = sender->all;
    struct client_producer *producer = &sender->producer;
    int64_t number = producer->next_sequence_id;
    write_payload(sender, number, meant_us, client_producer_add(producer, &all->fields, size));
    client_producer_flush_if_full(producer, size);
    if (producer->batch.count == 0) {
        list_remove(&sender->batching);
    } else if (producer->batch.count == 1) {
        sender->batch_due_us = now_us + (int64_t)(all->options->batch_window_ms * 1000);
        list_move_to_end(&all->batching, &sender->batching);
    }
}

static void await_receipt(struct sender *sender, int64_t size, int64_t meant_us)
{
    if (sender->awaited.count > 0 && sender->last_meant_us == meant_us) {
        vec_last(&sender->awaited)->count++;
        vec_last(&sender->awaited)->bytes += size;
    } else {
        vec_push(&sender->awaited, (struct awaited){meant_us, 1, size});
        sender->last_meant_us = meant_us;
    }
    sender->all->awaited_bytes += size;
}

enum err sender_send(struct sender *sender, int64_t meant_us, int64_t now_us, struct error *error)
{
    struct senders *all = sender->all;
    size_t size = payloads_choose(&all->payloads);
    choose_fields(all);
    if (all->options->unbatched)
        TRY(send_alone(sender, size, meant_us, error));
    else
        add_to_batch(sender, size, meant_us, now_us);
    await_receipt(sender, (int64_t)size, meant_us);
    all->made++;
    return OK;
}

static bool is_below(int64_t amount, int64_t limit)
{
    return limit == 0 || amount < limit;
}

bool sender_has_room(const struct sender *sender)
{
    const struct senders *all = sender->all;
    return is_below(client_producer_unconfirmed(&sender->producer), all->options->outstanding) &&
           is_below(all->made - report_count(&all->load->report),
                    all->options->outstanding_overall) &&
           is_below(all->awaited_bytes, all->options->load.memory_limit) &&
           stream_is_writable(sender->producer.endpoint.client->stream);
}

int64_t senders_oldest_us(const struct senders *all)
{
    int64_t oldest_us = INT64_MAX;
    vec_each(sender, &all->list)
        if ((*sender)->answered < (*sender)->awaited.count)
            oldest_us = min(oldest_us, (*sender)->awaited.items[(*sender)->answered].meant_us);
    return oldest_us;
}
