/* The patterns by which consumers choose topics, and the hash by which they compare lists. */
#pragma once

#include "base/error.h"

struct topic_pattern;

/* A scheme in front, as in persistent://public/default/a.*, is ignored. */
enum err topic_pattern_compile(const char *text, struct topic_pattern **pattern,
                               struct error *error);
void topic_pattern_free(struct topic_pattern *pattern);

/* Tells whether the pattern matches the whole of a full name, less its scheme. Clients write the
 * patterns, so the work for one name is bounded, and so is that for all names since
 * topic_pattern_renew(). Past either bound comes an error. */
enum err topic_pattern_match(struct topic_pattern *pattern, const char *name, bool *matches,
                             struct error *error);
void topic_pattern_renew(struct topic_pattern *pattern);

/* A list's hash is over its sorted names, as Java's client computes it. */
struct topic_list_hash {
    char text[9];
};
struct topic_list_hash topic_list_hash(char *const *names, size_t count);
