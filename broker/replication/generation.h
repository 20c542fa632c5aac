/* A cluster that deduplicates keeps the highest source position that it has stored under each
 * replicator's producer name. It confirms and drops whatever is not beyond that. So one name is
 * good only for positions that rise, and they do not when a store is restored, wiped or reset, or
 * when a refused message comes again after later ones were stored.
 *
 * A replicator's entries are therefore divided into *generations*, each sent under a name of its
 * own, with a random token. One begins at every start, since a broker cannot tell that its store is
 * a copy. An entry stays in its generation, so a repeat of it is still known for one. */
#pragma once

#include "broker/dispatch/subscription.h"

struct generation {
    int64_t token;      /* 0 for entries that were stored before there were any */
    int64_t first, end; /* the last one ends at SEQ_NONE */
};

/* Begins a generation for the entries that are yet to be stored. All the entries of a new
 * subscription get new generations. */
void generation_begin(struct subscription *subscription, bool is_new);

/* Makes a new generation of the entries from `seq` to the end of the one that they are in. */
void generation_split(struct subscription *subscription, int64_t seq);

struct generation generation_at(const struct subscription *subscription, int64_t seq);
bool generation_find(const struct subscription *subscription, int64_t token,
                     struct generation *found);

/* Returns what follows the clusters in its producer's name. */
struct short_text generation_suffix(struct generation generation);
