/* A sealed segment goes when retention has emptied it, unless it is needed to tell what follows an
 * older one. */
#include "broker/scalable/internal.h"

/* Clients get this long to see what has become of a segment. */
#define SEALED_AT_LEAST_MS MINUTES(1)

static bool is_spent(const struct segment *segment)
{
    const struct managed_ledger *ml = topic_ml(segment->topic);
    const struct compaction *compaction = topic_compaction(segment->topic);
    return !segment_is_active(segment) && managed_ledger_first(ml) == managed_ledger_end(ml) &&
           !compaction->kept.ml && !compaction->run;
}

/* Without it, a parent that it covers has its children. */
static bool covers_parents(const struct segment *segment)
{
    vec_each(other, &segment->scalable->layout.list)
        if (segment_is_parent(*other, segment) &&
            !(hash_range_has(segment->range, (*other)->range.first) &&
              hash_range_has(segment->range, (*other)->range.last)))
            return false;
    return true;
}

static int64_t wait_ms(const struct segment *segment)
{
    return segment->quiet_since_ms + SEALED_AT_LEAST_MS - scalable_now_ms(segment->scalable);
}

void prune_soon(struct segment *segment)
{
    if (is_spent(segment) && covers_parents(segment))
        timer_start_within(segment->scalable->all->env, &segment->scalable->pruning,
                           max(wait_ms(segment), 0));
}

void prune_now(struct timer *pruning)
{
    struct segments *layout = &container_of(pruning, struct scalable, pruning)->layout;
    for (size_t place = 0; place < layout->list.count;) {
        struct segment *segment = layout->list.items[place];
        if (wait_ms(segment) <= 0 && is_spent(segment) && covers_parents(segment)) {
            family_prune(topic_family(segment->topic), segment->topic);
            layout_link(layout);
        } else {
            prune_soon(segment);
            place++;
        }
    }
}
