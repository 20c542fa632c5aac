#include "admin/router/long_reply.h"

#include "admin/pulsar/topic_stats.h"

/* A slice ends at whichever comes first. A topic's figures are sums over its subscriptions, so
 * those count as visits too. */
#define SLICE_BYTES (64 * KIB)
#define SLICE_VISITS 2048

static int compare_items(const void *first, const void *second)
{
    const struct survey_item *a = first;
    const struct survey_item *b = second;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return a->family == b->family ? a->partition - b->partition : strcmp(a->family, b->family);
}

/* NULL if it has gone. */
static struct family *family_of(const struct survey *survey, const struct survey_item *item)
{
    struct family *family = map_get(&survey->broker->registry.families, item->family);
    return family && item->partition < (int)family->topics.count ? family : NULL;
}

static struct topic *topic_at(const struct survey *survey, size_t place)
{
    const struct survey_item *item = &survey->items.items[place];
    const struct family *family = family_of(survey, item);
    return family && item->partition >= 0 ? family->topics.items[item->partition] : NULL;
}

static void visit_next(struct survey *survey, FILE *out)
{
    const struct survey_item *item = &survey->items.items[survey->next++];
    struct family *family = family_of(survey, item);
    struct topic *topic = topic_at(survey, survey_place(survey));
    survey->group = item->group;
    survey->visits += topic ? (int64_t)map_count(&topic->feed.subscriptions) : 0;
    if (topic || (family && item->partition < 0))
        survey->kind->visit(survey, family, topic, out);
}

static void visit_next_subscription(struct survey *survey, FILE *out)
{
    const struct topic *topic = topic_at(survey, survey_place(survey));
    const char *name = survey->subscriptions.list.items[survey->next_subscription++];
    const struct subscription *subscription =
        topic ? map_get(&topic->feed.subscriptions, name) : NULL;
    if (subscription)
        survey->kind->visit_subscription(survey, topic, subscription, out);
}

static void write_closing(struct survey *survey, const char *closing, FILE *out)
{
    fputs(closing, out);
    if (*closing)
        survey->listing = closing[strlen(closing) - 1] != '{';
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
        map_get(&topic->feed.subscriptions, list->subscription);
    size_t place = subscription ? subscription_find_consumer(subscription, list->next_client) : 0;
    if (!subscription || place == subscription->consumers.count)
        return NULL;
    list->next_client = subscription->consumers.items[place]->number + 1;
    return consumer_stats(subscription->consumers.items[place]);
}

static void write_next_client(struct survey *survey, FILE *out)
{
    struct client_list *list = &survey->clients;
    const struct topic *topic = topic_at(survey, list->places.items[list->next_place]);
    json_t *stats = !topic               ? NULL
                    : list->subscription ? next_consumer(list, topic)
                                         : next_publisher(list, topic);
    list->entered = stats != NULL;
    if (stats) {
        survey_separate(survey, out);
        json_write(stats, out);
        return;
    }
    list->next_client = 0;
    if (++list->next_place < list->places.count)
        return;
    write_closing(survey, list->closing, out);
    client_list_free(list);
}

/* False once the reply is complete. */
static bool advance(struct survey *survey, FILE *out)
{
    if (survey->clients.places.count > 0) {
        write_next_client(survey, out);
        return true;
    }
    if (survey->next_subscription < survey->subscriptions.list.count) {
        visit_next_subscription(survey, out);
        return true;
    }
    if (survey->closing) {
        write_closing(survey, survey->closing, out);
        survey->closing = NULL;
    }
    if (survey->passes > 0 && survey->next < survey->items.count) {
        visit_next(survey, out);
        return true;
    }
    if (survey->passes == 0 && survey->items.count > 1)
        qsort(survey->items.items, survey->items.count, sizeof(struct survey_item), compare_items);
    bool again = survey->kind->between_passes(survey, out);
    survey->passes++;
    survey->next = 0;
    return again;
}

static enum http_progress step(struct http_task *task, struct http_response *part)
{
    struct survey *survey = container_of(task, struct survey, task);
    *part = (struct http_response){.status = 200, .content_type = survey->kind->content_type};
    FILE *out = open_memstream(&part->body, &part->size);
    INVARIANT(out);
    bool more = true;
    for (survey->visits = 0; more && survey->visits < SLICE_VISITS && ftell(out) < SLICE_BYTES;
         survey->visits++)
        more = advance(survey, out);
    fclose(out);
    return more ? HTTP_MORE : HTTP_DONE;
}

static void release(struct http_task *task)
{
    struct survey *survey = container_of(task, struct survey, task);
    if (survey->kind->release)
        survey->kind->release(survey);
    vec_free(&survey->items);
    client_list_free(&survey->clients);
    texts_free(&survey->subscriptions);
    arena_free(&survey->arena);
    free(survey);
}

struct survey *survey_start(struct request *request, const struct survey_kind *kind)
{
    struct survey *survey = allocate_zeroed(kind->size);
    *survey = (struct survey){
        .task = {.step = step, .release = release}, .kind = kind, .broker = request->broker};
    reply_later(request, &survey->task);
    return survey;
}

static void add_item(struct survey *survey, const char *family, int partition, int64_t group)
{
    const char *last = survey->items.count > 0 ? vec_last(&survey->items)->family : NULL;
    if (!last || !text_equal(last, family))
        last = arena_text(&survey->arena, family, strlen(family));
    vec_push(&survey->items, (struct survey_item){group, last, partition});
}

void survey_add_topic(struct survey *survey, const struct topic *topic, int64_t group)
{
    add_item(survey, topic->family->name, (int)max(topic->feed.partition, 0), group);
}

void survey_add_family(struct survey *survey, const struct family *family)
{
    add_item(survey, family->name, -1, 0);
}

void survey_enter(struct survey *survey, const struct topic *topic, const char *closing)
{
    texts_free(&survey->subscriptions);
    map_each(struct subscription, subscription, &topic->feed.subscriptions)
        vec_push(&survey->subscriptions.list, text_copy(subscription->name));
    survey->next_subscription = 0;
    survey->closing = closing;
}

static void list_clients(struct survey *survey, size_t place, const char *subscription,
                         const char *closing)
{
    struct client_list *list = &survey->clients;
    if (list->places.count == 0)
        *list = (struct client_list){.subscription = text_copy(subscription), .closing = closing};
    vec_push(&list->places, place);
}

void survey_list_publishers(struct survey *survey, size_t place)
{
    list_clients(survey, place, NULL, "");
}

void survey_list_consumers(struct survey *survey, size_t place, const char *subscription)
{
    list_clients(survey, place, subscription, "]}");
}

/* Writing JSON */

bool survey_frame_array(struct survey *survey, FILE *out)
{
    fputc(survey->passes == 0 ? '[' : ']', out);
    return survey->passes == 0;
}

void survey_separate(struct survey *survey, FILE *out)
{
    if (survey->listing)
        fputc(',', out);
    survey->listing = true;
}

void survey_write_key(struct survey *survey, const char *key, FILE *out)
{
    survey_separate(survey, out);
    json_write(json_of_text(key), out);
    fputc(':', out);
}

void survey_open_object(struct survey *survey, const char *key, FILE *out)
{
    survey_write_key(survey, key, out);
    fputc('{', out);
    survey->listing = false;
}

void survey_open_array(struct survey *survey, const char *key, FILE *out)
{
    survey_write_key(survey, key, out);
    fputc('[', out);
    survey->listing = false;
}

void survey_write_member(struct survey *survey, const char *key, json_t *value, FILE *out)
{
    if (!value)
        return;
    survey_write_key(survey, key, out);
    json_write(value, out);
}

void survey_write_members(struct survey *survey, json_t *object, FILE *out)
{
    if (json_object_size(object) > 0)
        survey_separate(survey, out);
    char *text = json_to_text(object);
    fwrite(text + 1, 1, strlen(text) - strlen("{}"), out);
    free(text);
    json_decref(object);
}

void survey_write_topic(struct survey *survey, const struct topic *topic, json_t *head,
                        const char *key, FILE *out)
{
    fputc('{', out);
    survey->listing = false;
    survey_write_members(survey, head, out);
    survey_open_object(survey, key, out);
    survey_enter(survey, topic, "}}");
}

void survey_write_topic_stats(struct survey *survey, const struct topic *topic, json_t *head,
                              bool with_publishers, FILE *out)
{
    static const char between[] = "],\"subscriptions\":{";
    fputc('{', out);
    survey->listing = false;
    survey_write_members(survey, head, out);
    survey_open_array(survey, "publishers", out);
    if (with_publishers)
        list_clients(survey, survey_place(survey), NULL, between);
    else
        write_closing(survey, between, out);
    survey_enter(survey, topic, "}}");
}

void survey_write_subscription_stats(struct survey *survey, const char *name, json_t *stats,
                                     FILE *out)
{
    survey_open_object(survey, name, out);
    survey_write_members(survey, stats, out);
    survey_open_array(survey, "consumers", out);
    if (survey->clients.places.count == 0)
        write_closing(survey, "]}", out);
}

void json_write(json_t *value, FILE *out)
{
    char *text = json_to_text(value);
    fputs(text, out);
    free(text);
    json_decref(value);
}
