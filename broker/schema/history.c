/* Finding a version, and holding a schema to a strategy. Versions are parsed only for as long as a
 * question takes, and a client that comes back with the same bytes has nothing parsed at all. */
#include "broker/schema/schemas.h"

#include "base/bytes.h"

static const struct rule {
    bool backward;   /* the new schema must read what the old wrote */
    bool forward;    /* the old must read what the new writes */
    bool transitive; /* for every version, and not just the latest */
} rules[] = {
    [SCHEMA_BACKWARD] = {.backward = true},
    [SCHEMA_FORWARD] = {.forward = true},
    [SCHEMA_FULL] = {.backward = true, .forward = true},
    [SCHEMA_BACKWARD_TRANSITIVE] = {.backward = true, .transitive = true},
    [SCHEMA_FORWARD_TRANSITIVE] = {.forward = true, .transitive = true},
    [SCHEMA_FULL_TRANSITIVE] = {.backward = true, .forward = true, .transitive = true},
};

const struct schema_version *history_version(const struct schema_history *history, int64_t number)
{
    int64_t first = history->next_number - (int64_t)history->versions.count;
    bool kept = number >= first && number < history->next_number;
    return kept ? history->versions.items[number - first] : NULL;
}

const struct schema_version *history_latest(const struct schema_history *history)
{
    return history_version(history, history->next_number - 1);
}

/* Finding */

static bool same_bytes(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* The types of a KEY_VALUE's parts are in its properties. */
static bool same_text(const struct definition *a, const struct definition *b)
{
    return a->type == b->type && same_bytes(a->data, b->data) &&
           (a->type != SCHEMA__TYPE__KeyValue || json_equal(a->properties, b->properties));
}

static enum err identify(const struct definition *definition, struct slice *identity,
                         struct error *error)
{
    struct parsed_schema schema;
    TRY(schema_parse(definition, &schema, error));
    *identity = schema_identity(&schema);
    schema_free(&schema);
    return OK;
}

static bool has_identity(struct schema_version *version, struct slice wanted, uint32_t fingerprint)
{
    struct slice own;
    if ((version->fingerprinted && version->fingerprint != fingerprint) ||
        identify(&version->definition, &own, &(struct error){0}) != OK)
        return false;
    version->fingerprint = crc32c(0, own.data, own.size);
    version->fingerprinted = true;
    bool same = same_bytes(own, wanted);
    slice_release(own);
    return same;
}

enum err history_find(const struct schema_history *history, const struct definition *definition,
                      int64_t *number, struct error *error)
{
    vec_each(version, &history->versions) {
        *number = (*version)->number;
        if (same_text(&(*version)->definition, definition))
            return OK;
    }
    *number = NO_SCHEMA_VERSION;
    struct slice identity;
    TRY(identify(definition, &identity, error));
    uint32_t fingerprint = crc32c(0, identity.data, identity.size);
    vec_each(version, &history->versions)
        if (*number == NO_SCHEMA_VERSION && has_identity(*version, identity, fingerprint))
            *number = (*version)->number;
    slice_release(identity);
    return OK;
}

/* Checking */

static enum err check_version(const struct parsed_schema *schema,
                              const struct schema_version *version, struct rule rule,
                              struct comparison *comparison)
{
    struct error *error = comparison->error;
    if (same_text(&schema->definition, &version->definition))
        return OK;
    struct parsed_schema old;
    TRY(schema_parse(&version->definition, &old, error));
    enum err err = OK;
    if (rule.backward && schema_resolve(schema, &old, comparison) != OK)
        err =
            error_prefix(error, "it cannot read what version %" PRId64 " writes", version->number);
    else if (rule.forward && schema_resolve(&old, schema, comparison) != OK)
        err =
            error_prefix(error, "version %" PRId64 " cannot read what it writes", version->number);
    schema_free(&old);
    return err;
}

static enum err check_versions(const struct schema_history *history,
                               const struct definition *definition, struct rule rule,
                               struct error *error)
{
    struct parsed_schema schema;
    TRY(schema_parse(definition, &schema, error));
    struct comparison comparison = {.error = error};
    size_t count = history->versions.count;
    size_t first = rule.transitive || count == 0 ? 0 : count - 1;
    enum err err = OK;
    for (size_t i = count; !err && i-- > first;)
        err = check_version(&schema, history->versions.items[i], rule, &comparison);
    schema_free(&schema);
    return err;
}

static enum err check_unchanged(const struct schema_history *history,
                                const struct definition *definition, struct error *error)
{
    int64_t number;
    TRY(history_find(history, definition, &number, error));
    if (number == NO_SCHEMA_VERSION && history->versions.count > 0)
        return error_set(error, ERR_INCOMPATIBLE_SCHEMA, "it is not one of the topic's versions");
    return OK;
}

static enum err check(const struct schema_history *history, const struct definition *definition,
                      enum schema_strategy strategy, struct rule rule, struct error *error)
{
    enum err err = strategy == SCHEMA_ALWAYS_INCOMPATIBLE
                       ? check_unchanged(history, definition, error)
                       : check_versions(history, definition, rule, error);
    if (err == ERR_INCOMPATIBLE_SCHEMA)
        error_prefix(error, "Incompatible schema under strategy %s",
                     schema_strategy_names[strategy]);
    return err;
}

enum err history_check(const struct schema_history *history, const struct definition *definition,
                       enum schema_strategy strategy, struct error *error)
{
    return check(history, definition, strategy, rules[strategy], error);
}

/* A consumer only reads. Pulsar asks more of it under the two strategies that look back over every
 * version, and nothing under ALWAYS_COMPATIBLE. */
enum err history_check_consumer(const struct schema_history *history,
                                const struct definition *definition, enum schema_strategy strategy,
                                struct error *error)
{
    struct rule rule = rules[strategy];
    if (!(rule.backward && rule.transitive))
        rule = rules[SCHEMA_BACKWARD];
    const struct schema_version *latest = history_latest(history);
    if (strategy == SCHEMA_ALWAYS_COMPATIBLE ||
        (latest && !rule.transitive && same_text(&latest->definition, definition)))
        return OK;
    return check(history, definition, strategy, rule, error);
}
