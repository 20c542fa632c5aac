/* Values as they are typed for Pulsar's tools. Each takes the whole text or fails. */
#pragma once

#include "base/core.h"

/* ISO 8601, as in 2030-01-31T09:30:00.250+01:00. Without a zone it is UTC. */
bool date_parse(const char *text, int64_t *wall_ms);

/* ledgerId:entryId, earliest or latest. */
bool message_id_parse(const char *text, int64_t *ledger, int64_t *entry);
