/* Topics that have lost records to damage. Each is set aside with all its partitions: the start
 * loads none of their records, and nothing changes those until the topic is deleted. */
#pragma once

#include "broker/metadata/records.h"

struct fenced_record {
    enum record_kind kind;
    int64_t id;
};

struct fence {
    char *name;         /* of the family */
    int64_t partitions; /* as far as the records that are left tell */
    bool has_schema;    /* the loss is in the schema, which the topics of both domains share */
    VEC(struct fenced_record) records;
    VEC(int64_t) owners;
};

/* Zeroed memory may be closed. */
struct fences {
    struct store *store;
    struct map by_name;
    struct fence strays;     /* what no record gives to a topic, and may be any fenced one's */
    struct map transactions; /* that have a record behind any fence, by id */
};

/* Must come before any records of topics or schemas are loaded. */
enum err fences_open(struct fences *fences, struct store *store, struct error *error);
void fences_close(struct fences *fences);

/* Deletes all that is behind the fence, and frees it. The strays go with the last. */
void fence_erase(struct fences *fences, struct fence *fence);

/* The answer to whoever asks for the topic. */
enum err fence_refuse(const struct fence *fence, struct error *error);
