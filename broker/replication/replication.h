/* Geo-replication, by Pulsar's protocol. For each other cluster that a topic's policy names, a
 * replicator consumes the topic and produces to its namesake there. Its subscription is the
 * backlog: an entry is acknowledged when the other cluster has confirmed it. */
#pragma once

#include "broker/schema/schemas.h"

struct replication;

/* Starts the replicators that the policies call for, and keeps them so. */
struct replication *replication_open(struct registry *registry, struct schemas *schemas);

/* Every stream must be closed and every job complete. `replication` may be NULL. */
void replication_close(struct replication *replication);
