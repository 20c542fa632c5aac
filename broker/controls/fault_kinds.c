/* The table of kinds, and reading a request for a fault by it. */
#include "broker/controls/internal.h"

#define LONGEST_TEXT 1024
#define LONGEST_DELAY_MS HOURS(1)
#define LONGEST_LIFE_S 1e9

struct kind {
    const char *name;
    enum fault_kind kind;
    const char *fields[10]; /* that it takes */
    enum err error;         /* unless one is chosen */
};

/* A state holds for a time. An event can also be counted, and left to chance. */
#define STATE "kind", "topic", "seconds"
#define EVENT STATE, "count", "after", "chance", "seed"

/* clang-format off */
static const struct kind kinds[] = {
    {"fail_send",        FAULT_FAIL_SEND,        .fields = {EVENT, "error"}, ERR_NOT_ALLOWED},
    {"lose_receipt",     FAULT_LOSE_RECEIPT,     .fields = {EVENT, "disconnect"}},
    {"delay_send",       FAULT_DELAY_SEND,       .fields = {EVENT, "millis"}},
    {"drop_connections", FAULT_DROP_CONNECTIONS, .fields = {EVENT}},
    {"deliver_twice",    FAULT_DELIVER_TWICE,    .fields = {EVENT, "subscription"}},
    {"pause_dispatch",   FAULT_PAUSE_DISPATCH,   .fields = {STATE, "subscription"}},
    {"fail_lookup",      FAULT_FAIL_LOOKUP,      .fields = {EVENT, "error"}, ERR_UNAVAILABLE},
    {"fail_admin",       FAULT_FAIL_ADMIN,       .fields = {EVENT, "status", "method", "path"}, ERR_SYSTEM},
};
/* clang-format on */

static const struct {
    enum err code;
    const char *name;
} errors[] = {
#define X(code, server_error, status) {ERR_##code, #server_error},
    ERRORS(X)
#undef X
};

const char *fault_name(const struct fault *fault)
{
    const struct kind *kind = kinds;
    while (kind->kind != fault->kind)
        kind++;
    return kind->name;
}

static enum err read_kind(const json_t *request, const struct kind **kind, struct error *error)
{
    const char *names[LENGTH(kinds) + 1] = {0};
    for (size_t i = 0; i < LENGTH(kinds); i++)
        names[i] = kinds[i].name;
    const json_t *given = json_object_get(request, "kind");
    int choice = 0;
    if (!json_is_given(given))
        return error_set(error, ERR_BAD_REQUEST,
                         "The body must be an object with a kind, as in {\"kind\": \"%s\"}",
                         names[0]);
    TRY(json_read_choice(given, "kind", names, &choice, error));
    *kind = &kinds[choice];
    return OK;
}

/* A misspelt scope would otherwise make a fault strike everywhere, and for ever. */
static enum err check_field(const struct kind *kind, const char *name, struct error *error)
{
    size_t count = 0;
    for (; count < LENGTH(kind->fields) && kind->fields[count]; count++)
        if (text_equal(kind->fields[count], name))
            return OK;
    SCRATCH_TEXT(known) = text_joined(kind->fields + 1, count - 1, " and ");
    error_format(error, ERR_BAD_REQUEST, "%s does not take '%.100s'. It takes %s", kind->name, name,
                 known);
    return ERR_BAD_REQUEST;
}

static enum err read_text(const json_t *given, const char *name, const char **text,
                          struct error *error)
{
    *text = json_text_at(given, name);
    if (json_object_get(given, name) && (!*text || !**text || strlen(*text) > LONGEST_TEXT))
        return error_set(error, ERR_BAD_REQUEST, "%s must be a text of 1 to %d bytes", name,
                         LONGEST_TEXT);
    return OK;
}

static enum err read_int(const json_t *given, const char *name, int64_t low, int64_t high,
                         int64_t *value, struct error *error)
{
    return json_read_int(json_object_get(given, name), name, low, high, value, error);
}

static enum err read_real(const json_t *given, const char *name, double high, double *value,
                          struct error *error)
{
    const json_t *field = json_object_get(given, name);
    if (!field)
        return OK;
    *value = json_number_value(field);
    if (!json_is_number(field) || *value < 0 || *value > high)
        return error_set(error, ERR_BAD_REQUEST, "%s must be a number from 0 to %.0f", name, high);
    return OK;
}

/* A pattern that no name can match would let a test pass without its fault. */
static enum err read_topics(const char *pattern, struct fault *fault, struct error *error)
{
    size_t size = strlen(pattern);
    if (size >= 2 && text_equal(pattern + size - 2, "/*"))
        return error_set(error, ERR_BAD_REQUEST,
                         "topic must be a regular expression: write .* for any name, not *");
    const char *bare = text_after(pattern, "^") ?: pattern;
    SCRATCH_TEXT(full) = text_format(strchr(bare, '/') ? "%s" : "public/default/(?:%s)", bare);
    enum err err = topic_pattern_compile(full, &fault->topics, error);
    if (!err)
        return OK;
    error->code = ERR_BAD_REQUEST;
    return error_prefix(error, "topic must be a regular expression");
}

static enum err read_place(struct fault *fault, struct error *error)
{
    static const char *const methods[] = {"GET", "PUT", "POST", "DELETE", NULL};
    int method = -1;
    const char *topic;
    TRY(read_text(fault->given, "topic", &topic, error));
    TRY(read_text(fault->given, "subscription", &fault->subscription, error));
    TRY(read_text(fault->given, "path", &fault->path, error));
    TRY(json_read_choice(json_object_get(fault->given, "method"), "method", methods, &method,
                         error));
    fault->method = method < 0 ? NULL : methods[method];
    return topic ? read_topics(topic, fault, error) : OK;
}

static enum err read_time(struct fault *fault, struct error *error)
{
    const json_t *given = fault->given;
    double seconds = -1;
    int64_t seed = 0;
    fault->count = INT64_MAX;
    fault->chance = 1;
    TRY(read_int(given, "count", 1, INT64_MAX, &fault->count, error));
    TRY(read_int(given, "after", 0, INT64_MAX, &fault->after, error));
    TRY(read_int(given, "seed", INT64_MIN, INT64_MAX, &seed, error));
    TRY(read_real(given, "chance", 1, &fault->chance, error));
    TRY(read_real(given, "seconds", LONGEST_LIFE_S, &seconds, error));
    fault->random = seed;
    fault->lasts_ms = seconds < 0 ? NEVER : (int64_t)(seconds * 1000);
    fault->lasting = json_object_get(given, "count") || json_object_get(given, "seconds") ||
                     json_object_get(given, "chance") || json_object_get(given, "after");
    return OK;
}

/* An error is given by its name on the wire. Of the codes that share a name, the first is taken. */
static enum err read_error(struct fault *fault, struct error *error)
{
    const char *choices[LENGTH(errors) + 1] = {0};
    enum err codes[LENGTH(errors)];
    size_t count = 0;
    for (size_t i = 0; i < LENGTH(errors); i++) {
        if (text_choice(errors[i].name, choices) >= 0)
            continue;
        codes[count] = errors[i].code;
        choices[count++] = errors[i].name;
    }
    int choice = -1;
    TRY(json_read_choice(json_object_get(fault->given, "error"), "error", choices, &choice, error));
    if (choice >= 0)
        fault->error = codes[choice];
    return OK;
}

static enum err read_effect(struct fault *fault, struct error *error)
{
    fault->disconnect = true;
    TRY(json_read_bool(json_object_get(fault->given, "disconnect"), "disconnect",
                       &fault->disconnect, error));
    TRY(read_int(fault->given, "millis", 1, LONGEST_DELAY_MS, &fault->delay_ms, error));
    if (fault->kind == FAULT_DELAY_SEND && fault->delay_ms == 0)
        return error_set(error, ERR_BAD_REQUEST, "delay_send needs millis");
    TRY(read_int(fault->given, "status", 400, 599, &fault->status, error));
    return read_error(fault, error);
}

enum err fault_parse(const json_t *request, struct fault *fault, struct error *error)
{
    const struct kind *kind;
    TRY(read_kind(request, &kind, error));
    fault->kind = kind->kind;
    fault->error = kind->error;
    fault->given = json_pack("{ss}", "kind", kind->name);
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)request, name, value) {
        TRY(check_field(kind, name, error));
        if (json_is_given(value) && !text_equal(name, "kind"))
            json_object_set(fault->given, name, value);
    }
    TRY(read_place(fault, error));
    TRY(read_time(fault, error));
    return read_effect(fault, error);
}
