/* The protocol's lists of properties, to and from JSON objects of strings. */
#pragma once

#include "base/json.h"
#include "proto/frame.h"

json_t *json_of_pairs(KeyValue **pairs, size_t count);

/* The pairs borrow their texts from `object`, which may be NULL. */
KeyValue **pairs_of_json(json_t *object, struct arena *arena, size_t *count);
