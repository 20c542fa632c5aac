/* Running entry filters over an entry. */
#pragma once

#include "base/json.h"
#include "broker/filter/entry_filters.h"
#include "storage/ack_set.h"
#include "storage/entry.h"

struct filter_counts {
    int64_t accepted, rejected, rescheduled;
};

/* The subscription that filters judge for. */
struct filter_subject {
    const struct filter_chain *chain;
    const char *topic, *subscription;
    json_t *properties;
    struct filter_counts *counts;
    int64_t *expanded; /* grows by the bytes that are decompressed */
};

/* Takes the members that are rejected out of `members`. Returns false if the entry is to wait
 * instead. */
bool filters_run(struct filter_subject subject, const struct entry *entry, struct ack_set *members);

/* Whether any filter has a say in what the subscription gets. */
bool filters_apply(struct filter_subject subject);
