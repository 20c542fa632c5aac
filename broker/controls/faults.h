/* Faults on request, for testing applications. This decides when one strikes, and fault_effects.c
 * what it then does. Faults are not stored, and their times are real ones. */
#pragma once

#include "broker/topic/topic.h"

#define MOST_FAULTS 256

/* These are bits, so that one search can look for several kinds. */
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

    /* When it strikes. */
    int64_t after, count; /* occasions to let pass, and hits to end with */
    double chance;
    uint64_t random;
    int64_t lasts_ms; /* or NEVER */
    bool lasting;     /* some of these were given */

    /* What it does. */
    enum err error;
    int64_t status; /* over HTTP; 0 for that of `error` */
    int64_t delay_ms;
    bool disconnect;

    bool active;
    int64_t occasions, hits;
    struct timer expiry;
};

struct faults {
    struct topic_host *host;
    struct fault_hooks hooks;
    struct list all; /* the oldest first, with those that have ended */
    int64_t last_id;
};

void faults_clear(struct faults *faults);

enum err faults_add(struct faults *faults, const json_t *request, struct fault **added,
                    struct error *error);

/* NULL if no fault has this id. */
struct fault *faults_get(const struct faults *faults, int64_t id);

/* Removing a fault also lets go of the sends that it has delayed. */
void fault_remove(struct fault *fault);

const char *fault_name(const struct fault *fault);
json_t *fault_to_json(const struct fault *fault);

/* The oldest active fault of those kinds that could strike there, or NULL. Counts nothing. */
struct fault *faults_find(const struct faults *faults, uint32_t kinds, struct fault_target target);

/* Counts the target as met, and tells whether the fault strikes it. */
bool fault_strikes(struct fault *fault, struct fault_target target);

/* The oldest fault of that kind that strikes, or NULL. */
const struct fault *faults_strike(struct faults *faults, enum fault_kind kind,
                                  struct fault_target target);

/* The error of an operation that the fault has struck. */
enum err fault_error(const struct fault *fault, struct error *error);

/* The error of the oldest fault of that kind that strikes, or OK. */
enum err faults_fail(struct faults *faults, enum fault_kind kind, struct fault_target target,
                     struct error *error);
