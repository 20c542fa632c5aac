/* From a command line to a call's values, query and body. */
#include "cli/admin/arguments.h"

#include "cli/admin/value.h"

#include <ctype.h>

const struct flag *verb_flag(const struct verb *verb, size_t place)
{
    const struct flag *tables[] = {verb->flags, verb->more_flags};
    for (size_t i = 0; i < LENGTH(tables); i++)
        for (const struct flag *flag = tables[i]; flag && flag->names; flag++)
            if (place-- == 0)
                return flag;
    return NULL;
}

static const struct flag *find_flag(const struct verb *verb, const char *name)
{
    verb_each_flag(flag, verb) if (names_include(flag->names, name)) return flag;
    return NULL;
}

/* Returns what has been given so far for a flag. */
static json_t *given_for(const json_t *given, const struct flag *flag)
{
    return json_object_get(given, flag->names);
}

/* A list or a map grows when it is repeated. Anything else is replaced. */
static json_t *merged(json_t *earlier, json_t *later)
{
    bool grown = json_array_extend(earlier, later) == 0 || json_object_update(earlier, later) == 0;
    return grown ? earlier : later;
}

static enum err give(struct call *call, json_t *given, const struct flag *flag, const char *text)
{
    json_t *value;
    if (value_parse(flag, text, &value, call->error) != OK)
        return error_prefix(call->error, "%s", names_first(flag->names).text);
    json_object_set(given, flag->names, merged(given_for(given, flag), call_keep(call, value)));
    return OK;
}

enum err call_set(struct call *call, const char *key, enum flag_kind kind, const char *text)
{
    json_t *value;
    TRY(value_parse(&(struct flag){.kind = kind}, text, &value, call->error));
    json_put(call->values, key, value);
    return OK;
}

static enum err read_operand(struct call *call, const char **wanted, const char *word)
{
    if (!**wanted)
        return error_set(call->error, ERR_BAD_REQUEST, "Unexpected argument '%s'. Try --help",
                         word);
    *wanted += **wanted == '[';
    struct short_text key = text_short("%.*s", (int)strcspn(*wanted, "] "), *wanted);
    *wanted += strcspn(*wanted, " ");
    *wanted += **wanted == ' ';
    if (!*word)
        return error_set(call->error, ERR_BAD_REQUEST, "%s is empty", key.text);
    for (char *at = key.text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return call_set(call, key.text,
                    text_equal(key.text, "topic")       ? FLAG_TOPIC
                    : text_equal(key.text, "namespace") ? FLAG_NAMESPACE
                                                        : FLAG_TEXT,
                    word);
}

/* Returns the verb's flag that `typed` may be a slip for, or an empty text. */
static struct short_text suggest_flag(const struct verb *verb, const char *typed)
{
    struct short_text meant = {0};
    verb_each_flag(flag, verb)
    {
        if (text_resembles(typed, names_first(flag->names).text))
            meant = names_first(flag->names);
    }
    return meant;
}

static enum err read_flag(struct call *call, json_t *given, struct arguments *arguments,
                          bool after_verb)
{
    const char *name = arguments->flag.text, *text;
    const struct flag *flag = after_verb ? find_flag(call->verb, name) : NULL;
    if (flag ? arguments_take_value(arguments, flag->kind <= FLAG_OFF, &text, call->error)
             : arguments_take_option(arguments, admin_options, &call->options,
                                     suggest_flag(call->verb, name).text, call->error))
        return call->error->code = ERR_BAD_REQUEST;
    return flag ? give(call, given, flag, text) : OK;
}

static enum err check_needs(struct call *call, const json_t *given)
{
    const char *either = NULL;
    int chosen = 0;
    verb_each_flag(flag, call->verb)
    {
        struct short_text name = names_first(flag->names);
        const json_t *value = given_for(given, flag);
        if (flag->need == NEED_ALWAYS && !value)
            return error_set(call->error, ERR_BAD_REQUEST, "Give %s. Try --help", name.text);
        if (flag->with && value && !given_for(given, find_flag(call->verb, flag->with)))
            return error_set(call->error, ERR_BAD_REQUEST, "%s needs %s", name.text, flag->with);
        if (flag->need == NEED_EITHER) {
            either =
                call_format(call, "%s%s%s", either ? either : "", either ? " or " : "", name.text);
            chosen += value != NULL;
        }
    }
    if (either && chosen != 1)
        return error_set(call->error, ERR_BAD_REQUEST, "Give either %s", either);
    return OK;
}

static void place_in_body(struct call *call, const char *field, json_t *value)
{
    if (!*field) {
        call->body = merged(call->body, value);
        return;
    }
    if (!call->body)
        call->body = call_keep(call, json_object());
    json_t *object = call->body;
    for (size_t size; field[size = strcspn(field, ".")]; field += size + 1) {
        if (!json_object_getn(object, field, size))
            json_object_setn_new(object, field, size, json_object());
        object = json_object_getn(object, field, size);
    }
    json_object_set(object, field, value);
}

static enum err place(struct call *call, const struct flag *flag, json_t *value)
{
    if (*flag->key == '.')
        place_in_body(call, flag->key + 1, value);
    else if (*flag->key == '?')
        json_object_set(call->query, flag->key + 1, value);
    else if (json_is_string(value) && json_string_length(value) == 0)
        /* It would leave a path that means something else. */
        return error_set(call->error, ERR_BAD_REQUEST, "%s is empty",
                         names_first(flag->names).text);
    else
        json_object_set(call->values, flag->key, value);
    return OK;
}

enum err call_parse(struct call *call, char **words, char **after_verb)
{
    json_t *given = call_keep(call, json_object());
    const char *wanted = call->verb->operands;
    for (struct arguments arguments = {.rest = words}; arguments_next(&arguments);)
        TRY(arguments.operand ? read_operand(call, &wanted, arguments.operand)
                              : read_flag(call, given, &arguments, arguments.rest > after_verb));
    if (*wanted && *wanted != '[')
        return error_set(call->error, ERR_BAD_REQUEST, "Give %s. Try --help", wanted);
    TRY(check_needs(call, given));

    call->body = call_keep(call, json_of_literal(call->verb->body));
    verb_each_flag(flag, call->verb)
    {
        if (flag->initial && !given_for(given, flag))
            TRY(give(call, given, flag, flag->initial));
        if (flag->key && given_for(given, flag))
            TRY(place(call, flag, given_for(given, flag)));
    }
    return OK;
}
