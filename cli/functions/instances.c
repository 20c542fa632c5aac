#include "cli/functions/instances.h"

#include "cli/functions/inputs.h"

#include <unistd.h>

#define PATIENCE_MS MINUTES(1)
#define POLL_US 20000

/* For a moment after an update, the status is still that of the old instances. */
#define HANDOVER_MS SECONDS(2)

/* Subscriptions */

struct survey {
    struct rest *rest;
    const char *subscription;
    int64_t topics, subscribed; /* each partition counts */
    struct error awaited;       /* has a code if some topic has no consumer */
    struct arena arena;
    struct error *error;
};

static void count_topic(struct survey *survey, const char *topic, const json_t *stats)
{
    const json_t *found =
        json_object_get(json_object_get(stats, "subscriptions"), survey->subscription);
    survey->topics++;
    survey->subscribed += found != NULL;
    if (json_array_size(json_object_get(found, "consumers")) == 0)
        error_format(&survey->awaited, ERR_INVALID, "It has not subscribed to %s", topic);
}

static enum err survey_topic(struct survey *survey, const char *topic)
{
    struct topic_name name;
    TRY(topic_name_parse(topic, &survey->arena, &name, survey->error));
    SCRATCH_TEXT(local) = url_escape(topic_name_path(name.full) + strlen(name.namespace) + 1);
    const char *path = arena_format(&survey->arena, "/admin/v2/%spersistent/%s/%s",
                                    name.persistent ? "" : "non-", name.namespace, local);
    json_auto_t *stats = NULL;
    if (name.partition < 0)
        TRY(rest_fetch(survey->rest, arena_format(&survey->arena, "%s/partitioned-stats", path),
                       &stats, survey->error));
    int64_t partitions = json_int_at(json_object_get(stats, "metadata"), "partitions");
    for (int64_t i = 0; i < partitions; i++) {
        SCRATCH_TEXT(partition) = topic_name_of_partition(name.full, i);
        count_topic(survey, partition,
                    json_object_get(json_object_get(stats, "partitions"), partition));
    }
    if (partitions > 0)
        return OK;
    TRY(rest_fetch(survey->rest, arena_format(&survey->arena, "%s/stats", path), &stats,
                   survey->error));
    count_topic(survey, name.full, stats);
    return OK;
}

static enum err survey_pattern(struct survey *survey, const char *pattern)
{
    struct topic_name name;
    json_auto_t *topics = NULL;
    TRY(topic_name_parse(pattern, &survey->arena, &name, survey->error));
    TRY(rest_fetch(survey->rest,
                   arena_format(&survey->arena, "/admin/v2/persistent/%s", name.namespace), &topics,
                   survey->error));
    for (size_t i = 0; i < json_array_size(topics); i++)
        if (input_covers(pattern, true, json_text_in(topics, i)))
            TRY(survey_topic(survey, json_text_in(topics, i)));
    return OK;
}

static enum err survey_inputs(struct survey *survey, const struct component_kind *kind,
                              json_t *config)
{
    const char *input, *named = json_text_at(config, kind->subscription_field ?: "");
    survey->subscription =
        text_given(named)
            ?: arena_format(&survey->arena, "%s/%s/%s", json_text_at(config, "tenant"),
                            json_text_at(config, "namespace"), json_text_at(config, "name"));
    json_auto_t *inputs = inputs_of(config);
    const json_t *is_pattern;
    enum err err = OK;
    json_object_foreach(inputs, input, is_pattern)
        if (!err)
            err = (json_is_true(is_pattern) ? survey_pattern : survey_topic)(survey, input);
    arena_free(&survey->arena);
    return err;
}

bool instances_have_begun(struct rest *rest, const struct component_kind *kind, json_t *config)
{
    struct survey survey = {rest, .error = &(struct error){0}};
    return survey_inputs(&survey, kind, config) == OK &&
           (survey.topics == 0 || survey.subscribed > 0);
}

/* Instances */

/* From the best to the worst. */
enum state {
    RUNNING,
    STOPPED,
    UNSCHEDULED,
    DEAD,
};

/* An instance that has died of an exception without a message has no error. Unlike a stopped one,
 * it has its lists of exceptions. */
static enum state state_of(const json_t *status)
{
    if (json_is_true(json_object_get(status, "running")))
        return RUNNING;
    if (!text_given(json_text_at(status, "workerId")))
        return UNSCHEDULED;
    return text_given(json_text_at(status, "error")) ||
                   json_is_array(json_object_get(status, "latestSystemExceptions"))
               ? DEAD
               : STOPPED;
}

/* Returns the state of the worst instance, and says in `trouble` why that is not RUNNING. */
static enum state worst_state(const json_t *instances, struct error *trouble)
{
    enum state worst = json_array_size(instances) > 0 ? RUNNING : UNSCHEDULED;
    error_format(trouble, ERR_INVALID, "It is not running");
    for (size_t i = 0; i < json_array_size(instances) && worst != DEAD; i++) {
        const json_t *status = json_object_get(json_array_get(instances, i), "status");
        const char *reason =
            text_given(json_text_at(status, "error")) ?: "It gives no reason. See the worker's log";
        worst = max(worst, state_of(status));
        if (worst == DEAD)
            error_format(trouble, ERR_INVALID, "Its instance %zu has failed: %.600s%s", i, reason,
                         strstr(reason, "empty(BYTES) schema")
                             ? ". The topic was used without a schema. Give it one under `schemas`"
                             : "");
    }
    return worst;
}

enum err instances_await(struct rest *rest, const struct component_kind *kind, json_t *config,
                         enum component_change change, struct error *error)
{
    SCRATCH_TEXT(component) = component_path(kind, config);
    SCRATCH_TEXT(path) = text_format("%s/status", component);
    for (int64_t start_us = clock_now_us();; usleep(POLL_US)) {
        int64_t waited_ms = (clock_now_us() - start_us) / 1000;
        json_auto_t *status = NULL;
        struct error trouble;
        TRY(rest_fetch(rest, path, &status, error));
        if (!status)
            return error->code;
        enum state state = worst_state(json_object_get(status, "instances"), &trouble);
        if (state == STOPPED && change != COMPONENT_CREATED)
            return OK;
        if (state == RUNNING) {
            struct survey survey = {rest, .error = error};
            TRY(survey_inputs(&survey, kind, config));
            if (!survey.awaited.code)
                return OK;
            trouble = survey.awaited;
        }
        if (state == DEAD && (change != COMPONENT_UPDATED || waited_ms >= HANDOVER_MS))
            return error_set(error, ERR_INVALID, "%s", trouble.message);
        if (waited_ms >= PATIENCE_MS)
            return error_set(error, ERR_INVALID, "%s, after a minute", trouble.message);
    }
}
