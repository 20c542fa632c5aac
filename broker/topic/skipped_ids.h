/* The sequence ids that a producer's batches have skipped. A client that batches by key deals its
 * ids out among several batches, so one of those may have only ids below the highest that is
 * stored, and yet be no repeat. */
#pragma once

#include "base/json.h"
#include "base/seqset.h"
#include "broker/topic/producer.h"

/* Whether the send has one of the skipped ids. */
bool skipped_ids_meet(const struct seqset *skipped, const struct send *send);

/* Notes that the send is being stored. `highest` is the highest id before it, or -1. */
void skipped_ids_note(struct seqset *skipped, int64_t highest, const struct send *send);

/* These keep the skipped ids in the sequence's record. */
void skipped_ids_save(const struct seqset *skipped, json_t *record);
void skipped_ids_load(struct seqset *skipped, const json_t *record);
