/* A verb of `geminga admin` is a row: its flags fill in a request, and its reply is printed. Help,
 * with an example, follows from the same row. */
#pragma once

#include "base/error.h"

enum flag_kind {
    FLAG_ON,   /* takes no value, and gives true */
    FLAG_OFF,  /* takes no value, and gives false */
    FLAG_BOOL, /* takes true or false */
    FLAG_TEXT,
    FLAG_INT,
    FLAG_REAL,
    FLAG_BYTES, /* these two take k, m, g or t */
    FLAG_MEGABYTES,
    FLAG_MILLIS, /* these three, and FLAG_AGO, take s, m, h, d, w or y */
    FLAG_SECONDS,
    FLAG_MINUTES,
    FLAG_AGO,    /* gives the time that long ago, in milliseconds */
    FLAG_DATE,   /* ISO 8601, and gives milliseconds */
    FLAG_LIST,   /* separated by commas; may be repeated */
    FLAG_TEXTS,  /* one text; may be repeated */
    FLAG_PAIR,   /* one key=value; may be repeated */
    FLAG_PAIRS,  /* as many as commas separate */
    FLAG_ID,     /* ledger:entry, earliest or latest */
    FLAG_FILE,   /* gives the JSON in a file, or on standard input for - */
    FLAG_OBJECT, /* a JSON object, in which YAML's looser quoting works too */
    FLAG_TOPIC,
    FLAG_NAMESPACE,
};

enum flag_need {
    NEED_NOT,
    NEED_ALWAYS,
    NEED_EITHER, /* exactly one of the verb's flags that say so */
};

/* A table of flags ends with a row that has no names. */
struct flag {
    const char *names; /* separated by spaces */
    enum flag_kind kind;
    /* Where the value goes: "?name" in the query, ".name" in a field of the body, "." as the body
     * itself, and "name" wherever a template has {name}. NULL drops it. */
    const char *key;
    const char *summary;
    enum flag_need need;
    const char *sample;  /* for the example */
    const char *initial; /* as it would be typed */
    const char *choices; /* separated by spaces, each as `typed` or `typed=sent` */
    const char *with;    /* a flag that must be given too */
};

enum output {
    PRINT_PLAIN, /* an array by lines, a string bare and all else as JSON; for a GET only */
    PRINT_JSON,
    PRINT_MAP,      /* "key    value" by lines, where `says` or `class` can shape the value */
    PRINT_COMPACT,  /* JSON on one line, unless the value {indent} is true */
    PRINT_INDENTED, /* JSON in Gson's layout */
    PRINT_CAPITALS, /* a string */
};

struct call;
struct component_kind;

/* A table of verbs ends with a row that has no name. */
struct verb {
    const char *name;     /* and its other names, after spaces */
    const char *operands; /* as help shows them; each NAME is {name} in templates */
    /* A method and a path, which is under /admin/v2/ unless it starts with a slash. A part in
     * [brackets] is left out if a value in it is missing. So is a whole request, for the one that
     * follows " | ". Other text after a space is only for help. {topic} gives
     * domain/tenant/namespace/name, and {local} leaves out the domain.
     */
    const char *request;
    const char *summary;
    const struct flag *flags, *more_flags;
    const char *body; /* the JSON that flags add to */

    enum output output;
    const char *says;  /* printed in place of the reply, whose fields it can name */
    const char *class; /* the Java class that pulsar-admin shows a map's values as */

    /* Optional: does all of it, for a verb that is more than one request. */
    enum err (*run)(struct call *call);
    const struct component_kind *component; /* for a `run` that functions and connectors share */

    bool absent; /* whatever its flags, it fails with its summary, which says what to do instead */
};

/* clang-format off */
#define VERB(n, o, r, s, ...) {.name = (n), .operands = (o), .request = (r), .summary = (s), __VA_ARGS__}
#define FLAG_ROWS(...) (const struct flag[]){__VA_ARGS__, {0}}
#define FLAGS(...) .flags = FLAG_ROWS(__VA_ARGS__)

#define MAY(n, t, k, s, ...) {.names = (n), .kind = FLAG_##t, .key = (k), .summary = (s), __VA_ARGS__}
#define NEED(n, t, k, example, s, ...) MAY(n, t, k, s, .need = NEED_ALWAYS, .sample = (example), __VA_ARGS__)
#define EITHER(n, t, k, example, s, ...) MAY(n, t, k, s, .need = NEED_EITHER, .sample = (example), __VA_ARGS__)

#define ENABLE_OR_DISABLE(key) \
    EITHER("--enable -e", ON, key, NULL, "Turn it on"), EITHER("--disable -d", OFF, key, NULL, "Turn it off")
#define FORCE(summary) MAY("--force -f", ON, "?force", summary)
#define ROLE NEED("--role -r", TEXT, "role", "billing", "The role")
#define ACTIONS \
    NEED("--actions -a", LIST, ".", "produce,consume", "What it may do", \
         .choices = "produce consume functions sources sinks packages")
#define SUBSCRIPTION NEED("--subscription -s", TEXT, "sub", "my-sub", "The subscription")
#define SYSTEM_TOPICS MAY("--include-system-topic -ist", ON, "?includeSystemTopic", "Include system topics")
#define WHOLE_RING "0x00000000_0xffffffff"
/* clang-format on */

extern const struct verb namespace_verbs[], topic_verbs[], storage_verbs[], subscription_verbs[],
    message_verbs[], topic_policy_verbs[], non_persistent_verbs[], schema_verbs[],
    scalable_topic_verbs[], transaction_verbs[], tenant_verbs[], cluster_verbs[], isolation_verbs[],
    broker_verbs[], broker_stats_verbs[], bookie_verbs[], quota_verbs[], resource_group_verbs[],
    clock_verbs[], fault_verbs[], explain_verbs[], search_verbs[], namespace_search_verbs[],
    function_verbs[], source_verbs[], sink_verbs[], worker_verbs[], package_verbs[];
extern const struct verb export_verb, apply_verb, reset_verb;
