/* Finding a version, and holding a schema to a strategy. Versions are parsed only for as long as a
 * question takes, and none is parsed again for a client that comes back with the same bytes. */
#include "broker/schema/internal.h"

#include "base/turn.h"

#define OTHER_TYPE "Incompatible schema: exists schema type"

/* Applications tell this refusal by the words of Avro's Java library, which Pulsar passes on. */
#define AVRO_REFUSAL "org.apache.avro.SchemaValidationException: Unable to read schema"

/* A history this short is quicker to check again than to remember checks of. */
#define FEW_VERSIONS 4
#define MOST_CHECKS_KEPT 4096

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

static enum err identify(const struct definition *definition, struct sha256_text *identity,
                         struct error *error)
{
    struct parsed_schema schema;
    TRY(schema_parse(definition, &schema, error));
    *identity = schema_identity(&schema);
    schema_free(&schema);
    return OK;
}

/* A version is parsed for its identity once. An invalid version's identity matches nothing. */
static const char *identity_of(struct schema_version *version)
{
    if (!*version->identity.text &&
        identify(&version->definition, &version->identity, &(struct error){0}) != OK)
        version->identity = (struct sha256_text){"invalid"};
    return version->identity.text;
}

static int64_t find_text(const struct schema_history *history, const struct definition *definition)
{
    vec_each(version, &history->versions)
        if (same_text(&(*version)->definition, definition))
            return (*version)->number;
    return NO_SCHEMA_VERSION;
}

enum err history_find(const struct schema_history *history, const struct definition *definition,
                      int64_t *number, struct error *error)
{
    *number = find_text(history, definition);
    if (*number != NO_SCHEMA_VERSION)
        return OK;
    struct sha256_text identity;
    TRY(identify(definition, &identity, error));
    vec_each(version, &history->versions)
        if (*number == NO_SCHEMA_VERSION && text_equal(identity_of(*version), identity.text))
            *number = (*version)->number;
    return OK;
}

/* Checking */

static enum err refuse_other_type(const struct schema_version *version,
                                  const struct definition *definition, struct error *error)
{
    return error_set(error, ERR_INCOMPATIBLE_SCHEMA, OTHER_TYPE " %s, new schema type %s",
                     schema_type_name(version->definition.type),
                     schema_type_name(definition->type));
}

static enum err check_version(const struct parsed_schema *schema,
                              const struct schema_version *version, struct rule rule,
                              struct comparison *comparison)
{
    struct error *error = comparison->error;
    if (same_text(&schema->definition, &version->definition))
        return OK;
    if (schema->definition.type != version->definition.type && (rule.backward || rule.forward))
        return refuse_other_type(version, &schema->definition, error);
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
    if (err && schema->avro.root && !comparison->exhausted)
        error_prefix(error, AVRO_REFUSAL);
    return err;
}

/* Progress says how far one definition has been held to one rule. Versions never change under
 * it. */
struct progress {
    struct sha256_text key;
    int64_t first, end; /* the numbers of the versions that it suits */
    int64_t steps;      /* what it took to find that */
};

static bool is_worth_remembering(const struct schema_history *history, struct rule rule)
{
    return rule.transitive && history->versions.count > FEW_VERSIONS;
}

static struct sha256_text key_of(const struct definition *definition, struct rule rule)
{
    bool has_parts = definition->type == SCHEMA__TYPE__KeyValue && definition->properties;
    SCRATCH_TEXT(properties) = has_parts ? json_to_text(definition->properties) : NULL;
    char *text = text_format("%d %d %d %s %s", rule.backward, rule.forward, definition->type,
                             sha256_hex(definition->data.data, definition->data.size).text,
                             properties ?: "");
    return digest_of(text);
}

static enum err check_versions(const struct schema_history *history,
                               const struct definition *definition, struct rule rule,
                               struct error *error)
{
    struct parsed_schema schema;
    TRY(schema_parse(definition, &schema, error));
    const struct progress *known = is_worth_remembering(history, rule)
                                       ? map_get(&history->checks, key_of(definition, rule).text)
                                       : NULL;
    struct comparison comparison = {.error = error, .steps = known ? known->steps : 0};
    int64_t first = history->next_number - (rule.transitive ? (int64_t)history->versions.count : 1);
    enum err err = OK;
    const struct schema_version *version;
    for (int64_t number = history->next_number - 1;
         !err && number >= first && (version = history_version(history, number)); number--)
        if (known && number >= known->first && number < known->end)
            number = known->first;
        else
            err = check_version(&schema, version, rule, &comparison);
    schema_free(&schema);
    return err;
}

static enum err check_unchanged(const struct schema_history *history,
                                const struct definition *definition, struct error *error)
{
    int64_t number;
    TRY(history_find(history, definition, &number, error));
    const struct schema_version *latest = history_latest(history);
    if (number != NO_SCHEMA_VERSION || !latest)
        return OK;
    if (latest->definition.type != definition->type)
        return refuse_other_type(latest, definition, error);
    bool is_avro = definition->type == SCHEMA__TYPE__Avro ||
                   definition->type == SCHEMA__TYPE__Json ||
                   definition->type == SCHEMA__TYPE__Protobuf;
    return error_set(error, ERR_INCOMPATIBLE_SCHEMA, "%sit is not one of the topic's versions",
                     is_avro ? AVRO_REFUSAL ": " : "");
}

static enum err check(const struct schema_history *history, const struct definition *definition,
                      enum schema_strategy strategy, struct rule rule, struct error *error)
{
    enum err err = strategy == SCHEMA_ALWAYS_INCOMPATIBLE
                       ? check_unchanged(history, definition, error)
                       : check_versions(history, definition, rule, error);
    if (err == ERR_INCOMPATIBLE_SCHEMA && !text_after(error->message, OTHER_TYPE))
        error_prefix(error, "Error during schema compatibility check with strategy %s",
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
static struct rule consumer_rule(enum schema_strategy strategy)
{
    struct rule rule = rules[strategy];
    return rule.backward && rule.transitive ? rule : rules[SCHEMA_BACKWARD];
}

enum err history_check_consumer(const struct schema_history *history,
                                const struct definition *definition, enum schema_strategy strategy,
                                struct error *error)
{
    struct rule rule = consumer_rule(strategy);
    const struct schema_version *latest = history_latest(history);
    if (strategy == SCHEMA_ALWAYS_COMPATIBLE ||
        (latest && !rule.transitive && same_text(&latest->definition, definition)))
        return OK;
    return check(history, definition, strategy, rule, error);
}

/* Preparing. Each call gets at least one version further. */

static bool prepare_find(const struct schema_history *history, struct env *env)
{
    bool begun = false;
    vec_each(version, &history->versions) {
        if (*(*version)->identity.text)
            continue;
        if (!turn_has_time(env) && begun)
            return false;
        identity_of(*version);
        begun = true;
    }
    return true;
}

static struct progress *progress_of(struct schema_history *history,
                                    const struct definition *definition, struct rule rule)
{
    struct sha256_text key = key_of(definition, rule);
    struct progress *progress = map_get(&history->checks, key.text);
    if (progress)
        return progress;
    const struct progress *oldest = map_first(&history->checks);
    if (map_count(&history->checks) == MOST_CHECKS_KEPT)
        free(map_remove(&history->checks, oldest->key.text));
    progress = allocate(sizeof(*progress));
    *progress = (struct progress){key, history->next_number, history->next_number, 0};
    map_put(&history->checks, key.text, progress);
    return progress;
}

/* Checks versions ahead. It stops at a failure, which the real check then meets at once. */
static bool prepare_check(struct schema_history *history, const struct definition *definition,
                          struct rule rule, struct env *env)
{
    struct error error;
    struct parsed_schema schema;
    if (!is_worth_remembering(history, rule) || schema_parse(definition, &schema, &error) != OK)
        return true;
    struct progress *progress = progress_of(history, definition, rule);
    struct comparison comparison = {.error = &error, .steps = progress->steps};
    const struct schema_version *next;
    bool in_time = true;
    while (in_time &&
           (next = history_version(history, progress->end)
                       ?: history_version(history, progress->first - 1)) &&
           check_version(&schema, next, rule, &comparison) == OK) {
        progress->first = min(progress->first, next->number);
        progress->end = max(progress->end, next->number + 1);
        progress->steps = comparison.steps;
        in_time = turn_has_time(env);
    }
    schema_free(&schema);
    return in_time;
}

bool history_prepare(struct schema_history *history, const struct definition *definition,
                     enum schema_strategy strategy, enum schema_question question, struct env *env)
{
    bool finds = question == SCHEMA_TO_FIND || question == SCHEMA_TO_REGISTER ||
                 strategy == SCHEMA_ALWAYS_INCOMPATIBLE;
    if (finds && find_text(history, definition) != NO_SCHEMA_VERSION)
        return true;
    if (finds && !prepare_find(history, env))
        return false;
    return question == SCHEMA_TO_FIND ||
           prepare_check(history, definition,
                         question == SCHEMA_TO_CONSUME ? consumer_rule(strategy) : rules[strategy],
                         env);
}
