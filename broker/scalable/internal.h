/* Shared by the files of broker/scalable. */
#pragma once

#include "broker/metadata/records.h"
#include "broker/scalable/group.h"

struct scalables {
    struct registry *registry;
    struct env *env;
    struct store *store;
    const struct scalable_settings *settings;
    struct registry_observer observer;
    struct map by_path;  /* see topic_name_path() */
    struct map segments; /* by the ids of their managed ledgers */
    struct list watchers;
};

static inline int64_t scalable_now_ms(const struct scalable *scalable)
{
    return store_now_ms(scalable->all->store);
}

/* segment.c */

/* The segment of a scalable topic that this topic is, or NULL. */
struct segment *segment_of(const struct scalables *scalables, const struct topic *topic);

/* Adds a topic to the end of the layout, as a segment with one bucket and no history. */
struct segment *segment_add(struct scalable *scalable, struct topic *topic,
                            struct hash_range range);
void segment_save(struct segment *segment);
bool segment_load(void *scalables, int64_t id, const char *origin, json_t *record);

/* Neither takes the segment out of its layout. Erasing deletes its record too. */
void segment_free(struct segment *segment);
void segment_erase(struct segment *segment);
void clear_layout(struct scalable *scalable, void (*release)(struct segment *));

/* Gives an ordinary topic a layout, for V5 clients. */
void invent_layout(struct scalable *scalable, const struct family *family);

/* scalable.c */

/* Makes the layout from a scalable family's topics, and those of the topic that it succeeds. */
struct scalable *scalable_adopt(struct scalables *scalables, struct family *family);

/* Brings subscriptions, groups and watchers up to date with the layout. */
void scalable_announce(struct scalable *scalable);
void scalables_announce(struct scalables *scalables, const struct family *family);

/* changes.c. The first three are the public ones, but say whether the policy has asked for them. If
 * so, scalable_finish_change() must follow the last. */
enum err segment_split(struct segment *segment, bool automatic, struct error *error);
enum err segments_merge(struct segment *a, struct segment *b, bool automatic, struct error *error);
enum err segment_rebucket(struct segment *segment, int64_t buckets, bool automatic,
                          struct error *error);
void scalable_finish_change(struct scalable *scalable);

/* Completes a layout that has just been loaded. Only one from a salvage lacks anything. */
void scalable_mend(struct scalable *scalable);

/* pruning.c */
void prune_soon(struct segment *segment);
void prune_now(struct timer *pruning);

/* order.c */

/* The durable subscriptions that new segments in this range need: their properties, by name. */
json_t *subscriptions_to_inherit(const struct scalable *scalable, struct hash_range range);
void subscription_spread(struct segment *segment, struct subscription *subscription,
                         bool from_start);

/* Notes which subscriptions have finished a sealed segment, and lets them go on. */
void segment_review_order(struct segment *segment);
void scalable_review_order(struct scalable *scalable);
bool scalable_has_subscription(const struct scalable *scalable, const char *name);

/* The segments that a stream subscription may read now. The caller frees the list. */
struct segments segments_in_turn(const struct scalable *scalable, const char *subscription);

/* group.c */
enum err groups_load(struct scalables *scalables, struct error *error);
void group_free(void *memory);

/* Forgets what is stored of the group, and the members that are away. That may free it. */
void group_erase(struct group *group);

/* assignment.c */
void group_assign(struct group *group);

/* lost_acks.c */

/* Notes the backlogs of a member that has come back. */
void member_doubt_acks(struct member *member);

/* Whether the member must do without a segment for now. Each assignment asks this. */
bool member_withdraws(struct member *member, const struct segment *segment);

/* auto_scale.c */
void auto_scale_apply_policy(struct scalable *scalable);
void auto_scale_note_traffic(struct segment *segment);
void auto_scale_now(struct timer *scaling);
