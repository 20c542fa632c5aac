#include "cli/admin/policy_verbs.h"

#include "broker/policy/policy.h"

#include <ctype.h>

/* clang-format off */
static const struct flag applied =
    MAY("--applied -ap -a", ON, "?applied", "Show the value in force, wherever it was set");
static const struct flag global =
    MAY("--global -g", ON, "?isGlobal", "The global level, which a topic's own policy overrides");
static const struct flag subscription =
    MAY("--subscription -s", TEXT, "sub", "Only for this subscription");
/* clang-format on */

enum action {
    GET,
    SET,
    REMOVE,
};

/* A subject is one policy at one level. */
struct subject {
    struct call *call;
    const struct policy *policy;
    const struct policy_quirks *quirks;
    const struct policy_binding *binding;
    bool on_topic;
};

static const char *names_of(const struct subject *subject, const char *prefix)
{
    const char *names = "";
    const char *at = subject->binding->verb;
    for (; *at; at += strcspn(at, " "), at += *at == ' ')
        names = call_format(subject->call, "%s %s-%.*s", names, prefix, (int)strcspn(at, " "), at);
    return names + 1;
}

static const char *request_of(const struct subject *subject, enum action action)
{
    struct call *call = subject->call;
    const struct policy_binding *binding = subject->binding;
    const char *method = action == GET ? "GET" : action == REMOVE ? "DELETE" : binding->method ?: "POST";
    const char *root = subject->on_topic ? "{topic}" : "namespaces/{namespace}";
    if (binding->root)
        root = call_format(call, "%.*s%s", (int)strcspn(binding->root, "{"), binding->root,
                           subject->on_topic ? "{local}" : "{namespace}");
    const char *path =
        action == REMOVE && binding->remove_path ? binding->remove_path : binding->path;
    const char *end = action == GET && subject->policy->variant ? "Map"
                      : action == SET && binding->in_path       ? "/{value}"
                                                                : "";
    const char *request = call_format(call, "%s %s/%s%s", method, root, path, end);
    if (subject->on_topic && subject->quirks->per_subscription)
        return call_format(call, "%s {topic}/{sub}/dispatchRate | %s", method, request);
    return request;
}

static enum flag_kind kind_of(const struct shape *field)
{
    static const enum flag_kind units[] = {
        [UNIT_NONE] = FLAG_INT,        [UNIT_MILLISECONDS] = FLAG_MILLIS,
        [UNIT_SECONDS] = FLAG_SECONDS, [UNIT_MINUTES] = FLAG_MINUTES,
        [UNIT_BYTES] = FLAG_BYTES,     [UNIT_MEGABYTES] = FLAG_MEGABYTES,
    };
    static const enum flag_kind types[SHAPE_OBJECT + 1] = {
        [SHAPE_REAL] = FLAG_REAL,     [SHAPE_BOOL] = FLAG_ON,        [SHAPE_TEXT] = FLAG_TEXT,
        [SHAPE_CHOICE] = FLAG_TEXT,   [SHAPE_CHOICES] = FLAG_LIST,   [SHAPE_TEXTS] = FLAG_LIST,
        [SHAPE_CLUSTERS] = FLAG_LIST, [SHAPE_TEXT_MAP] = FLAG_PAIRS,
    };
    if (!shape_is_integer(field))
        return types[field->type];
    return field->flag.plain ? FLAG_INT : units[field->unit];
}

/* Where the field's value goes, as the `key` of a flag says it. */
static const char *key_of(const struct subject *subject, const struct shape *field)
{
    const struct policy_binding *binding = subject->binding;
    if (binding->query)
        return call_format(subject->call, "?%s", binding->query);
    return binding->in_path ? "value" : call_format(subject->call, ".%s", field->key ?: "");
}

/* `spelling` is the field's `flag` or its `off_flag`. */
static struct flag flag_of(const struct subject *subject, const struct shape *field,
                           const struct shape_flag *spelling)
{
    struct flag flag = {
        .names =
            subject->on_topic && spelling->topic_names ? spelling->topic_names : spelling->names,
        .kind = spelling == &field->off_flag ? FLAG_OFF : kind_of(field),
        .key = key_of(subject, field),
        .summary = spelling->summary,
        .need = spelling->optional ? NEED_NOT : NEED_ALWAYS,
        .sample = spelling->sample,
        .initial = spelling->initial,
    };
    if (field->off_flag.names)
        flag.need = NEED_EITHER;
    for (const char *const *choice = field->choices; choice && *choice; choice++)
        flag.choices =
            flag.choices ? call_format(subject->call, "%s %s", flag.choices, *choice) : *choice;
    return flag;
}

static const struct flag *flags_of(const struct subject *subject, enum action action)
{
    const struct policy_quirks *quirks = subject->quirks;
    const struct flag *replacing = subject->on_topic ? quirks->topic_flags : NULL;
    VEC(struct flag) flags = {0};
    shape_each(field, &subject->policy->value) {
        if (action != SET || replacing || !field->flag.names)
            continue;
        vec_push(&flags, flag_of(subject, field, &field->flag));
        if (field->off_flag.names)
            vec_push(&flags, flag_of(subject, field, &field->off_flag));
    }
    /* The flag that chooses a variant chooses it for removal too. */
    if (action == SET || (action == REMOVE && subject->policy->variant))
        for (const struct flag *flag = replacing ?: quirks->flags; flag && flag->names; flag++)
            vec_push(&flags, *flag);
    if (action == GET)
        vec_push(&flags, applied);
    if (subject->on_topic)
        vec_push(&flags, global);
    if (subject->on_topic && quirks->per_subscription)
        vec_push(&flags, subscription);
    vec_push(&flags, (struct flag){0});

    size_t size = flags.count * sizeof(struct flag);
    const struct flag *kept =
        memcpy(arena_allocate(&subject->call->arena, size), flags.items, size);
    vec_free(&flags);
    return kept;
}

static struct verb verb_of(const struct subject *subject, enum action action, const char *prefix)
{
    const struct policy_quirks *quirks = subject->quirks;
    const char *about = quirks->summary ?: subject->policy->summary;
    struct verb verb = {
        .name = names_of(subject, prefix),
        .operands = subject->on_topic ? "TOPIC" : "NAMESPACE",
        .request = request_of(subject, action),
        .summary = call_format(subject->call, "%c%s: %c%s", toupper(prefix[0]), prefix + 1,
                               tolower(about[0]), about + 1),
        .flags = flags_of(subject, action),
        .run = action == GET   ? quirks->get
               : action == SET ? quirks->set
                               : NULL,
    };
    if (action == GET) {
        verb.output =
            subject->on_topic && quirks->topic_output ? quirks->topic_output : quirks->output;
        verb.class = quirks->class;
    }
    return verb;
}

/* The row that ends the table stands for no quirks. */
static const struct policy_quirks *quirks_of(const struct policy *policy)
{
    const struct policy_quirks *quirks = policy_quirks;
    while (quirks->policy && !text_equal(quirks->policy, policy->name))
        quirks++;
    return quirks;
}

void policy_verbs_add(struct call *call, enum policy_group group, struct verbs *verbs)
{
    bool on_topic = group != NAMESPACE_POLICIES;
    policy_each(policy) {
        struct subject subject = {call, policy, quirks_of(policy), policy_binding(policy, on_topic),
                                  on_topic};
        enum policy_group its_group = !on_topic                         ? NAMESPACE_POLICIES
                                      : policy->topics == ONLY_SCALABLE ? SCALABLE_POLICIES
                                                                        : TOPIC_POLICIES;
        if (its_group != group || !subject.binding || !subject.binding->verb)
            continue;
        const char *remover = on_topic ? "remove" : subject.quirks->remover ?: "remove";
        vec_push(&verbs->list, verb_of(&subject, GET, "get"));
        vec_push(&verbs->list, verb_of(&subject, SET, "set"));
        if (*remover)
            vec_push(&verbs->list, verb_of(&subject, REMOVE, remover));
    }
}
