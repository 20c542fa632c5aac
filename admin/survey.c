#include "admin/survey.h"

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

static void visit_next(struct survey *survey, FILE *out)
{
    const struct survey_item *item = &survey->items.items[survey->next++];
    struct family *family = family_of(survey, item);
    struct topic *topic =
        family && item->partition >= 0 ? family->topics.items[item->partition] : NULL;
    survey->group = item->group;
    survey->visits += topic ? (int64_t)map_count(&topic->feed.subscriptions) : 0;
    if (topic || (family && item->partition < 0))
        survey->kind->visit(survey, family, topic, out);
}

static void visit_next_subscription(struct survey *survey, FILE *out)
{
    const struct survey_item *item = &survey->items.items[survey->next - 1];
    const struct family *family = family_of(survey, item);
    const struct topic *topic = family ? family->topics.items[item->partition] : NULL;
    const char *name = survey->subscriptions.list.items[survey->next_subscription++];
    const struct subscription *subscription =
        topic ? map_get(&topic->feed.subscriptions, name) : NULL;
    if (subscription)
        survey->kind->visit_subscription(survey, topic, subscription, out);
}

/* False once the reply is complete. */
static bool advance(struct survey *survey, FILE *out)
{
    if (survey->next_subscription < survey->subscriptions.list.count) {
        visit_next_subscription(survey, out);
        return true;
    }
    if (survey->closing) {
        fputs(survey->closing, out);
        survey->listing = true;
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

void json_write(json_t *value, FILE *out)
{
    char *text = json_to_text(value);
    fputs(text, out);
    free(text);
    json_decref(value);
}
