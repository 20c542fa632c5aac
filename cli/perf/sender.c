#include "cli/perf/sender.h"

#include <unistd.h>

static void on_opened(struct client_producer *producer, const struct frame *reply,
                      const char *refusal)
{
    run_on_answer(&container_of(producer, struct sender, producer)->all->load->run, reply, refusal);
}

static void on_confirmed(struct client_producer *producer, int64_t count)
{
    struct sender *sender = container_of(producer, struct sender, producer);
    int64_t now_us = clock_now_us();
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
    static const struct client_producer_handler handler = {on_opened, on_confirmed,
                                                           run_on_producer_failed};
    const struct produce_options *options = all->options;
    struct run *run = &all->load->run;
    struct sender *sender = NEW(struct sender);
    sender->all = all;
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
    vec_each(sender, &all->list) {
        client_producer_close(&(*sender)->producer);
        vec_free(&(*sender)->awaited);
        free(*sender);
    }
    vec_free(&all->list);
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

enum err sender_send(struct sender *sender, struct slice payload, int64_t meant_us, int64_t now_us,
                     struct error *error)
{
    struct senders *all = sender->all;
    choose_fields(all);
    TRY(client_producer_send(&sender->producer, &all->fields, payload, error));
    if (sender->producer.batch.count == 0) {
        list_remove(&sender->batching);
    } else if (sender->producer.batch.count == 1) {
        sender->batch_due_us = now_us + (int64_t)(all->options->batch_window_ms * 1000);
        list_move_to_end(&all->batching, &sender->batching);
    }
    if (sender->awaited.count == 0 || vec_last(&sender->awaited)->meant_us != meant_us)
        vec_push(&sender->awaited, (struct awaited){.meant_us = meant_us});
    vec_last(&sender->awaited)->count++;
    vec_last(&sender->awaited)->bytes += (int64_t)payload.size;
    all->awaited_bytes += (int64_t)payload.size;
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
