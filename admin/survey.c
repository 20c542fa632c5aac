#include "admin/survey.h"

/* A slice ends at whichever comes first. */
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

static void visit_next(struct survey *survey, FILE *out)
{
    const struct survey_item *item = &survey->items.items[survey->next++];
    struct family *family = map_get(&survey->broker->registry.families, item->family);
    if (!family || item->partition >= (int)family->topics.count)
        return;
    struct topic *topic = item->partition < 0 ? NULL : family->topics.items[item->partition];
    survey->group = item->group;
    if (topic || item->partition < 0)
        survey->kind->visit(survey, family, topic, out);
}

/* False once the reply is complete. */
static bool advance(struct survey *survey, FILE *out)
{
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
    for (int visits = 0; more && visits < SLICE_VISITS && ftell(out) < SLICE_BYTES; visits++)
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

static void write_from(json_t *value, size_t start, FILE *out)
{
    char *text = json_to_text(value);
    fputs(text + start, out);
    free(text);
    json_decref(value);
}

void json_write(json_t *value, FILE *out)
{
    write_from(value, 0, out);
}

void json_write_rest(json_t *object, FILE *out)
{
    if (json_object_size(object) > 0)
        fputc(',', out);
    write_from(object, 1, out);
}
