#include "admin/router/long_reply.h"

#include "broker/topic/producer.h"

/* A slice ends at either limit. A topic's figures are sums over its subscriptions, so each of those
 * counts as a visit too. */
#define SLICE_BYTES (64 * KIB)
#define SLICE_VISITS 2048

struct step {
    struct step *next;
    /* Finds the step's subject and, if that is still there, calls `run`. */
    void (*take)(struct long_reply *reply, const struct step *step);
    long_reply_step *run;
    const struct long_reply_item *item;
    int64_t number;
    char text[]; /* the name of a subscription or a producer, or syntax to write */
};

static void queue(struct long_reply *reply, const struct step *head, const char *text)
{
    size_t size = strlen(text) + 1;
    struct step *step = allocate(sizeof(*step) + size);
    *step = *head;
    memcpy(step->text, text, size);
    step->next = *reply->queue_at;
    *reply->queue_at = step;
    reply->queue_at = &step->next;
}

/* Queues `step` once more, to go on from `number`. */
static void repeat(struct long_reply *reply, const struct step *step, int64_t number)
{
    struct step next = *step;
    next.number = number;
    queue(reply, &next, step->text);
}

/* Finds an item again. The visit has no family if the item has gone. */
static struct visit look_up(const struct long_reply *reply, const struct long_reply_item *item)
{
    struct family *family = map_get(&reply->broker->registry.families, item->family);
    if (!family || item->partition < 0)
        return (struct visit){.item = item, .family = family};
    struct topic *topic = family_topic(family, item->partition);
    return (struct visit){.item = item, .family = topic ? family : NULL, .topic = topic};
}

/* The kinds of step */

static void take_plain(struct long_reply *reply, const struct step *step)
{
    if (step->run)
        step->run(reply, &(struct visit){.number = step->number});
    long_reply_write(reply, step->text);
}

void long_reply_then(struct long_reply *reply, long_reply_step *step, int64_t number)
{
    queue(reply, &(struct step){.take = take_plain, step, .number = number}, "");
}

void long_reply_then_write(struct long_reply *reply, const char *syntax)
{
    queue(reply, &(struct step){.take = take_plain}, syntax);
}

static void take_item(struct long_reply *reply, const struct step *step)
{
    if (step->number == (int64_t)reply->items.count)
        return;
    struct visit visit = look_up(reply, &reply->items.items[step->number]);
    if (visit.topic)
        reply->visits += (int64_t)map_count(topic_subscriptions(visit.topic));
    if (visit.family)
        step->run(reply, &visit);
    repeat(reply, step, step->number + 1);
}

void long_reply_each_item(struct long_reply *reply, long_reply_step *step)
{
    queue(reply, &(struct step){.take = take_item, step}, "");
}

struct long_reply *long_reply_list_items(struct request *request, long_reply_step *step)
{
    struct long_reply *reply = long_reply_start(request, sizeof(*reply));
    long_reply_then_write(reply, "[");
    long_reply_each_item(reply, step);
    long_reply_then_write(reply, "]");
    return reply;
}

static void take_subscription(struct long_reply *reply, const struct step *step)
{
    struct visit visit = look_up(reply, step->item);
    visit.subscription = visit.topic ? topic_find_subscription(visit.topic, step->text) : NULL;
    if (visit.subscription)
        step->run(reply, &visit);
}

void long_reply_each_subscription(struct long_reply *reply, const struct visit *topic,
                                  long_reply_step *step)
{
    topic_each_subscription(subscription, topic->topic)
        queue(reply, &(struct step){.take = take_subscription, step, topic->item},
              subscription_name(subscription));
}

static void take_producer(struct long_reply *reply, const struct step *step)
{
    struct visit visit = look_up(reply, step->item);
    visit.producer = visit.topic ? map_get(topic_producers(visit.topic), step->text) : NULL;
    if (visit.producer)
        step->run(reply, &visit);
}

void long_reply_each_producer(struct long_reply *reply, const struct visit *topic,
                              long_reply_step *step)
{
    map_each(struct producer, producer, topic_producers(topic->topic))
        queue(reply, &(struct step){.take = take_producer, step, topic->item}, producer->name);
}

static void take_consumer(struct long_reply *reply, const struct step *step)
{
    struct visit visit = look_up(reply, step->item);
    visit.subscription = visit.topic ? topic_find_subscription(visit.topic, step->text) : NULL;
    if (visit.subscription)
        visit.consumer = subscription_find_consumer(visit.subscription, step->number);
    if (!visit.consumer)
        return;
    step->run(reply, &visit);
    repeat(reply, step, visit.consumer->number + 1);
}

void long_reply_each_consumer(struct long_reply *reply, const struct long_reply_item *topic,
                              const char *subscription, long_reply_step *step)
{
    queue(reply, &(struct step){.take = take_consumer, step, topic}, subscription);
}

/* The task */

static int compare_items(const void *first, const void *second)
{
    const struct long_reply_item *a = first;
    const struct long_reply_item *b = second;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return a->family == b->family ? a->partition - b->partition : strcmp(a->family, b->family);
}

static struct step *pop(struct long_reply *reply)
{
    struct step *step = reply->steps;
    reply->steps = step->next;
    reply->queue_at = &reply->steps;
    return step;
}

static enum http_progress write_slice(struct http_task *task, struct http_response *part)
{
    struct long_reply *reply = container_of(task, struct long_reply, task);
    if (!reply->started && reply->items.count > 1)
        qsort(reply->items.items, reply->items.count, vec_item_size(&reply->items), compare_items);
    reply->started = true;

    *part = (struct http_response){.status = 200, .content_type = reply->content_type};
    reply->out = text_open(&part->body, &part->size);
    for (reply->visits = 0;
         reply->steps && reply->visits < SLICE_VISITS && ftell(reply->out) < SLICE_BYTES;
         reply->visits++) {
        struct step *step = pop(reply);
        step->take(reply, step);
        free(step);
    }
    fclose(reply->out);
    return reply->steps ? HTTP_MORE : HTTP_DONE;
}

static void release(struct http_task *task)
{
    struct long_reply *reply = container_of(task, struct long_reply, task);
    if (reply->release)
        reply->release(reply);
    while (reply->steps)
        free(pop(reply));
    vec_free(&reply->items);
    arena_free(&reply->arena);
    free(reply);
}

void *long_reply_start(struct request *request, size_t size)
{
    struct long_reply *reply = allocate_zeroed(size);
    *reply = (struct long_reply){.content_type = "application/json",
                                 .broker = request->broker,
                                 .task = {.step = write_slice, .release = release},
                                 .queue_at = &reply->steps};
    reply_later(request, &reply->task);
    return reply;
}

static void add_item(struct long_reply *reply, const char *family, int partition, int64_t group)
{
    const char *last = reply->items.count > 0 ? vec_last(&reply->items)->family : NULL;
    if (!last || !text_equal(last, family))
        last = arena_copy(&reply->arena, family);
    vec_push(&reply->items, (struct long_reply_item){group, last, partition});
}

void long_reply_add_topic(struct long_reply *reply, const struct topic *topic, int64_t group)
{
    add_item(reply, topic_family(topic)->name, (int)max(topic_partition(topic), 0), group);
}

void long_reply_add_topics(struct long_reply *reply, const struct map *families, int64_t group)
{
    families_each(topic, families)
        long_reply_add_topic(reply, topic, group);
}

void long_reply_add_family(struct long_reply *reply, const struct family *family)
{
    add_item(reply, family->name, -1, 0);
}

/* Writing JSON */

static void write_piece(struct long_reply *reply, const char *piece, size_t size)
{
    if (size == 0)
        return;
    if (reply->after_value && !strchr("]}:", piece[0]))
        fputc(',', reply->out);
    fwrite(piece, 1, size, reply->out);
    reply->after_value = !strchr("[{:", piece[size - 1]);
}

/* Writes the value's text without `start` characters at its start and `end` at its end. */
static void write_cut(struct long_reply *reply, json_t *value, size_t start, size_t end)
{
    SCRATCH_TEXT(text) = json_to_text(value);
    write_piece(reply, text + start, strlen(text) - start - end);
    json_decref(value);
}

static void write_key(struct long_reply *reply, const char *key)
{
    if (!key)
        return;
    write_cut(reply, json_of_text(key), 0, 0);
    long_reply_write(reply, ":");
}

void long_reply_write(struct long_reply *reply, const char *syntax)
{
    write_piece(reply, syntax, strlen(syntax));
}

void long_reply_write_json(struct long_reply *reply, const char *key, json_t *value)
{
    write_key(reply, key);
    write_cut(reply, value, 0, 0);
}

void long_reply_open(struct long_reply *reply, const char *key, json_t *object)
{
    write_key(reply, key);
    write_cut(reply, object, 0, strlen("}"));
}

void long_reply_write_members(struct long_reply *reply, json_t *object)
{
    write_cut(reply, object, strlen("{"), strlen("}"));
}
