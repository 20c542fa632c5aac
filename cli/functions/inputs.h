/* The topics that a function or a sink reads, which its config can name in several ways. */
#pragma once

#include "base/json.h"
#include "proto/topic_name.h"

bool inputs_are_named_by(const char *key);

/* Returns an object that says of each input whether it is a pattern. The caller releases it. */
json_t *inputs_of(json_t *config);

bool inputs_have_pattern(json_t *config);

/* Each name may be short, and `topic` may be a partition. */
bool input_covers(const char *input, bool is_pattern, const char *topic);
bool inputs_cover(json_t *config, const char *topic);
