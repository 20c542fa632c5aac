/* Shared by the files of broker/offload. */
#pragma once

#include "broker/offload/offload.h"
#include "storage/object.h"

struct offload {
    struct registry *registry;
    struct env *env;
    struct store *store;
    struct registry_observer observer;
    struct map offloaders; /* by the id of their topic's managed ledger */

    int uploads;         /* running */
    struct list waiting; /* offloaders, for one of those to end */

    struct list orphans; /* uploads whose topic has been deleted */
    struct list doomed;  /* copies to remove, the next first */
    struct copy *removing;
    struct timer removal_rest;
};

/* A copy is one offloaded object, with its record. */
struct copy {
    struct offload *offload;
    int64_t id;
    struct object object;
    int64_t verified_ms; /* by store_now_ms(); 0 until then */

    /* Uploading or removing waits for the record to be durable, and is then a job. */
    struct store_waiter waiter;
    struct job job;
    bool busy, attempted;
    struct error failure;
    struct offloader *owner; /* NULL once it is doomed */
    struct list link;
};

/* policy.c */

struct offload_policy {
    struct bucket *bucket; /* NULL if there is none, and then `problem` says why */
    char *problem;
    int64_t bytes, age_ms, lag_ms; /* negative for never */
};

/* Warns if the settings name a bucket that cannot be used. A policy may still give what they
 * lack. */
void offload_policy_check_settings(const struct topic_host *host);

bool offload_policy_names_driver(const struct family *family);
struct offload_policy offload_policy_read(const struct family *family);
void offload_policy_free(struct offload_policy *policy);

/* offloader.c: one topic's part. */

struct offloader {
    struct offload *offload;
    struct topic *topic;
    struct offload_policy policy;
    struct remote_entries remote;
    struct offload_counts counts;

    VEC(struct copy *) copies; /* verified, in order and without gaps */
    struct copy *next;         /* being uploaded, or to be tried again */
    int64_t wanted_before;     /* the ledger that a request stops at, or 0 */
    int64_t rest_ms, rest_until_ms;
    struct timer timer;
    struct list waiting;
};

struct offloader *offloader_new(struct offload *offload, struct topic *topic);
void offloader_apply_policy(struct offloader *offloader);
void offloader_run(struct offloader *offloader);
void offloader_doom_all(struct offloader *offloader);
void offloader_free(void *memory);

/* copy.c */

struct copy *copy_new(struct offload *offload, struct bucket *bucket);
void copy_save(const struct copy *copy);
struct copy *copy_load(struct offload *offload, int64_t id, const char *key, const json_t *record);
void copy_free(struct copy *copy);

/* An object stays where it is, but takes the credentials of a bucket that is the same place. */
void copy_use(struct copy *copy, struct bucket *bucket);

/* Runs the copy's job once all that has changed so far is durable. */
void copy_start(struct copy *copy, void (*run)(struct job *), void (*done)(struct job *));

/* Has the copy removed, however long that takes. The copy must not be `busy`. */
void copy_doom(struct copy *copy);
