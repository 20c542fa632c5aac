/* `--verify` for consumers and readers: each producer's messages must come once, without a gap,
 * unchanged, and in the order that the subscription's type promises. */
#pragma once

#include "base/map.h"
#include "cli/perf/proof.h"
#include "cli/perf/report.h"
#include "proto/message.h"

/* An audit covers one subscription on one topic or partition. Set the first four fields, and leave
 * the rest zeroed. */
struct audit {
    const char *topic;
    CommandSubscribe__SubType type;
    struct letters *letters;
    struct verified *verified; /* the totals that it adds to */

    struct map trails; /* by the producer's name */

    /* These describe the entry that is being checked. */
    struct trail *trail;
    int64_t sequence_id;    /* of its next message */
    int64_t *next_with_key; /* the lowest number that its key may still bring, or NULL */
};

/* Begins an entry. Each of its messages then goes to audit_message(), in turn. */
void audit_entry(struct audit *audit, const MessageMetadata *metadata);

/* A payload without a proof is numbered by its sequence id, and its bytes are left to the entry's
 * checksum. */
enum err audit_message(struct audit *audit, struct slice payload, struct error *error);

/* Looks for the gaps that show only at the end, where there is no order. */
enum err audit_finish(const struct audit *audit, struct error *error);
void audit_free(struct audit *audit);
