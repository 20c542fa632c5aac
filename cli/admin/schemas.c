/* The verbs of schemas. */
#include "cli/admin/call.h"

#define SCHEMAS "schemas/{local}"

/* Returns a stored schema in the shape of Java's SchemaInfo, with its definition unquoted. */
static json_t *info_of(struct call *call, const json_t *stored)
{
    const char *data = json_text_at(stored, "data") ?: "";
    json_t *definition = json_loads(data, 0, NULL);
    return call_keep(call, json_pack("{ss so sO* sO* sO*}", "name",
                                     strrchr(call_text(call, "topic"), '/') + 1, "schema",
                                     definition ? definition : json_string(data), "type",
                                     json_object_get(stored, "type"), "timestamp",
                                     json_object_get(stored, "timestamp"), "properties",
                                     json_object_get(stored, "properties")));
}

static void print_indented(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2));
    putchar('\n');
}

static enum err get(struct call *call)
{
    if (call_has(call, "all") && call_has(call, "number"))
        return error_set(call->error, ERR_BAD_REQUEST, "Give --version or --all-version, not both");
    TRY(call_send(call, call_has(call, "all") ? "GET " SCHEMAS "/schemas" : call->verb->request));
    const json_t *all = json_object_get(call->reply, "getSchemaResponses");
    for (size_t i = 0; i < json_array_size(all); i++)
        print_indented(info_of(call, json_array_get(all, i)));
    if (call_has(call, "number"))
        print_indented(info_of(call, call->reply));
    else if (!call_has(call, "all"))
        print_indented(call_keep(call, json_pack("{sO* sO}", "version",
                                                 json_object_get(call->reply, "version"),
                                                 "schemaInfo", info_of(call, call->reply))));
    return OK;
}

/* clang-format off */
#define SCHEMA_FILE \
    FLAGS(NEED("--filename -f", FILE, ".", "schema.json", "A JSON file with type, schema and properties, or - for standard input"))

const struct verb schema_verbs[] = {
    VERB("get", "TOPIC", "GET " SCHEMAS "/schema[/{number}]", "Show a topic's latest schema", .run = get,
         FLAGS(MAY("--version -v", INT, "number", "This version instead"),
               MAY("--all-version -a", ON, "all", "Every version instead"))),
    VERB("upload", "TOPIC", "POST " SCHEMAS "/schema", "Add a version", SCHEMA_FILE),
    VERB("compatibility", "TOPIC", "POST " SCHEMAS "/compatibility", "Fail unless a schema could be added", SCHEMA_FILE),
    VERB("metadata", "TOPIC", "GET " SCHEMAS "/metadata", "Show where its versions are stored"),
    VERB("delete", "TOPIC", "DELETE " SCHEMAS "/schema", "Delete every version", FLAGS(FORCE("Leave no trace of them"))),
    {0},
};
/* clang-format on */
