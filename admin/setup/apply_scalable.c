/* Finds or creates a scalable topic. Its layout changes by itself, so a document only says how many
 * segments it starts with. */
#include "admin/setup/internal.h"

#include "broker/scalable/scalable.h"

enum err apply_choose_scheme(struct applying *applying, const struct node *node,
                             struct topic_name *name)
{
    const struct node *body = node_body(node);
    const struct node *segments = node_get(body, "segments");
    const struct node *partitions = node_get(body, "partitions");
    struct error *error = applying->error;
    if (node_is_given(segments) && !name->persistent)
        return node_fail(segments, error, "A non-persistent topic has no segments");
    if (node_is_given(partitions) && (node_is_given(segments) || name->scalable))
        return node_fail(partitions, error, "A scalable topic has segments, and no partitions");

    /* A document that made an ordinary topic still suits it after a migration. */
    bool migrated =
        name->persistent && family_namesake(applying->registry, SCALABLE_SCHEME, name->base);
    if (!migrated && !node_is_given(segments))
        return OK;
    return topic_name_parse(
        arena_format(&applying->arena, SCALABLE_SCHEME "%s", topic_name_path(name->full)),
        &applying->arena, name, error);
}

enum err apply_obtain_scalable(struct applying *applying, const struct node *node,
                               const struct topic_name *name, struct family **family)
{
    struct error *error = applying->error;
    const struct node *given = node_get(node_body(node), "segments");
    int64_t segments = 1;
    TRY(node_read_int(given, 1, MOST_ACTIVE_SEGMENTS, &segments, error));
    if (!map_get(&applying->registry->families, name->full)) {
        TRY(apply_count_created(applying, node, segments));
        TRY_AT(given ?: node, error,
               scalable_create(applying->broker->scalables, name, segments, NULL, error));
        apply_note(applying, node, "Create topic %s, with %" PRId64 " segment%s", name->full,
                   segments, segments == 1 ? "" : "s");
    }
    return family_find(applying->registry, name, family, error);
}
