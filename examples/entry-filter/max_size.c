/* An example entry filter. It rejects the messages that are larger than a subscription's property
 * `maxSize`, and holds everything back while the subscription has the property `paused`.
 *
 *     cc -shared -fPIC -I broker/filter -o filters/max-size.so examples/entry-filter/max_size.c
 */
#include "geminga_entry_filter.h"

#include <stdlib.h>
#include <string.h>

static const char *property(const struct geminga_subscription *subscription, const char *key)
{
    for (size_t i = 0; i < subscription->properties.count; i++)
        if (strcmp(subscription->properties.items[i].key, key) == 0)
            return subscription->properties.items[i].value;
    return NULL;
}

static enum geminga_verdict filter(const struct geminga_subscription *subscription,
                                   const struct geminga_message *message)
{
    if (property(subscription, "paused"))
        return GEMINGA_RESCHEDULE;
    const char *limit = property(subscription, "maxSize");
    return limit && message->payload.size > strtoull(limit, NULL, 10) ? GEMINGA_REJECT
                                                                      : GEMINGA_ACCEPT;
}

const struct geminga_entry_filter geminga_entry_filter = {
    .version = GEMINGA_ENTRY_FILTER_VERSION,
    .name = "max-size",
    .filter = filter,
};
