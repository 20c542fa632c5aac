/* The policy by which scalable topics split and merge. Each level sets only some of its fields. */
#pragma once

#include "broker/policy/policy_rules.h"

#define AUTO_SCALE_POLICY "scalableTopicAutoScalePolicy"

/* A segment's traffic has these measures, each by the second. */
enum traffic_measure {
    MESSAGES_IN,
    BYTES_IN,
    MESSAGES_OUT,
    BYTES_OUT,
    TRAFFIC_MEASURES,
};

struct auto_scale {
    bool enabled;
    int64_t most_segments, least_segments, deepest;
    int64_t split_cooldown_s, rebucket_cooldown_s, merge_cooldown_s, merge_window_s;
    double split_over_rebucket; /* in messages taken */
    double split_above[TRAFFIC_MEASURES], merge_below[TRAFFIC_MEASURES];
};

/* Reads a value that is in force. Levels that were each sound when they were set can disagree. */
enum err auto_scale_read(const json_t *value, struct auto_scale *policy, struct error *error);

json_t *merge_auto_scale(json_t *broader, json_t *narrower);
admit_fn admit_auto_scale;
