#include "admin/gateway/topic_set.h"

enum err topic_set_add(struct topic_set *set, const char *name, struct error *error)
{
    struct topic_name parsed;
    TRY(topic_name_parse(name, &set->arena, &parsed, error));
    vec_push(&set->names, parsed);
    return OK;
}

void topic_set_free(struct topic_set *set)
{
    vec_free(&set->names);
    arena_free(&set->arena);
}

enum err topic_set_authorize(const struct topic_set *set, const struct access *access,
                             const struct identity *identity, const char *subscription,
                             struct error *error)
{
    vec_each(name, &set->names)
        TRY(authorize(access, identity, FOR_CONSUMER,
                      (struct resource){.namespace = name->namespace,
                                        .topic = set->is_pattern ? NULL : name,
                                        .subscription = subscription},
                      error));
    return OK;
}

enum err topic_set_match(const struct topic_set *set, struct broker *broker, const char *known,
                         struct topic_list_hash *hash, struct names *names, struct error *error)
{
    const struct topic_name *pattern = &set->names.items[0];
    struct selection selection = {pattern->persistent
                                      ? COMMAND_GET_TOPICS_OF_NAMESPACE__MODE__PERSISTENT
                                      : COMMAND_GET_TOPICS_OF_NAMESPACE__MODE__NON_PERSISTENT,
                                  pattern->full};
    struct listing *listing = listing_of(broker->listings, pattern->namespace);
    enum err err = listing_select(listing, selection, known, hash, names, error);
    listing_done(broker->listings, listing);
    return err ? error->code = ERR_BAD_REQUEST : OK;
}
