#include "cli/admin/arguments.h"
#include "cli/admin/value.h"

static const char *sample_of(const char *operand)
{
    static const char *const samples[][2] = {
        {"TOPIC", "my-topic"},
        {"SEGMENT", "segment://public/default/my-topic/0000-ffff-0"},
        {"NAMESPACE", "public/default"},
        {"TENANT", "public"},
        {"CLUSTER", "standalone"},
        {"POLICY", "my-policy"},
        {"GROUP", "my-group"},
        {"NAME", "my-topic"},
        {"FILE", "init.yaml"},
        {"TIME", "7d"},
        {"KIND", "lose_receipt"},
        {"ID", "1"},
        {"MESSAGE", "12:3"},
        {"PACKAGE", "function://public/default/my-package@1.0"},
    };
    for (size_t i = 0; i < LENGTH(samples); i++)
        if (text_equal(samples[i][0], operand))
            return samples[i][1];
    return "default";
}

void verb_print_example(const struct verb *verb, const char *path, FILE *out)
{
    fprintf(out, "  %s %s", path, names_first(verb->name).text);
    for (const char *at = verb->operands; *at && *at != '[';
         at += strcspn(at, " "), at += *at == ' ')
        fprintf(out, " %s", sample_of(names_first(at).text));
    bool chosen = false;
    verb_each_flag(flag, verb)
    {
        if (flag->need == NEED_EITHER ? chosen : !flag->sample)
            continue;
        chosen |= flag->need == NEED_EITHER;
        fprintf(out, " %s", names_first(flag->names).text);
        if (flag->kind > FLAG_OFF)
            fprintf(out, strchr(flag->sample, '*') ? " '%s'" : " %s", flag->sample);
    }
    fputc('\n', out);
}

static void print_flag(const struct flag *flag)
{
    static const char *const hints[FLAG_NAMESPACE + 1] = {
        [FLAG_BOOL] = ": true or false",
        [FLAG_OBJECT] = ", as a JSON object",
        [FLAG_BYTES] = ", as in 4096, 100K, 10M or 16G",
        [FLAG_MEGABYTES] = ", as in 10M, 16G or 2T",
        [FLAG_MILLIS] = ", as in 30s, 10m or 3h",
        [FLAG_SECONDS] = ", as in 30s, 10m, 3h or 2d",
        [FLAG_MINUTES] = ", as in 10m, 3h, 2d or 1w",
        [FLAG_AGO] = ", as in 30s, 10m, 3h or 2d",
        [FLAG_LIST] = ", separated by commas",
        [FLAG_TEXTS] = ". May be repeated",
        [FLAG_PAIR] = ", as key=value. May be repeated",
        [FLAG_PAIRS] = ", as key=value, separated by commas",
        [FLAG_ID] = ": ledgerId:entryId, earliest or latest",
    };
    fputs("  ", stdout);
    for (const char *at = flag->names; *at; at++)
        printf(*at == ' ' ? ",%c" : "%c", *at);
    printf("\n      %s%s", flag->summary, hints[flag->kind] ? hints[flag->kind] : "");
    if (flag->choices) {
        SCRATCH_TEXT(choices) = value_choices(flag);
        printf(": %s", choices);
    }
    if (flag->initial)
        printf(" [%s]", flag->initial);
    puts(flag->need == NEED_ALWAYS ? " (required)" : flag->need ? " (one of these)" : "");
}

void verb_print_help(const struct verb *verb, const char *path)
{
    printf("Usage: %s %s%s%s%s\n\n%s.\n", path, names_first(verb->name).text,
           *verb->operands ? " " : "", verb->operands, verb_flag(verb, 0) ? " [OPTIONS]" : "",
           verb->summary);
    if (strchr(verb->name, ' '))
        printf("Also called%s.\n", strchr(verb->name, ' '));
    printf("Request: %s\n\n", verb->request);
    verb_print_example(verb, path, stdout);
    if (verb_flag(verb, 0))
        puts("\nOptions:");
    verb_each_flag(flag, verb) print_flag(flag);
}
