/* One run of a verb. Texts and JSON that these functions return last as long as the call. */
#pragma once

#include "base/arena.h"
#include "base/option.h"
#include "cli/admin/verb.h"
#include "cli/common/rest.h"

struct admin_options {
    char *url;
    struct dial_options dial;
    int64_t timeout_s;
    char *unused;
};

struct call {
    const struct verb *verb;
    json_t *values; /* of operands and flags, by key */
    json_t *query;
    json_t *body;             /* NULL for none */
    const char *content_type; /* of the body */
    bool bare_body;           /* a string goes without its quotes */
    struct slice raw_body;    /* in place of `body` */
    json_t *reply;            /* the latest; a string if it was not JSON, and NULL if empty */

    struct admin_options options;
    struct dialler dialler;
    struct rest rest;
    struct arena arena;
    json_t *kept;
    struct error *error;
};

/* The flags that every verb takes, for `struct admin_options`. */
extern const struct option admin_options[];

void call_init(struct call *call, struct error *error);
void call_free(struct call *call);

const char *call_format(struct call *call, const char *format, ...) PRINTF(2, 3);
json_t *call_keep(struct call *call, json_t *value);

/* Reads the command line into the values, the query and the body. The verb's own flags start at
 * `after_verb`. Before it, a flag of the same name is one of `admin_options`. */
enum err call_parse(struct call *call, char **words, char **after_verb);

/* Reads `text` as a value of that kind, and gives it to templates as {key}. */
enum err call_set(struct call *call, const char *key, enum flag_kind kind, const char *text);

/* Sends a request, given as in `struct verb`, with the call's query and body. */
enum err call_send(struct call *call, const char *request);

/* Sends a request with the call's query, and a form as its body. */
enum err call_send_form(struct call *call, const char *request, const struct form_part *form);

/* Sends a request without the call's query and body. */
enum err call_ask(struct call *call, const char *request);

/* Prints a line, taking each {name} from `fields` or else from the call's values. */
void call_say(struct call *call, const char *template, const json_t *fields);

/* Prints a value as the verb's `output` says. */
void call_print(struct call *call, const json_t *value);

/* Sends the verb's request and prints the reply: what a verb without `run` does. */
enum err call_run(struct call *call);

static inline bool call_has(const struct call *call, const char *key)
{
    const json_t *value = json_object_get(call->values, key);
    return value && !json_is_false(value);
}

static inline const char *call_text(const struct call *call, const char *key)
{
    return json_text_at(call->values, key);
}
