/* Schemas on the wire: the registry's commands, and the checks on producers and consumers. */
#pragma once

#include "broker/wire/connection.h"

command_fn handle_get_schema, handle_new_schema;

/* Both run before the client is attached to `topic`. `schema` is NULL if it sent none. The first
 * yields the version that the producer's answer names, or -1 for none. */
enum err schema_admit_producer(struct connection *connection, struct topic *topic,
                               const Schema *schema, int64_t *version, struct error *error);
enum err schema_admit_consumer(struct connection *connection, struct topic *topic,
                               const Schema *schema, struct error *error);
