#include "cli/admin/policy_verbs.h"

#include "broker/policy/policies.h"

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

/* One policy at one level. */
struct subject {
    struct call *call;
    const struct policy_names *names;
    const struct policy *policy;
    const struct policy_binding *binding;
    bool on_topic;
};

static const char *names_of(const struct subject *subject, const char *prefix)
{
    const char *names = "";
    const char *at = subject->on_topic ? subject->names->on_topic : subject->names->on_namespace;
    for (; *at; at += strcspn(at, " "), at += *at == ' ')
        names = call_format(subject->call, "%s %s-%.*s", names, prefix, (int)strcspn(at, " "), at);
    return names + 1;
}

static const char *request_of(const struct subject *subject, enum action action)
{
    struct call *call = subject->call;
    const struct policy_binding *binding = subject->binding;
    const char *method = action == GET      ? "GET"
                         : action == REMOVE ? "DELETE"
                         : binding->method  ? binding->method
                                            : "POST";
    const char *root = subject->on_topic ? "{topic}" : "namespaces/{namespace}";
    if (binding->root)
        root =
            call_format(call, "%.*s{namespace}", (int)strcspn(binding->root, "{"), binding->root);
    const char *path =
        action == REMOVE && binding->remove_path ? binding->remove_path : binding->path;
    const char *end = action == GET && subject->policy->variant ? "Map"
                      : action == SET && binding->in_path       ? "/{value}"
                                                                : "";
    const char *request = call_format(call, "%s %s/%s%s", method, root, path, end);
    if (subject->on_topic && subject->names->per_subscription)
        return call_format(call, "%s {topic}/{sub}/dispatchRate | %s", method, request);
    return request;
}

/* `key` is "." or ".field". */
static enum flag_kind kind_of_amount(const struct policy *policy, const char *key)
{
    static const enum flag_kind kinds[] = {
        [UNIT_NONE] = FLAG_INT,        [UNIT_MILLISECONDS] = FLAG_MILLIS,
        [UNIT_SECONDS] = FLAG_SECONDS, [UNIT_MINUTES] = FLAG_MINUTES,
        [UNIT_BYTES] = FLAG_BYTES,     [UNIT_MEGABYTES] = FLAG_MEGABYTES,
    };
    return kinds[policy_unit(policy, key[1] ? key + 1 : NULL)];
}

static const struct flag *flags_of(const struct subject *subject, enum action action)
{
    const struct policy_names *names = subject->names;
    const struct policy_binding *binding = subject->binding;
    VEC(struct flag) flags = {0};
    const struct flag *own =
        subject->on_topic && names->topic_flags ? names->topic_flags : names->flags;
    for (; own && own->names; own++) {
        struct flag flag = *own;
        if (flag.kind == FLAG_AMOUNT)
            flag.kind = kind_of_amount(subject->policy, own->key);
        bool is_value = flag.key && text_equal(flag.key, ".");
        if (is_value && (binding->query || binding->in_path))
            flag.key = binding->query ? call_format(subject->call, "?%s", binding->query) : "value";
        /* The flag that chooses a variant chooses it for removal too. */
        if (action == SET ||
            (action == REMOVE && own->key && *own->key == '?' && subject->policy->variant))
            vec_push(&flags, flag);
    }
    if (action == GET)
        vec_push(&flags, applied);
    if (subject->on_topic)
        vec_push(&flags, global);
    if (subject->on_topic && names->per_subscription)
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
    const struct policy_names *names = subject->names;
    const char *about = names->summary ? names->summary : subject->policy->summary;
    struct verb verb = {
        .name = names_of(subject, prefix),
        .operands = subject->on_topic ? "TOPIC" : "NAMESPACE",
        .request = request_of(subject, action),
        .summary = call_format(subject->call, "%c%s: %c%s", toupper(prefix[0]), prefix + 1,
                               tolower(about[0]), about + 1),
        .flags = flags_of(subject, action),
        .run = action == GET   ? names->get
               : action == SET ? names->set
                               : NULL,
    };
    if (action == GET) {
        verb.output =
            subject->on_topic && names->topic_output ? names->topic_output : names->output;
        verb.class = names->class;
    }
    return verb;
}

void policy_verbs_add(struct call *call, bool on_topic, struct verbs *verbs)
{
    for (const struct policy *policy = policy_table; policy->name; policy++)
        for (const struct policy_names *names = policy_names; names->policy; names++) {
            struct subject subject = {call, names, policy,
                                      on_topic ? &policy->on_topic : &policy->on_namespace,
                                      on_topic};
            if (!text_equal(names->policy, policy->name) || !subject.binding->path ||
                !(on_topic ? names->on_topic : names->on_namespace))
                continue;
            const char *remover = names->remover && !on_topic ? names->remover : "remove";
            vec_push(&verbs->list, verb_of(&subject, GET, "get"));
            vec_push(&verbs->list, verb_of(&subject, SET, "set"));
            if (*remover)
                vec_push(&verbs->list, verb_of(&subject, REMOVE, remover));
        }
}
