/* A record holds some members of a batch as a JSON array of the words of an ack_set. */
#pragma once

#include "base/json.h"
#include "storage/ack_set.h"

static inline json_t *json_of_members(const struct ack_set *members)
{
    json_t *words = json_array();
    for (size_t i = 0; i < members->word_count; i++)
        json_array_append_new(words, json_integer(members->words[i]));
    return words;
}

/* The caller frees the set. */
static inline struct ack_set *members_of_json(const json_t *words)
{
    struct ack_set *members = ack_set_new(64 * (int64_t)json_array_size(words));
    members->unacked = 0;
    for (size_t i = 0; i < members->word_count; i++) {
        members->words[i] = json_integer_value(json_array_get(words, i));
        members->unacked += __builtin_popcountll(members->words[i]);
    }
    return members;
}
