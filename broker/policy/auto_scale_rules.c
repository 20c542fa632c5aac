#include "broker/policy/auto_scale_rules.h"

#define INVALID "Invalid auto split/merge configuration: "

static const char *const measure_names[TRAFFIC_MEASURES] = {"MsgRateIn", "BytesRateIn",
                                                            "MsgRateOut", "BytesRateOut"};

static enum err read_thresholds(const json_t *value, enum traffic_measure measure,
                                struct auto_scale *policy, struct error *error)
{
    struct short_text split = text_short("split%sThreshold", measure_names[measure]);
    struct short_text merge = text_short("merge%sThreshold", measure_names[measure]);
    double above = policy->split_above[measure] =
        json_number_value(json_object_get(value, split.text));
    double below = policy->merge_below[measure] =
        json_number_value(json_object_get(value, merge.text));
    if (above <= 0)
        return error_set(error, ERR_INVALID, INVALID "%s must be > 0", split.text);
    if (below < 0)
        return error_set(error, ERR_INVALID, INVALID "%s must be >= 0", merge.text);
    if (above <= below)
        return error_set(error, ERR_INVALID, INVALID "%s must be > %s (hysteresis)", split.text,
                         merge.text);
    return OK;
}

static enum err read_duration(const json_t *value, const char *name, int64_t *seconds,
                              struct error *error)
{
    *seconds = json_int_at(value, text_short("%sSeconds", name).text);
    return *seconds < 0 ? error_set(error, ERR_INVALID, INVALID "%s must not be negative", name)
                        : OK;
}

enum err auto_scale_read(const json_t *value, struct auto_scale *policy, struct error *error)
{
    *policy = (struct auto_scale){
        .enabled = json_is_true(json_object_get(value, "enabled")),
        .most_segments = json_int_at(value, "maxSegments"),
        .least_segments = json_int_at(value, "minSegments"),
        .deepest = json_int_at(value, "maxDagDepth"),
        .split_over_rebucket =
            json_number_value(json_object_get(value, "splitVsRebucketMinMsgRateInThreshold")),
    };
    const char *fault =
        policy->least_segments < 1                       ? "minSegments must be >= 1"
        : policy->most_segments < policy->least_segments ? "maxSegments must be >= minSegments"
        : policy->deepest < 0                            ? "maxDagDepth must be >= 0"
        : policy->split_over_rebucket < 0 ? "splitVsRebucketMinMsgRateInThreshold must be >= 0"
                                          : NULL;
    if (fault)
        return error_set(error, ERR_INVALID, INVALID "%s", fault);
    TRY(read_duration(value, "splitCooldown", &policy->split_cooldown_s, error));
    TRY(read_duration(value, "rebucketCooldown", &policy->rebucket_cooldown_s, error));
    TRY(read_duration(value, "mergeCooldown", &policy->merge_cooldown_s, error));
    TRY(read_duration(value, "mergeWindow", &policy->merge_window_s, error));
    for (enum traffic_measure measure = 0; measure < TRAFFIC_MEASURES; measure++)
        TRY(read_thresholds(value, measure, policy, error));
    return OK;
}

json_t *merge_auto_scale(json_t *broader, json_t *narrower)
{
    json_t *merged = json_copy(broader);
    json_object_update(merged, narrower);
    return merged;
}

enum err admit_auto_scale(const struct policy_context *context, UNUSED const json_t *value,
                          struct error *error)
{
    json_auto_t *in_force = policy_resolve(policy_named(AUTO_SCALE_POLICY), context->levels, NULL);
    return auto_scale_read(in_force, &(struct auto_scale){0}, error);
}
