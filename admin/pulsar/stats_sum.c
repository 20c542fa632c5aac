#include "admin/pulsar/stats_sum.h"

enum rule {
    USUAL,    /* numbers add up, any true switch holds, and a text is the first partition's */
    LARGEST,  /* of times, ages, limits, ids and epochs */
    EARLIEST, /* of times, where 0 stands for none */
    ALL,      /* a switch that must hold for each */
    OF_TYPE,  /* that of any partition that has had a consumer */
    LEFT_OUT, /* it says nothing of the whole, or follows from other fields */
};

static const struct {
    const char *key;
    enum rule rule;
} rules[] = {
    {"backlogQuotaLimitSize", LARGEST},
    {"backlogQuotaLimitTime", LARGEST},
    {"oldestBacklogMessageAgeSeconds", LARGEST},
    {"lastPublishTimeStamp", LARGEST},
    {"lastOffloadLedgerId", LARGEST},
    {"lastOffloadSuccessTimeStamp", LARGEST},
    {"lastOffloadFailureTimeStamp", LARGEST},
    {"lastCompactionSucceedTimestamp", LARGEST},
    {"lastCompactionFailedTimestamp", LARGEST},
    {"lastCompactionDurationTimeInMills", LARGEST},
    {"topicEpoch", LARGEST},
    {"replicationDelayInSeconds", LARGEST},
    {"lastExpireTimestamp", LARGEST},
    {"lastMarkDeleteAdvancedTimestamp", LARGEST},
    {"lastAckedTimestamp", LARGEST},
    {"lastConsumedTimestamp", LARGEST},
    {"lastConsumedFlowTimestamp", LARGEST},
    {"topicCreationTimeStamp", EARLIEST},
    {"earliestMsgPublishTimeInBacklog", EARLIEST},
    {"earliestMsgPublishTimeInBacklogs", EARLIEST},
    {"connected", ALL},
    {"type", OF_TYPE},
    {"averageMsgSize", LEFT_OUT},
    {"deduplicationStatus", LEFT_OUT},
};

static enum rule rule_of(const char *key)
{
    for (size_t i = 0; i < LENGTH(rules); i++)
        if (text_equal(rules[i].key, key))
            return rules[i].rule;
    return USUAL;
}

static json_int_t combine(enum rule rule, json_int_t a, json_int_t b)
{
    return rule == LARGEST ? max(a, b) : rule == EARLIEST && a != 0 && b != 0 ? min(a, b) : a + b;
}

static void add_member(json_t *sum, const char *key, json_t *value)
{
    /* The keys of objects may be the names of clusters. */
    enum rule rule = json_is_object(value) ? USUAL : rule_of(key);
    json_t *total = json_object_get(sum, key);
    if (rule == LEFT_OUT)
        return;
    if (!total || (rule == OF_TYPE && text_equal(json_string_value(total), "None")))
        json_put(sum, key, json_deep_copy(value));
    else if (json_is_integer(value))
        json_integer_set(total,
                         combine(rule, json_integer_value(total), json_integer_value(value)));
    else if (json_is_real(value))
        json_real_set(total, json_real_value(total) + json_real_value(value));
    else if (rule == ALL ? json_is_false(value) : json_is_true(value))
        json_object_set(sum, key, value);
    else if (json_is_object(value) && text_equal(key, "subscriptionProperties"))
        json_object_update_missing(total, value);
    else if (json_is_object(value))
        stats_add(total, value);
}

void stats_add(json_t *sum, json_t *part)
{
    static const char age[] = "oldestBacklogMessageAgeSeconds";
    static const char name[] = "oldestBacklogMessageSubscriptionName";
    if (json_object_get(part, name) && json_int_at(part, age) > json_int_at(sum, age))
        json_object_del(sum, name);
    const char *key;
    json_t *value;
    json_object_foreach(part, key, value)
        add_member(sum, key, value);
}
