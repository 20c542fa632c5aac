#include "admin/router/long_reply.h"

#include "admin/pulsar/topic_stats.h"

/* A slice ends at whichever comes first. A topic's figures are sums over its subscriptions, so
 * those count as visits too. */
#define SLICE_BYTES (64 * KIB)
#define SLICE_VISITS 2048

static int compare_items(const void *first, const void *second)
{
    const struct long_reply_item *a = first;
    const struct long_reply_item *b = second;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return a->family == b->family ? a->partition - b->partition : strcmp(a->family, b->family);
}

/* NULL if it has gone. */
static struct family *family_of(const struct long_reply *reply, const struct long_reply_item *item)
{
    struct family *family = map_get(&reply->broker->registry.families, item->family);
    return family && item->partition < (int)family->topics.count ? family : NULL;
}

static struct topic *topic_at(const struct long_reply *reply, size_t place)
{
    const struct long_reply_item *item = &reply->items.items[place];
    const struct family *family = family_of(reply, item);
    return family && item->partition >= 0 ? family->topics.items[item->partition] : NULL;
}

static void visit_next(struct long_reply *reply, FILE *out)
{
    const struct long_reply_item *item = &reply->items.items[reply->next++];
    struct family *family = family_of(reply, item);
    struct topic *topic = topic_at(reply, long_reply_place(reply));
    reply->group = item->group;
    reply->visits += topic ? (int64_t)map_count(&topic->core.subscriptions) : 0;
    if (topic || (family && item->partition < 0))
        reply->kind->visit(reply, family, topic, out);
}

static void visit_next_subscription(struct long_reply *reply, FILE *out)
{
    const struct topic *topic = topic_at(reply, long_reply_place(reply));
    const char *name = reply->subscriptions.list.items[reply->next_subscription++];
    const struct subscription *subscription =
        topic ? map_get(&topic->core.subscriptions, name) : NULL;
    if (subscription)
        reply->kind->visit_subscription(reply, topic, subscription, out);
}

static void write_closing(struct long_reply *reply, const char *closing, FILE *out)
{
    fputs(closing, out);
    if (*closing)
        reply->listing = closing[strlen(closing) - 1] != '{';
}

static void client_list_free(struct client_list *list)
{
    vec_free(&list->places);
    texts_free(&list->producers);
    free(list->subscription);
    *list = (struct client_list){0};
}

/* NULL after the topic's last. */
static json_t *next_publisher(struct client_list *list, const struct topic *topic)
{
    if (!list->entered) {
        texts_free(&list->producers);
        map_each(struct producer, producer, &topic->producers)
            vec_push(&list->producers.list, text_copy(producer->name));
    }
    json_t *stats = NULL;
    while (!stats && list->next_client < (int64_t)list->producers.list.count) {
        const struct producer *producer =
            map_get(&topic->producers, list->producers.list.items[list->next_client++]);
        stats = producer ? publisher_stats(producer) : NULL;
    }
    return stats;
}

static json_t *next_consumer(struct client_list *list, const struct topic *topic)
{
    const struct subscription *subscription =
        map_get(&topic->core.subscriptions, list->subscription);
    size_t place = subscription ? subscription_find_consumer(subscription, list->next_client) : 0;
    if (!subscription || place == subscription->consumers.count)
        return NULL;
    list->next_client = subscription->consumers.items[place]->number + 1;
    return consumer_stats(subscription->consumers.items[place]);
}

static void write_next_client(struct long_reply *reply, FILE *out)
{
    struct client_list *list = &reply->clients;
    const struct topic *topic = topic_at(reply, list->places.items[list->next_place]);
    json_t *stats = !topic               ? NULL
                    : list->subscription ? next_consumer(list, topic)
                                         : next_publisher(list, topic);
    list->entered = stats != NULL;
    if (stats) {
        long_reply_separate(reply, out);
        json_write(stats, out);
        return;
    }
    list->next_client = 0;
    if (++list->next_place < list->places.count)
        return;
    write_closing(reply, list->closing, out);
    client_list_free(list);
}

/* False once the reply is complete. */
static bool advance(struct long_reply *reply, FILE *out)
{
    if (reply->clients.places.count > 0) {
        write_next_client(reply, out);
        return true;
    }
    if (reply->next_subscription < reply->subscriptions.list.count) {
        visit_next_subscription(reply, out);
        return true;
    }
    if (reply->closing) {
        write_closing(reply, reply->closing, out);
        reply->closing = NULL;
    }
    if (reply->passes > 0 && reply->next < reply->items.count) {
        visit_next(reply, out);
        return true;
    }
    if (reply->passes == 0 && reply->items.count > 1)
        qsort(reply->items.items, reply->items.count, sizeof(struct long_reply_item),
              compare_items);
    bool again = reply->kind->between_passes(reply, out);
    reply->passes++;
    reply->next = 0;
    return again;
}

static enum http_progress step(struct http_task *task, struct http_response *part)
{
    struct long_reply *reply = container_of(task, struct long_reply, task);
    *part = (struct http_response){.status = 200, .content_type = reply->kind->content_type};
    FILE *out = open_memstream(&part->body, &part->size);
    INVARIANT(out);
    bool more = true;
    for (reply->visits = 0; more && reply->visits < SLICE_VISITS && ftell(out) < SLICE_BYTES;
         reply->visits++)
        more = advance(reply, out);
    fclose(out);
    return more ? HTTP_MORE : HTTP_DONE;
}

static void release(struct http_task *task)
{
    struct long_reply *reply = container_of(task, struct long_reply, task);
    if (reply->kind->release)
        reply->kind->release(reply);
    vec_free(&reply->items);
    client_list_free(&reply->clients);
    texts_free(&reply->subscriptions);
    arena_free(&reply->arena);
    free(reply);
}

struct long_reply *long_reply_start(struct request *request, const struct long_reply_kind *kind)
{
    struct long_reply *reply = allocate_zeroed(kind->size);
    *reply = (struct long_reply){
        .task = {.step = step, .release = release}, .kind = kind, .broker = request->broker};
    reply_later(request, &reply->task);
    return reply;
}

static void add_item(struct long_reply *reply, const char *family, int partition, int64_t group)
{
    const char *last = reply->items.count > 0 ? vec_last(&reply->items)->family : NULL;
    if (!last || !text_equal(last, family))
        last = arena_text(&reply->arena, family, strlen(family));
    vec_push(&reply->items, (struct long_reply_item){group, last, partition});
}

void long_reply_add_topic(struct long_reply *reply, const struct topic *topic, int64_t group)
{
    add_item(reply, topic->family->name, (int)max(topic->core.partition, 0), group);
}

void long_reply_add_family(struct long_reply *reply, const struct family *family)
{
    add_item(reply, family->name, -1, 0);
}

void long_reply_enter(struct long_reply *reply, const struct topic *topic, const char *closing)
{
    texts_free(&reply->subscriptions);
    map_each(struct subscription, subscription, &topic->core.subscriptions)
        vec_push(&reply->subscriptions.list, text_copy(subscription->name));
    reply->next_subscription = 0;
    reply->closing = closing;
}

static void list_clients(struct long_reply *reply, size_t place, const char *subscription,
                         const char *closing)
{
    struct client_list *list = &reply->clients;
    if (list->places.count == 0)
        *list = (struct client_list){.subscription = text_copy(subscription), .closing = closing};
    vec_push(&list->places, place);
}

void long_reply_list_publishers(struct long_reply *reply, size_t place)
{
    list_clients(reply, place, NULL, "");
}

void long_reply_list_consumers(struct long_reply *reply, size_t place, const char *subscription)
{
    list_clients(reply, place, subscription, "]}");
}

/* Writing JSON */

bool long_reply_frame_array(struct long_reply *reply, FILE *out)
{
    fputc(reply->passes == 0 ? '[' : ']', out);
    return reply->passes == 0;
}

void long_reply_separate(struct long_reply *reply, FILE *out)
{
    if (reply->listing)
        fputc(',', out);
    reply->listing = true;
}

void long_reply_write_key(struct long_reply *reply, const char *key, FILE *out)
{
    long_reply_separate(reply, out);
    json_write(json_of_text(key), out);
    fputc(':', out);
}

void long_reply_open_object(struct long_reply *reply, const char *key, FILE *out)
{
    long_reply_write_key(reply, key, out);
    fputc('{', out);
    reply->listing = false;
}

void long_reply_open_array(struct long_reply *reply, const char *key, FILE *out)
{
    long_reply_write_key(reply, key, out);
    fputc('[', out);
    reply->listing = false;
}

void long_reply_write_member(struct long_reply *reply, const char *key, json_t *value, FILE *out)
{
    if (!value)
        return;
    long_reply_write_key(reply, key, out);
    json_write(value, out);
}

void long_reply_write_members(struct long_reply *reply, json_t *object, FILE *out)
{
    if (json_object_size(object) > 0)
        long_reply_separate(reply, out);
    char *text = json_to_text(object);
    fwrite(text + 1, 1, strlen(text) - strlen("{}"), out);
    free(text);
    json_decref(object);
}

void long_reply_write_topic(struct long_reply *reply, const struct topic *topic, json_t *head,
                            const char *key, FILE *out)
{
    fputc('{', out);
    reply->listing = false;
    long_reply_write_members(reply, head, out);
    long_reply_open_object(reply, key, out);
    long_reply_enter(reply, topic, "}}");
}

void long_reply_write_topic_stats(struct long_reply *reply, const struct topic *topic, json_t *head,
                                  bool with_publishers, FILE *out)
{
    static const char between[] = "],\"subscriptions\":{";
    fputc('{', out);
    reply->listing = false;
    long_reply_write_members(reply, head, out);
    long_reply_open_array(reply, "publishers", out);
    if (with_publishers)
        list_clients(reply, long_reply_place(reply), NULL, between);
    else
        write_closing(reply, between, out);
    long_reply_enter(reply, topic, "}}");
}

void long_reply_write_subscription_stats(struct long_reply *reply, const char *name, json_t *stats,
                                         FILE *out)
{
    long_reply_open_object(reply, name, out);
    long_reply_write_members(reply, stats, out);
    long_reply_open_array(reply, "consumers", out);
    if (reply->clients.places.count == 0)
        write_closing(reply, "]}", out);
}

void json_write(json_t *value, FILE *out)
{
    char *text = json_to_text(value);
    fputs(text, out);
    free(text);
    json_decref(value);
}
