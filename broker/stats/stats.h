/* Stats are plain structs of figures, and stats_table.inc defines them. Their owners fill them: see
 * stats.h in broker/dispatch and broker/topic. Everyone else only merges and renders them, by their
 * tables.
 *
 * Stats that an owner has filled borrow its texts and JSON, so they last until it changes. A sum
 * has copies of its own. */
#pragma once

#include "base/json.h"
#include "base/meter.h"
#include "base/text.h"
#include "storage/managed_ledger.h"

enum figure_type {
    FIGURE_END, /* of a table */
    FIGURE_INT,
    FIGURE_REAL,
    FIGURE_FLAG,
    FIGURE_TEXT, /* left out if it is NULL */
    FIGURE_SHORT_TEXT,
    FIGURE_POSITION,
    FIGURE_MEAN_SIZE, /* an amount, shown as its bytes per message */
    FIGURE_OBJECT,    /* NULL is an empty one */
    FIGURE_PART,      /* stats of another kind */
};

enum merge_rule {
    MERGE_ADD, /* numbers add up, any flag holds, objects unite, and the first text stays */
    MERGE_LARGEST,
    MERGE_EARLIEST, /* for times, where 0 stands for none */
    MERGE_ALL,      /* for a flag that must hold in every part */
    MERGE_ALONG,    /* for a text that comes from the same part as the number in the row above */
    MERGE_NONE,     /* for a figure that says nothing of the whole */
};

/* A figure with this name has its members put among the other figures. */
#define INLINE ""

struct figure {
    size_t offset;
    enum figure_type type;
    const char *name; /* NULL keeps it out of JSON */
    enum merge_rule merge;
    const char *alias;     /* a second name, for which Pulsar gives the same value */
    const char *otherwise; /* stands in for a text that is NULL */
    bool if_above;         /* it is shown only if the nearest flag above it is set */
    bool unless_zero;
    const struct figure *(*part)(void);
};

/* Starts a row. A table outside stats_table.inc shows some figures under other names. */
/* clang-format off */
#define FIGURE_OF(stats, member)                                    \
    .offset = offsetof(stats, member),                              \
    .type = _Generic(((stats *)0)->member,                          \
        int64_t: FIGURE_INT, double: FIGURE_REAL, bool: FIGURE_FLAG, \
        const char *: FIGURE_TEXT, struct short_text: FIGURE_SHORT_TEXT, \
        struct position: FIGURE_POSITION, struct amount: FIGURE_MEAN_SIZE, \
        json_t *: FIGURE_OBJECT, default: FIGURE_PART)

#define FIGURE(type, member, ...) type member;
#define PART(kind, member, ...) struct kind member;
#define STATS(kind, ...)                                          \
    struct kind {                                                 \
        int64_t merged; /* how many parts it is the sum of */     \
        __VA_ARGS__                                               \
    };                                                            \
    const struct figure *kind##_figures(void);
/* clang-format on */
#include "broker/stats/stats_table.inc"
#undef STATS
#undef PART
#undef FIGURE

/* Takes `part` into `sum`, which starts zeroed. A sum with texts or objects needs stats_free(). */
void stats_merge(const struct figure *table, void *sum, const void *part);
void stats_free(const struct figure *table, void *sum);

/* These set the figures in a new JSON object, or in `object`. */
json_t *stats_to_json(const struct figure *table, const void *stats);
void stats_put(json_t *object, const struct figure *table, const void *stats);

/* Returns the value of a figure that is a number or a flag. */
double figure_value(const struct figure *figure, const void *stats);

/* The list has the replication stats of each other cluster. Zeroed memory is an empty list. */
struct replication_list {
    VEC(struct replication_stats) clusters;
};

struct replication_stats *replication_list_find(const struct replication_list *list,
                                                const char *cluster);

/* Adds each of `parts` to the sum for its cluster, and frees `parts`. */
void replication_list_merge(struct replication_list *sums, struct replication_list parts);

/* Frees a list, whether it has sums or borrowed stats, and leaves it empty. */
void replication_list_free(struct replication_list *list);
