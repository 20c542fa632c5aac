#include "broker/controls/internal.h"

#include "base/log.h"
#include "proto/topic_name.h"

/* The fault strikes no more, and stays listed. */
static void fault_end(struct fault *fault)
{
    struct topic_host *host = fault->faults->host;
    fault->active = false;
    timer_stop(host->env, &fault->expiry);
    if (fault->kind & (FAULT_PAUSE_DISPATCH | FAULT_DELAY_SEND))
        topic_host_wake(host, false);
}

static void on_expiry(struct timer *timer)
{
    fault_end(container_of(timer, struct fault, expiry));
}

static void fault_free(struct fault *fault)
{
    topic_pattern_free(fault->topics);
    json_decref(fault->given);
    free(fault);
}

void fault_remove(struct fault *fault)
{
    list_remove(&fault->link);
    if (list_is_empty(&fault->faults->all))
        fault->faults->host->dispatcher.faults = NULL;
    fault_end(fault);
    fault_free(fault);
}

void faults_clear(struct faults *faults)
{
    list_each(struct fault, fault, &faults->all, link)
        fault_remove(fault);
}

/* A long run of tests need not clear the faults that it has used up. */
static enum err make_room(struct faults *faults, struct error *error)
{
    if (list_length(&faults->all) < MOST_FAULTS)
        return OK;
    list_each(struct fault, fault, &faults->all, link)
        if (!fault->active) {
            fault_remove(fault);
            return OK;
        }
    return error_set(error, ERR_CONFLICT, "%d faults are active already: clear some", MOST_FAULTS);
}

enum err faults_add(struct faults *faults, const json_t *request, struct fault **added,
                    struct error *error)
{
    struct fault *fault = NEW(struct fault);
    if (fault_parse(request, fault, error) != OK || make_room(faults, error) != OK) {
        fault_free(fault);
        return error->code;
    }
    fault->faults = faults;
    fault->id = ++faults->last_id;
    fault->active = true;
    fault->expiry.fire = on_expiry;
    if (fault->lasts_ms != NEVER)
        timer_start(faults->host->env, &fault->expiry, fault->lasts_ms);
    list_push(&faults->all, &fault->link);
    faults->host->dispatcher.faults = &faults->hooks;
    if (fault->kind == FAULT_DROP_CONNECTIONS)
        fault_drop_connected(fault);
    if (fault->kind == FAULT_DROP_CONNECTIONS && !fault->lasting)
        fault_end(fault);
    *added = fault;
    return OK;
}

struct fault *faults_get(const struct faults *faults, int64_t id)
{
    list_each(struct fault, fault, &faults->all, link)
        if (fault->id == id)
            return fault;
    return NULL;
}

json_t *fault_to_json(const struct fault *fault)
{
    json_t *json = json_pack("{sI}", "id", (json_int_t)fault->id);
    json_object_update(json, fault->given);
    json_put_int(json, "hits", fault->hits);
    json_put(json, "active", json_boolean(fault->active));
    return json;
}

/* Striking */

static bool pattern_matches(struct topic_pattern *pattern, const char *name)
{
    bool matches;
    struct error error;
    topic_pattern_renew(pattern);
    return topic_pattern_match(pattern, name, &matches, &error) == OK && matches;
}

/* A partition goes by its topic's name as well as its own. */
static bool topic_matches(struct topic_pattern *pattern, const char *topic)
{
    if (pattern_matches(pattern, topic))
        return true;
    SCRATCH_ARENA(arena);
    struct topic_name name;
    struct error error;
    return topic_name_parse(topic, &arena, &name, &error) == OK && name.partition >= 0 &&
           pattern_matches(pattern, name.base);
}

static bool text_matches(const char *wanted, const char *text)
{
    return !wanted || (text && text_equal(wanted, text));
}

static bool covers(const struct fault *fault, struct fault_target target)
{
    return fault->active && text_matches(fault->subscription, target.subscription) &&
           text_matches(fault->method, target.method) &&
           (!fault->path || (target.path && strstr(target.path, fault->path))) &&
           (!fault->topics || (target.topic && topic_matches(fault->topics, target.topic)));
}

struct fault *faults_find(const struct faults *faults, uint32_t kinds, struct fault_target target)
{
    list_each(struct fault, fault, &faults->all, link)
        if (fault->kind & kinds && covers(fault, target))
            return fault;
    return NULL;
}

/* Draws from 0 up to 1, by SplitMix64. Each fault has its own state, so a seed's run repeats. */
static double draw(struct fault *fault)
{
    uint64_t mixed = fault->random += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)((mixed ^ mixed >> 31) >> 11) * 0x1p-53;
}

bool fault_strikes(struct fault *fault, struct fault_target target)
{
    if (!covers(fault, target) || fault->occasions++ < fault->after || draw(fault) >= fault->chance)
        return false;
    if (fault->hits++ == 0)
        log_warn("Fault %" PRId64 " (%s) strikes for the first time, on %s", fault->id,
                 fault_name(fault), target.topic ?: "an admin call");
    if (fault->hits == fault->count)
        fault_end(fault);
    return true;
}

const struct fault *faults_strike(struct faults *faults, enum fault_kind kind,
                                  struct fault_target target)
{
    list_each(struct fault, fault, &faults->all, link)
        if (fault->kind == kind && fault_strikes(fault, target))
            return fault;
    return NULL;
}

enum err fault_error(const struct fault *fault, struct error *error)
{
    return error_set(error, fault->error, "Failed on request, by fault %" PRId64 " (%s)", fault->id,
                     fault_name(fault));
}

enum err faults_fail(struct faults *faults, enum fault_kind kind, struct fault_target target,
                     struct error *error)
{
    const struct fault *fault = faults_strike(faults, kind, target);
    return fault ? fault_error(fault, error) : OK;
}
