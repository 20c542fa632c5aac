#include "broker/wire/schema.h"

enum err handle_get_schema(UNUSED struct connection *connection, UNUSED const struct frame *frame,
                           struct error *error)
{
    return error_set(error, ERR_NOT_FOUND, "The topic has no schema: this broker keeps none");
}

/* With no registry, every schema gets the empty version that stands for none, as at PRODUCER.
 * Java's dead-letter producers ask this even for plain bytes. */
enum err handle_new_schema(struct connection *connection, const struct frame *frame,
                           UNUSED struct error *error)
{
    CommandGetOrCreateSchemaResponse reply = COMMAND_GET_OR_CREATE_SCHEMA_RESPONSE__INIT;
    reply.request_id = ((const CommandGetOrCreateSchema *)frame->command)->request_id;
    reply.has_schema_version = true;
    connection_reply(connection, COMMAND_TYPE__GET_OR_CREATE_SCHEMA_RESPONSE, &reply);
    return OK;
}

enum err schema_admit_producer(UNUSED struct connection *connection, UNUSED struct topic *topic,
                               UNUSED const Schema *schema, int64_t *version,
                               UNUSED struct error *error)
{
    *version = -1;
    return OK;
}

enum err schema_admit_consumer(UNUSED struct connection *connection, UNUSED struct topic *topic,
                               UNUSED const Schema *schema, UNUSED struct error *error)
{
    return OK;
}
