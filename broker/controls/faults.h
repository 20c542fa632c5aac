/* Faults on request, for testing applications. This decides when one strikes, and what it then does
 * is with the code that it strikes in. They are not stored, and their times are real ones. */
#pragma once

#include "base/json.h"
#include "base/timer.h"

#define MOST_FAULTS 256

/* Bits, so that one test tells whether any of several is in force. */
enum fault_kind {
    FAULT_FAIL_SEND = 1 << 0,
    FAULT_LOSE_RECEIPT = 1 << 1,
    FAULT_DELAY_SEND = 1 << 2,
    FAULT_DROP_CONNECTIONS = 1 << 3,
    FAULT_DELIVER_TWICE = 1 << 4,
    FAULT_PAUSE_DISPATCH = 1 << 5,
    FAULT_FAIL_LOOKUP = 1 << 6,
    FAULT_FAIL_ADMIN = 1 << 7,
};

struct fault {
    struct faults *faults;
    struct list link;
    int64_t id;
    enum fault_kind kind;
    json_t *given; /* the request for it, which owns the texts below */

    /* Where it strikes. NULL is anywhere. */
    struct topic_pattern *topics;
    const char *subscription, *method, *path;

    /* When. */
    int64_t after, count; /* occasions to let pass, and hits to end with */
    double chance;
    uint64_t random;
    int64_t lasts_ms; /* or NEVER */
    bool lasting;     /* some of these were given */

    /* How. */
    enum err error;
    int64_t status; /* over HTTP; 0 for that of `error` */
    int64_t delay_ms;
    bool disconnect;

    bool active;
    int64_t occasions, hits;
    struct timer expiry;
};

struct faults {
    struct env *env;
    uint32_t armed;  /* the kinds of those that are active */
    struct list all; /* the oldest first, with those that have ended */
    int64_t last_id;
    /* When one that holds dispatch or sends has ended, and again when it is removed. */
    void (*on_hold_over)(struct faults *faults);
};

/* Something that a fault could strike. What does not apply is NULL. */
struct fault_target {
    const char *topic, *subscription;
    const char *method, *path;
};

void faults_init(struct faults *faults, struct env *env, void (*on_hold_over)(struct faults *));
void faults_clear(struct faults *faults);

enum err faults_add(struct faults *faults, const json_t *request, struct fault **added,
                    struct error *error);

/* NULL if there is none. */
struct fault *faults_get(const struct faults *faults, int64_t id);

/* It strikes no more, and stays listed. */
void fault_end(struct fault *fault);

/* This also lets go of the sends that it has delayed. */
void fault_remove(struct fault *fault);

const char *fault_name(const struct fault *fault);
json_t *fault_to_json(const struct fault *fault);

/* All that a broker without faults pays. */
static inline bool faults_armed(const struct faults *faults, uint32_t kinds)
{
    return __builtin_expect((faults->armed & kinds) != 0, 0);
}

/* The oldest active fault of those kinds that could strike there, or NULL. Counts nothing. */
struct fault *faults_find(const struct faults *faults, uint32_t kinds, struct fault_target target);

/* Counts the occasion, and tells whether the fault strikes on it. */
bool fault_strikes(struct fault *fault, struct fault_target target);

/* The oldest of that kind that does, or NULL. */
const struct fault *faults_strike(struct faults *faults, enum fault_kind kind,
                                  struct fault_target target);

/* What an operation that it has struck fails with. */
enum err fault_error(const struct fault *fault, struct error *error);

/* Those two together. */
enum err faults_fail(struct faults *faults, enum fault_kind kind, struct fault_target target,
                     struct error *error);

/* Closes a client's stream, which may be NULL, if a fault wants that. Returns whether it did. */
bool faults_drop(struct faults *faults, const char *topic, struct stream *stream);
