#include "broker/stats/stats.h"

/* clang-format off */
#define FIGURE(type, member, ...) {FIGURE_OF(owner, member), __VA_ARGS__},
#define PART(kind, member, name) FIGURE(struct kind, member, name, .part = kind##_figures)
#define STATS(kind, ...)                                       \
    const struct figure *kind##_figures(void)                  \
    {                                                          \
        typedef struct kind owner;                             \
        static const struct figure rows[] = {__VA_ARGS__ {0}}; \
        return rows;                                           \
    }
/* clang-format on */
#include "broker/stats/stats_table.inc"

#define VALUE(type, figure, stats) (*(type *)(void *)((char *)(stats) + (figure)->offset))

double figure_value(const struct figure *figure, const void *stats)
{
    if (figure->type == FIGURE_REAL)
        return VALUE(double, figure, stats);
    if (figure->type == FIGURE_FLAG)
        return VALUE(bool, figure, stats);
    INVARIANT(figure->type == FIGURE_INT);
    return (double)VALUE(int64_t, figure, stats);
}

/* Merging */

/* Returns true if `value` has replaced the sum. */
static bool merge_int(enum merge_rule rule, int64_t *sum, int64_t value, bool first)
{
    bool replaces = first || (rule == MERGE_LARGEST && value > *sum) ||
                    (rule == MERGE_EARLIEST && value != 0 && (*sum == 0 || value < *sum));
    if (replaces)
        *sum = value;
    else if (rule == MERGE_ADD)
        *sum += value;
    return replaces;
}

static void replace_text(const char **sum, const char *value)
{
    free((char *)*sum);
    *sum = text_copy(value);
}

static void unite(json_t **sum, json_t *value)
{
    if (!*sum)
        *sum = json_object();
    json_object_update_missing(*sum, value);
}

void stats_merge(const struct figure *table, void *sum, const void *part)
{
    int64_t *merged = sum;
    bool first = (*merged)++ == 0;
    bool replaced = false;
    for (const struct figure *figure = table; figure->type; figure++) {
        void *to = &VALUE(char, figure, sum);
        const void *from = &VALUE(char, figure, part);
        enum merge_rule rule = figure->merge;
        switch (rule == MERGE_NONE ? FIGURE_END : figure->type) {
        case FIGURE_INT:
            replaced = merge_int(rule, to, *(const int64_t *)from, first);
            break;
        case FIGURE_REAL:
            *(double *)to += *(const double *)from;
            break;
        case FIGURE_FLAG:
            if (first || *(const bool *)from == (rule != MERGE_ALL))
                *(bool *)to = *(const bool *)from;
            break;
        case FIGURE_TEXT:
            if (rule == MERGE_ALONG ? replaced : !*(const char **)to)
                replace_text(to, *(const char *const *)from);
            break;
        case FIGURE_MEAN_SIZE:
            ((struct amount *)to)->messages += ((const struct amount *)from)->messages;
            ((struct amount *)to)->bytes += ((const struct amount *)from)->bytes;
            break;
        case FIGURE_OBJECT:
            unite(to, *(json_t *const *)from);
            break;
        case FIGURE_PART:
            stats_merge(figure->part(), to, from);
            break;
        default:
            break;
        }
    }
}

void stats_free(const struct figure *table, void *sum)
{
    for (const struct figure *figure = table; figure->type; figure++)
        if (figure->type == FIGURE_TEXT)
            free(VALUE(char *, figure, sum));
        else if (figure->type == FIGURE_OBJECT)
            json_decref(VALUE(json_t *, figure, sum));
        else if (figure->type == FIGURE_PART)
            stats_free(figure->part(), &VALUE(char, figure, sum));
}

/* Rendering */

static json_t *value_to_json(const struct figure *figure, const void *value)
{
    const char *const *text = value;
    const struct position *position = value;
    const struct amount *amount = value;
    json_t *const *object = value;
    switch (figure->type) {
    case FIGURE_INT:
        return json_integer(*(const int64_t *)value);
    case FIGURE_REAL:
        return json_real(*(const double *)value);
    case FIGURE_FLAG:
        return json_boolean(*(const bool *)value);
    case FIGURE_TEXT:
        return json_of_text(*text ? *text : figure->otherwise);
    case FIGURE_SHORT_TEXT:
        return json_string(((const struct short_text *)value)->text);
    case FIGURE_POSITION:
        return json_string(text_of_position(*position).text);
    case FIGURE_MEAN_SIZE:
        return json_real((double)amount->bytes / (double)max(amount->messages, 1));
    case FIGURE_OBJECT:
        return *object ? json_incref(*object) : json_object();
    default:
        return stats_to_json(figure->part(), value);
    }
}

void stats_put(json_t *object, const struct figure *table, const void *stats)
{
    bool flag = false;
    for (const struct figure *figure = table; figure->type; figure++) {
        if (figure->type == FIGURE_FLAG)
            flag = VALUE(bool, figure, stats);
        if (!figure->name || (figure->if_above && !flag) ||
            (figure->unless_zero && figure_value(figure, stats) == 0))
            continue;
        json_t *value = value_to_json(figure, &VALUE(char, figure, stats));
        if (text_equal(figure->name, INLINE))
            json_object_update_new(object, value);
        else
            json_put(object, figure->name, value);
        if (figure->alias)
            json_object_set(object, figure->alias, value);
    }
}

json_t *stats_to_json(const struct figure *table, const void *stats)
{
    json_t *object = json_object();
    stats_put(object, table, stats);
    return object;
}

/* Lists by cluster */

struct replication_stats *replication_list_find(const struct replication_list *list,
                                                const char *cluster)
{
    vec_each(stats, &list->clusters)
        if (text_equal(stats->cluster, cluster))
            return stats;
    return NULL;
}

void replication_list_merge(struct replication_list *sums, struct replication_list parts)
{
    vec_each(part, &parts.clusters) {
        struct replication_stats *sum = replication_list_find(sums, part->cluster);
        if (!sum)
            vec_push(&sums->clusters, (struct replication_stats){0});
        stats_merge(replication_stats_figures(), sum ? sum : vec_last(&sums->clusters), part);
    }
    replication_list_free(&parts);
}

void replication_list_free(struct replication_list *list)
{
    vec_each(stats, &list->clusters)
        if (stats->merged > 0)
            stats_free(replication_stats_figures(), stats);
    vec_free(&list->clusters);
}
