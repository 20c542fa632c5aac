#include "cli/admin/groups.h"

#include "cli/admin/arguments.h"
#include "cli/admin/policy_verbs.h"
#include "cli/common/command.h"
#include "cli/common/home.h"

struct group {
    const char *name, *summary;
    const struct verb *tables[8];
    enum policy_group policies;
    const struct verb *lone; /* in place of `tables`: the group's name is this verb's */
};

/* clang-format off */
static const struct group groups[] = {
    {"tenants properties", "Tenants", .tables = {tenant_verbs}},
    {"namespaces", "Namespaces, their policies, permissions and bundles", .tables = {namespace_verbs, namespace_search_verbs}, NAMESPACE_POLICIES},
    {"topics persistent", "Topics, their subscriptions, messages and policies",
     .tables = {topic_verbs, subscription_verbs, message_verbs, search_verbs, storage_verbs, explain_verbs}, TOPIC_POLICIES},
    {"topicPolicies", "The policies of one topic", .tables = {topic_policy_verbs}, TOPIC_POLICIES},
    {"non-persistent", "Topics that store nothing",
     .tables = {non_persistent_verbs, topic_verbs, explain_verbs}},
    {"scalable-topics", "Topics that split and merge, for Pulsar 5's V5 clients", .tables = {scalable_topic_verbs}, SCALABLE_POLICIES},
    {"schemas", "The schemas of topics", .tables = {schema_verbs}},
    {"transactions", "Transactions and their coordinators", .tables = {transaction_verbs}},
    {"functions", "Functions, which the functions worker runs", .tables = {function_verbs}},
    {"sources source", "Connectors that bring data into topics", .tables = {source_verbs}},
    {"sinks sink", "Connectors that take data out of topics", .tables = {sink_verbs}},
    {"packages", "The stored code of functions and connectors", .tables = {package_verbs}},
    {"functions-worker", "The functions worker and what it runs", .tables = {worker_verbs}},
    {"brokers", "Health, configuration and ownership", .tables = {broker_verbs}},
    {"broker-stats", "Metrics and load", .tables = {broker_stats_verbs}},
    {"clusters", "Clusters, peers and failure domains", .tables = {cluster_verbs}},
    {"ns-isolation-policy", "Which brokers may serve which namespaces", .tables = {isolation_verbs}},
    {"resource-quotas", "The load that a bundle is expected to bring", .tables = {quota_verbs}},
    {"resourcegroups", "Rate limits that namespaces share", .tables = {resource_group_verbs}},
    {"bookies", "Bookies and their racks", .tables = {bookie_verbs}},
    {"clock", "The broker's time, with --test-controls", .tables = {clock_verbs}},
    {"faults", "Faults on request, with --test-controls", .tables = {fault_verbs}},
    {"export", "Write the broker's set-up as an init file", .lone = &export_verb},
    {"apply", "Set up what an init file describes", .lone = &apply_verb},
    {"reset", "Return a broker with test controls to its start", .lone = &reset_verb},
};
/* clang-format on */

static const struct group *choose_group(char **arguments, int *exit_code)
{
    struct command commands[LENGTH(groups) + 1] = {0};
    for (size_t i = 0; i < LENGTH(groups); i++)
        commands[i] = (struct command){.name = groups[i].name, .summary = groups[i].summary};
    struct menu menu = {
        "geminga admin",
        "Manages Geminga or Apache Pulsar through the admin API, as pulsar-admin does",
        "  geminga admin topics create-partitioned-topic orders --partitions 4\n"
        "  geminga admin namespaces set-retention public/default --size 10G --time 3d\n"
        "  geminga admin --admin-url http://localhost:8080 brokers healthcheck\n",
        commands,
        admin_options,
    };
    const struct command *chosen = menu_choose(&menu, arguments, exit_code);
    return chosen ? &groups[chosen - commands] : NULL;
}

/* An earlier table's verb stands in for a later one's of the same name. */
static void add_verb(struct verbs *verbs, const struct verb *verb)
{
    vec_each(earlier, &verbs->list)
        if (text_equal(earlier->name, verb->name))
            return;
    vec_push(&verbs->list, *verb);
}

static void gather_verbs(struct call *call, const struct group *group, struct verbs *verbs)
{
    for (const struct verb *const *table = group->tables; *table; table++)
        for (const struct verb *verb = *table; verb->name; verb++)
            add_verb(verbs, verb);
    policy_verbs_add(call, group->policies, verbs);
}

static const struct verb *choose_verb(const struct verbs *verbs, const char *path,
                                      const char *summary, char **arguments, int *exit_code)
{
    struct command *commands = allocate_zeroed((verbs->list.count + 1) * sizeof(*commands));
    char *examples;
    size_t size;
    FILE *out = text_open(&examples, &size);
    for (size_t i = 0; i < verbs->list.count; i++) {
        const struct verb *verb = &verbs->list.items[i];
        commands[i] = (struct command){.name = verb->name, .summary = verb->summary};
        if (i < 3)
            verb_print_example(verb, path, out);
    }
    fclose(out);
    struct menu menu = {path, summary, examples, commands, admin_options};
    const struct command *chosen = menu_choose(&menu, arguments, exit_code);
    const struct verb *verb = chosen ? &verbs->list.items[chosen - commands] : NULL;
    free(examples);
    free(commands);
    return verb;
}

static enum err run_verb(struct call *call, char **arguments, char **after_verb)
{
    if (call->verb->absent)
        return error_set(call->error, ERR_UNSUPPORTED, "%s", call->verb->summary);
    TRY(client_conf_read("webServiceUrl", &call->options.url, &call->options.dial, call->error));
    TRY(call_parse(call, arguments, after_verb));
    call->rest.url = call->options.url;
    call->rest.timeout_s = call->options.timeout_s;
    TRY((call->verb->run ? call->verb->run : call_run)(call));
    return fflush(stdout) == 0 ? OK : error_set(call->error, ERR_SYSTEM, "Cannot write the output");
}

int admin_command(char **arguments)
{
    int exit_code;
    const struct group *group = choose_group(arguments, &exit_code);
    if (!group)
        return exit_code;

    struct error error;
    struct call call;
    struct verbs verbs = {0};
    call_init(&call, &error);
    const char *path = "geminga admin";
    char **after_verb = arguments + 1;
    call.verb = group->lone;
    if (!group->lone) {
        gather_verbs(&call, group, &verbs);
        path = call_format(&call, "%s %s", path, *arguments++);
        after_verb = skip_options(admin_options, arguments) + 1;
        call.verb = choose_verb(&verbs, path, group->summary, arguments, &exit_code);
    }
    if (call.verb && options_ask_for_help(arguments + 1))
        verb_print_help(call.verb, path);
    else if (call.verb && run_verb(&call, arguments + 1, after_verb) != OK)
        exit_code = command_fail(call_format(&call, "%s %s", path, arguments[0]), &error);
    vec_free(&verbs.list);
    call_free(&call);
    return exit_code;
}
