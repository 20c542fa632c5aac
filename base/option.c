#include "base/option.h"

const struct option *option_find(const struct option *table, const char *name)
{
    for (const struct option *option = table; option->name; option++)
        if (text_equal(option->name, name) || (option->alias && text_equal(option->alias, name)))
            return option;
    return NULL;
}

const struct option *option_suggest(const struct option *table, const char *typed)
{
    for (const struct option *option = table; option->name; option++)
        if (text_resembles(typed, option->name))
            return option;
    return NULL;
}

static enum err set_number(const struct option *option, void *field, const char *text,
                           struct error *error)
{
    bool is_whole = option->type == OPTION_INT;
    unsigned rules = option->unit && option->min == -1 ? QUANTITY_LIMIT : 0;
    int64_t whole = 0;
    double real = 0;
    enum err err = is_whole ? quantity_parse(text, option->unit, rules, &whole, error)
                            : quantity_parse_real(text, option->unit, rules, &real, error);
    if (err && option->unit)
        return error_prefix(error, "%s", option->name);
    if (err || (is_whole ? whole < option->min || whole > option->max
                         : real < (double)option->min || real > (double)option->max))
        return error_set(error, ERR_INVALID,
                         "%s must be a %snumber from %" PRId64 " to %" PRId64 ", not '%s'",
                         option->name, is_whole ? "whole " : "", option->min, option->max, text);
    if (is_whole)
        *(int64_t *)field = whole;
    else
        *(double *)field = real;
    return OK;
}

static enum err set_choice(const struct option *option, int *field, const char *text,
                           struct error *error)
{
    int choice = text_choice(text, option->choices);
    if (choice >= 0) {
        *field = choice;
        return OK;
    }
    SCRATCH_TEXT(choices) = text_of_choices(option->choices);
    error_format(error, ERR_INVALID, "%s must be %s, not '%s'", option->name, choices, text);
    return ERR_INVALID;
}

enum err option_set(const struct option *option, void *values, const char *text,
                    struct error *error)
{
    void *field = (char *)values + option->offset;
    bool truth;
    if (option->check)
        TRY(option->check(option->name, text, error));
    switch (option->type) {
    case OPTION_INT:
    case OPTION_REAL:
        return set_number(option, field, text, error);
    case OPTION_CHOICE:
        return set_choice(option, field, text, error);
    case OPTION_BOOL:
        if (!text_to_bool(text, &truth))
            return error_set(error, ERR_INVALID, "%s must be true or false, not '%s'", option->name,
                             text);
        *(bool *)field = truth;
        break;
    case OPTION_TEXT:
        free(*(char **)field);
        *(char **)field = text_copy(text);
        break;
    case OPTION_TEXTS:
        vec_push(&((struct texts *)field)->list, text_copy(text));
        break;
    }
    return OK;
}

char *option_format(const struct option *option, const void *values)
{
    const void *field = (const char *)values + option->offset;
    switch (option->type) {
    case OPTION_BOOL:
        return text_copy(*(const bool *)field ? "true" : "false");
    case OPTION_INT:
        return text_format("%" PRId64, *(const int64_t *)field);
    case OPTION_REAL:
        return text_format("%.12g", *(const double *)field);
    case OPTION_CHOICE:
        return text_copy(option->choices[*(const int *)field]);
    case OPTION_TEXT:
        return text_copy(*(char *const *)field ? *(char *const *)field : "");
    default: {
        const struct texts *texts = field;
        return text_joined((const char *const *)texts->list.items, texts->list.count, ", ");
    }
    }
}

void options_init(const struct option *table, void *values)
{
    struct error error;
    for (const struct option *option = table; option->name; option++)
        INVARIANT(!option->initial || option_set(option, values, option->initial, &error) == OK);
}

void texts_free(struct texts *texts)
{
    vec_each(text, &texts->list)
        free(*text);
    vec_free(&texts->list);
}

void options_free(const struct option *table, void *values)
{
    for (const struct option *option = table; option->name; option++) {
        void *field = (char *)values + option->offset;
        if (option->type == OPTION_TEXT) {
            free(*(char **)field);
            *(char **)field = NULL; /* several rows may share it */
        } else if (option->type == OPTION_TEXTS) {
            texts_free(field);
        }
    }
}

bool arguments_next(struct arguments *arguments)
{
    if (*arguments->rest && !arguments->flags_ended && text_equal(*arguments->rest, "--")) {
        arguments->flags_ended = true;
        arguments->rest++;
    }
    if (!*arguments->rest)
        return false;
    const char *word = *arguments->rest++;
    bool is_flag = !arguments->flags_ended && word[0] == '-' && word[1];
    size_t size = is_flag ? strcspn(word, "=") : 0;
    arguments->operand = is_flag ? NULL : word;
    arguments->flag = text_short("%.*s", (int)size, word);
    arguments->attached = is_flag && word[size] ? word + size + 1 : NULL;
    return true;
}

enum err arguments_take_value(struct arguments *arguments, bool is_switch, const char **value,
                              struct error *error)
{
    if (arguments->attached || is_switch)
        *value = arguments->attached ? arguments->attached : "true";
    else if (*arguments->rest)
        *value = *arguments->rest++;
    else
        return error_set(error, ERR_INVALID, "%s needs a value", arguments->flag.text);
    return OK;
}

enum err arguments_take_option(struct arguments *arguments, const struct option *table,
                               void *values, const char *also_meant, struct error *error)
{
    const char *name = arguments->flag.text, *value;
    const struct option *option = option_find(table, name);
    if (option) {
        TRY(arguments_take_value(arguments, option->type == OPTION_BOOL, &value, error));
        return option_set(option, values, value, error);
    }
    option = option_suggest(table, name);
    if (*also_meant || option)
        return error_set(error, ERR_INVALID, "Unknown option %s. Did you mean %s?", name,
                         *also_meant ? also_meant : option->name);
    return error_set(error, ERR_INVALID, "Unknown option %s. Try --help", name);
}

enum err options_parse_arguments(const struct option *table, void *values, char **words,
                                 struct texts *operands, struct error *error)
{
    for (struct arguments arguments = {.rest = words}; arguments_next(&arguments);) {
        if (!arguments.operand)
            TRY(arguments_take_option(&arguments, table, values, "", error));
        else if (operands)
            vec_push(&operands->list, text_copy(arguments.operand));
        else
            return error_set(error, ERR_INVALID, "Unexpected argument '%s'. Try --help",
                             arguments.operand);
    }
    return OK;
}

bool options_ask_for_help(char **arguments)
{
    for (; *arguments; arguments++)
        if (text_equal(*arguments, "--help") || text_equal(*arguments, "-h"))
            return true;
    return false;
}

void options_print_help(const struct option *table, FILE *out)
{
    for (const struct option *option = table; option->name; option++) {
        fprintf(out, "  %s%s%s\n      %s", option->alias ? option->alias : "",
                option->alias ? ", " : "", option->name, option->summary);
        if (option->choices) {
            SCRATCH_TEXT(choices) = text_of_choices(option->choices);
            fprintf(out, ": %s", choices);
        }
        if (option->initial)
            fprintf(out, " [%s]", option->initial);
        fputc('\n', out);
    }
}
