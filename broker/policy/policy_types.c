/* The shapes of policy values, in Pulsar's JSON. */
#include "broker/policy/policies.h"

#include "base/text.h"

#define READ_INT(key, low, high, result) \
    TRY(json_read_int(json_object_get(json, key), key, low, high, result, error))
#define READ_BOOL(key, result) TRY(json_read_bool(json_object_get(json, key), key, result, error))

/* Absent fields read as 0, and for most policies that is drastic. So a body that has neither of the
 * fields that matter is a slip, and not a wish. */
static enum err check_body(const json_t *json, const char *name, const char *key,
                           const char *other_key, struct error *error)
{
    TRY(json_check_object(json, name, error));
    if (json_is_given(json_object_get(json, key)) ||
        (other_key && json_is_given(json_object_get(json, other_key))))
        return OK;
    return error_set(error, ERR_BAD_REQUEST, "%s needs the field %s%s%s", name, key,
                     other_key ? " or " : "", other_key ? other_key : "");
}

static enum err check_not_negative(const char *name, int64_t value, struct error *error)
{
    if (value < 0)
        return error_set(error, ERR_INVALID, "%s must be 0 or more, not %" PRId64, name, value);
    return OK;
}

static enum err count_parse(const json_t *json, const char *name, void *value, struct error *error)
{
    TRY(json_read_int(json, name, INT32_MIN, INT32_MAX, value, error));
    return check_not_negative(name, *(int64_t *)value, error);
}

static json_t *count_format(const void *value)
{
    return json_integer(*(const int64_t *)value);
}

const struct policy_type policy_count = {count_parse, count_format, .size = sizeof(int64_t)};

static enum err retention_parse(const json_t *json, const char *name, void *value,
                                struct error *error)
{
    struct retention *retention = value;
    *retention = (struct retention){.chosen = true};
    TRY(check_body(json, name, "retentionTimeInMinutes", "retentionSizeInMB", error));
    READ_INT("retentionTimeInMinutes", INT32_MIN, INT32_MAX, &retention->minutes);
    READ_INT("retentionSizeInMB", INT64_MIN, INT64_MAX / MIB, &retention->megabytes);
    if (retention->minutes < -1 || retention->megabytes < -1)
        return error_set(error, ERR_BAD_REQUEST,
                         "Invalid retention policy: retentionTimeInMinutes and retentionSizeInMB "
                         "must be -1 (no limit) or more");
    if ((retention->minutes == 0) != (retention->megabytes == 0))
        return error_set(error, ERR_BAD_REQUEST,
                         "Invalid retention policy: retentionTimeInMinutes and retentionSizeInMB "
                         "must both be 0 or neither. Use -1 for no limit");
    return OK;
}

static json_t *retention_format(const void *value)
{
    const struct retention *retention = value;
    return json_pack("{sI sI}", "retentionTimeInMinutes", (json_int_t)retention->minutes,
                     "retentionSizeInMB", (json_int_t)retention->megabytes);
}

const struct policy_type policy_retention = {retention_parse, retention_format,
                                             .size = sizeof(struct retention)};

static enum err quota_parse(const json_t *json, const char *name, void *value, struct error *error)
{
    struct backlog_quota *quota = value;
    *quota = (struct backlog_quota){.action = -1, .chosen = true};
    TRY(json_check_object(json, name, error));
    READ_INT("limit", INT64_MIN, INT64_MAX, &quota->bytes); /* the older name */
    READ_INT("limitSize", INT64_MIN, INT64_MAX, &quota->bytes);
    READ_INT("limitTime", INT32_MIN, INT32_MAX, &quota->seconds);
    TRY(json_read_choice(json_object_get(json, "policy"), "policy", quota_action_names,
                         &quota->action, error));
    if (quota->action < 0)
        return error_set(error, ERR_BAD_REQUEST, "A backlog quota needs a policy, such as %s",
                         quota_action_names[QUOTA_HOLD]);
    return OK;
}

static json_t *quota_format(const void *value)
{
    const struct backlog_quota *quota = value;
    return json_pack("{sI sI sI ss}", "limit", (json_int_t)quota->bytes, "limitSize",
                     (json_int_t)quota->bytes, "limitTime", (json_int_t)quota->seconds, "policy",
                     quota_action_names[quota->action]);
}

static enum err size_quota_parse(const json_t *json, const char *name, void *value,
                                 struct error *error)
{
    TRY(quota_parse(json, name, value, error));
    return check_body(json, "A destination_storage quota", "limitSize", "limit", error);
}

static enum err age_quota_parse(const json_t *json, const char *name, void *value,
                                struct error *error)
{
    TRY(quota_parse(json, name, value, error));
    return check_body(json, "A message_age quota", "limitTime", NULL, error);
}

const struct policy_type policy_size_quota = {size_quota_parse, quota_format,
                                              .size = sizeof(struct backlog_quota)};
const struct policy_type policy_age_quota = {age_quota_parse, quota_format,
                                             .size = sizeof(struct backlog_quota)};

static enum err rate_parse(const json_t *json, const char *name, void *value, struct error *error)
{
    struct dispatch_rate *rate = value;
    *rate = (struct dispatch_rate){.period_s = 1};
    TRY(check_body(json, name, "dispatchThrottlingRateInMsg", "dispatchThrottlingRateInByte",
                   error));
    READ_INT("dispatchThrottlingRateInMsg", INT32_MIN, INT32_MAX, &rate->messages);
    READ_INT("dispatchThrottlingRateInByte", INT64_MIN, INT64_MAX, &rate->bytes);
    READ_INT("ratePeriodInSecond", 0, INT32_MAX, &rate->period_s);
    READ_BOOL("relativeToPublishRate", &rate->relative);
    return OK;
}

static json_t *rate_format(const void *value)
{
    const struct dispatch_rate *rate = value;
    return json_pack("{sI sI sb sI}", "dispatchThrottlingRateInMsg", (json_int_t)rate->messages,
                     "dispatchThrottlingRateInByte", (json_int_t)rate->bytes,
                     "relativeToPublishRate", rate->relative, "ratePeriodInSecond",
                     (json_int_t)rate->period_s);
}

static bool rate_defers(const void *value)
{
    return !dispatch_rate_limits(value);
}

const struct policy_type policy_dispatch_rate = {rate_parse, rate_format, rate_defers,
                                                 sizeof(struct dispatch_rate)};

static enum err bad_auto_creation(const char *detail, struct error *error)
{
    return error_set(error, ERR_INVALID,
                     "Invalid configuration for autoTopicCreationOverride. the detail is %s",
                     detail);
}

static enum err auto_topic_parse(const json_t *json, const char *name, void *value,
                                 struct error *error)
{
    struct auto_topic_creation *creation = value;
    *creation = (struct auto_topic_creation){.type = -1};
    TRY(check_body(json, name, "allowAutoTopicCreation", NULL, error));
    READ_BOOL("allowAutoTopicCreation", &creation->allowed);
    READ_INT("defaultNumPartitions", INT32_MIN, MOST_PARTITIONS, &creation->partitions);
    bool counted = json_is_given(json_object_get(json, "defaultNumPartitions"));
    const char *type = json_text_at(json, "topicType");
    creation->type = type ? text_choice(type, topic_type_names) : -1;

    if (!creation->allowed)
        return OK;
    if (creation->type < 0)
        return bad_auto_creation("[topicType] must be partitioned or non-partitioned.", error);
    if (creation->type == TOPIC_PARTITIONED && !counted)
        return bad_auto_creation(
            "[defaultNumPartitions] cannot be null when the type is partitioned.", error);
    if (creation->type == TOPIC_PARTITIONED && creation->partitions < 1)
        return bad_auto_creation("[defaultNumPartitions] cannot be less than 1 for partition type.",
                                 error);
    if (creation->type == TOPIC_NON_PARTITIONED && counted)
        return bad_auto_creation(
            "[defaultNumPartitions] is not allowed to be set when the type is non-partition.",
            error);
    return OK;
}

static json_t *auto_topic_format(const void *value)
{
    const struct auto_topic_creation *creation = value;
    return json_pack(
        "{sb ss* so*}", "allowAutoTopicCreation", creation->allowed, "topicType",
        creation->type < 0 ? NULL : topic_type_names[creation->type], "defaultNumPartitions",
        creation->type == TOPIC_PARTITIONED ? json_integer(creation->partitions) : NULL);
}

const struct policy_type policy_auto_topic_creation = {auto_topic_parse, auto_topic_format,
                                                       .size = sizeof(struct auto_topic_creation)};

static enum err auto_subscription_parse(const json_t *json, const char *name, void *value,
                                        struct error *error)
{
    *(bool *)value = false;
    TRY(check_body(json, name, "allowAutoSubscriptionCreation", NULL, error));
    READ_BOOL("allowAutoSubscriptionCreation", value);
    return OK;
}

static json_t *auto_subscription_format(const void *value)
{
    return json_pack("{sb}", "allowAutoSubscriptionCreation", *(const bool *)value);
}

const struct policy_type policy_auto_subscription_creation = {
    auto_subscription_parse, auto_subscription_format, .size = sizeof(bool)};

static enum err switch_parse(const json_t *json, const char *name, void *value, struct error *error)
{
    return json_read_bool(json, name, value, error);
}

static json_t *switch_format(const void *value)
{
    return json_boolean(*(const bool *)value);
}

const struct policy_type policy_switch = {switch_parse, switch_format, .size = sizeof(bool)};

static enum err delay_parse(const json_t *json, const char *name, void *value, struct error *error)
{
    struct delayed_delivery *delivery = value;
    *delivery = (struct delayed_delivery){0};
    TRY(check_body(json, name, "active", NULL, error));
    READ_BOOL("active", &delivery->active);
    READ_INT("tickTime", 0, INT64_MAX, &delivery->tick_ms);
    READ_INT("maxDeliveryDelayInMillis", 0, INT64_MAX, &delivery->longest_ms);
    return OK;
}

static json_t *delay_format(const void *value)
{
    const struct delayed_delivery *delivery = value;
    return json_pack("{sI sb sI}", "tickTime", (json_int_t)delivery->tick_ms, "active",
                     delivery->active, "maxDeliveryDelayInMillis",
                     (json_int_t)delivery->longest_ms);
}

const struct policy_type policy_delayed_delivery = {delay_parse, delay_format,
                                                    .size = sizeof(struct delayed_delivery)};

static enum err size_parse(const json_t *json, const char *name, void *value, struct error *error)
{
    TRY(json_read_int(json, name, INT64_MIN, INT64_MAX, value, error));
    return check_not_negative(name, *(int64_t *)value, error);
}

const struct policy_type policy_size = {size_parse, count_format, .size = sizeof(int64_t)};

static enum err publish_rate_parse(const json_t *json, const char *name, void *value,
                                   struct error *error)
{
    struct publish_rate *rate = value;
    *rate = (struct publish_rate){-1, -1};
    TRY(check_body(json, name, "publishThrottlingRateInMsg", "publishThrottlingRateInByte", error));
    READ_INT("publishThrottlingRateInMsg", INT32_MIN, INT32_MAX, &rate->messages);
    READ_INT("publishThrottlingRateInByte", INT64_MIN, INT64_MAX, &rate->bytes);
    return OK;
}

static json_t *publish_rate_format(const void *value)
{
    const struct publish_rate *rate = value;
    return json_pack("{sI sI}", "publishThrottlingRateInMsg", (json_int_t)rate->messages,
                     "publishThrottlingRateInByte", (json_int_t)rate->bytes);
}

static bool publish_rate_defers(const void *value)
{
    const struct publish_rate *rate = value;
    return rate->messages <= 0 && rate->bytes <= 0;
}

const struct policy_type policy_publish_rate = {publish_rate_parse, publish_rate_format,
                                                publish_rate_defers, sizeof(struct publish_rate)};

static enum err subscribe_rate_parse(const json_t *json, const char *name, void *value,
                                     struct error *error)
{
    struct subscribe_rate *rate = value;
    *rate = (struct subscribe_rate){.count = -1, .period_s = 30};
    TRY(check_body(json, name, "subscribeThrottlingRatePerConsumer", NULL, error));
    READ_INT("subscribeThrottlingRatePerConsumer", INT32_MIN, INT32_MAX, &rate->count);
    READ_INT("ratePeriodInSecond", rate->count > 0 ? 1 : INT32_MIN, INT32_MAX, &rate->period_s);
    return OK;
}

static json_t *subscribe_rate_format(const void *value)
{
    const struct subscribe_rate *rate = value;
    return json_pack("{sI sI}", "subscribeThrottlingRatePerConsumer", (json_int_t)rate->count,
                     "ratePeriodInSecond", (json_int_t)rate->period_s);
}

static bool subscribe_rate_defers(const void *value)
{
    return ((const struct subscribe_rate *)value)->count <= 0;
}

const struct policy_type policy_subscribe_rate = {subscribe_rate_parse, subscribe_rate_format,
                                                  subscribe_rate_defers,
                                                  sizeof(struct subscribe_rate)};

static enum err inactive_parse(const json_t *json, const char *name, void *value,
                               struct error *error)
{
    struct inactive_topics *inactive = value;
    *inactive = (struct inactive_topics){0};
    TRY(check_body(json, name, "deleteWhileInactive", NULL, error));
    READ_BOOL("deleteWhileInactive", &inactive->enabled);
    if (inactive->enabled)
        TRY(check_body(json, name, "maxInactiveDurationSeconds", NULL, error));
    READ_INT("maxInactiveDurationSeconds", inactive->enabled ? 0 : INT32_MIN, INT32_MAX,
             &inactive->after_s);
    return json_read_choice(json_object_get(json, "inactiveTopicDeleteMode"),
                            "inactiveTopicDeleteMode", inactive_mode_names, &inactive->mode, error);
}

static json_t *inactive_format(const void *value)
{
    const struct inactive_topics *inactive = value;
    return json_pack("{ss sI sb}", "inactiveTopicDeleteMode", inactive_mode_names[inactive->mode],
                     "maxInactiveDurationSeconds", (json_int_t)inactive->after_s,
                     "deleteWhileInactive", inactive->enabled);
}

const struct policy_type policy_inactive_topics = {inactive_parse, inactive_format,
                                                   .size = sizeof(struct inactive_topics)};

static enum err types_parse(const json_t *json, const char *name, void *value, struct error *error)
{
    int64_t *types = value;
    *types = 0;
    TRY(json_check_strings(json, name, error));
    for (size_t i = 0; i < json_array_size(json); i++) {
        int type = 0;
        TRY(json_read_choice(json_array_get(json, i), name, subscription_type_names, &type, error));
        *types |= 1 << type;
    }
    return OK;
}

static json_t *types_format(const void *value)
{
    json_t *names = json_array();
    for (int type = 0; subscription_type_names[type]; type++)
        if (*(const int64_t *)value & 1 << type)
            json_array_append_new(names, json_string(subscription_type_names[type]));
    return names;
}

static bool types_defer(const void *value)
{
    return *(const int64_t *)value == 0;
}

const struct policy_type policy_subscription_types = {types_parse, types_format, types_defer,
                                                      sizeof(int64_t)};

static enum err strategy_parse(const json_t *json, const char *name, void *value,
                               struct error *error)
{
    return json_read_choice(json, name, schema_strategy_names, value, error);
}

static json_t *strategy_format(const void *value)
{
    return json_string(schema_strategy_names[*(const int *)value]);
}

static bool strategy_defers(const void *value)
{
    return *(const int *)value == SCHEMA_UNDEFINED;
}

const struct policy_type policy_schema_strategy = {strategy_parse, strategy_format, strategy_defers,
                                                   sizeof(int)};

/* The older names of the strategies, from SCHEMA_ALWAYS_INCOMPATIBLE on. */
static const char *const update_strategy_names[] = {
    "AutoUpdateDisabled", "AlwaysCompatible",  "Backward",       "Forward", "Full",
    "BackwardTransitive", "ForwardTransitive", "FullTransitive", NULL};

static enum err update_strategy_parse(const json_t *json, const char *name, void *value,
                                      struct error *error)
{
    TRY(json_read_choice(json, name, update_strategy_names, value, error));
    *(int *)value += SCHEMA_ALWAYS_INCOMPATIBLE;
    return OK;
}

static json_t *update_strategy_format(const void *value)
{
    return json_string(update_strategy_names[*(const int *)value - SCHEMA_ALWAYS_INCOMPATIBLE]);
}

const struct policy_type policy_update_strategy = {update_strategy_parse, update_strategy_format,
                                                   .size = sizeof(int)};

const char *const auth_mode_names[] = {"None", "Prefix", NULL};

static enum err auth_mode_parse(const json_t *json, const char *name, void *value,
                                struct error *error)
{
    return json_read_choice(json, name, auth_mode_names, value, error);
}

static json_t *auth_mode_format(const void *value)
{
    return json_string(auth_mode_names[*(const int *)value]);
}

const struct policy_type policy_auth_mode = {auth_mode_parse, auth_mode_format,
                                             .size = sizeof(int)};
