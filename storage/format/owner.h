/* Whose a record is, so that its loss concerns only them. That follows from the record's key and
 * value alone, by rules that are a part of the format. */
#pragma once

#include "base/buffer.h"
#include "storage/format/layout.h"

/* Beside the managed ledgers' own records, TABLE_MANAGED_LEDGERS has these two, by owner. */
#define MAJOR_TALLY 2 /* the sum of the owner's shares of the digests (8) | its name */
#define MAJOR_LOSS                                                                \
    3 /* flags (1) | its name's size (2) | its name | remains of damaged metadata \
       */

#define LOSS_HEAD 3

/* Metadata that a topic's id owns may be among what is lost, and no start has acted on that yet. */
#define LOSS_IS_UNSETTLED 1

/* Of the remains: kind (8) | id (8) | size (2) | so many bytes, which end with the checksum. */
#define REMAINS_HEAD 18
#define LONGEST_REMAINS 256

#define OWNER_BROKER 0

/* The id is that of a managed ledger, a cursor or a schema version, or else the hash of a name. */
struct owner {
    int64_t id;
    struct slice name; /* of a topic or a schema, as JSON has it between the quotes, or empty */
};

/* `value` is without its checksum, and the name points into it. */
struct owner owner_of(struct key key, struct slice value);

/* What follows the name in the record of a loss. */
struct slice loss_remains(struct slice value);
