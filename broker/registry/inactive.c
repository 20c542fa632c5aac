/* Deleting the topics that their inactive-topic policy has given up on. */
#include "broker/registry/internal.h"

static bool has_other_topics(const struct family *family, const struct topic *topic)
{
    family_each(other, family)
        if (other != topic)
            return true;
    return false;
}

void registry_delete_inactive(struct topic *topic)
{
    struct error error;
    if (topic_host_of(topic)->settings->delete_inactive_partitioned &&
        !has_other_topics(topic_family(topic), topic))
        family_erase(topic_family(topic));
    else
        INVARIANT(family_delete_topic(topic_family(topic), topic, true, &error) == OK);
}
