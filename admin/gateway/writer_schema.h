/* The schema that a request to the REST producer writes with. */
#pragma once

#include "admin/router/request.h"
#include "broker/schema/definition.h"

/* Zeroed memory is an empty writer_schema. */
struct writer_schema {
    struct parsed_schema parsed;
    json_t *properties;
    int64_t version; /* if the request names one */
    bool implied;    /* the request says nothing of a schema */
};

/* Reads the body's schemaVersion, or its keySchema and valueSchema. This changes nothing. */
enum err writer_schema_read(struct request *request, struct writer_schema *schema);

/* Creates the topic and registers the schema, as far as each is needed and allowed. */
enum err writer_schema_admit(struct request *request, const struct writer_schema *schema,
                             int64_t *version);

void writer_schema_free(struct writer_schema *schema);
