#include "cli/functions/scalar.h"

#include "base/text.h"

#include <errno.h>
#include <regex.h>

#define DIGITS "[0-9][0-9_]*"
#define EXPONENT "[eE][-+]?[0-9]+"
#define WHOLE "^[-+]?(0|[1-9][0-9_]*|0_*[0-7][0-7_]*|0b_*[01][01_]*|0x_*[0-9a-fA-F][0-9a-fA-F_]*)$"
#define REAL "^[-+]?((" DIGITS "\\.[0-9_]*|\\._*" DIGITS ")(" EXPONENT ")?|" DIGITS EXPONENT ")$"

static bool matches(const char *text, const char *pattern)
{
    regex_t compiled;
    INVARIANT(regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) == 0);
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

bool scalar_is_null(const struct node *node)
{
    return !node_is_given(node) || (node->plain && matches(node->text, "^(Null|NULL)$"));
}

/* Returns NULL if the number is too large. */
static json_t *number_of(const char *text, bool is_whole)
{
    SCRATCH_TEXT(digits) = text_copy(text);
    bool is_binary = is_whole && matches(text, "^[-+]?0b");
    char *end = digits;
    for (; *text; text++)
        if (*text != '_' && !(is_binary && *text == 'b'))
            *end++ = *text;
    *end = '\0';
    if (!is_whole)
        return json_real(strtod(digits, NULL));
    errno = 0;
    json_int_t whole = strtoll(digits, NULL, is_binary ? 2 : 0);
    return errno ? NULL : json_integer(whole);
}

static json_t *json_of_plain(const char *text)
{
    if (matches(text, "^(true|True|TRUE|yes|Yes|YES|on|On|ON)$"))
        return json_true();
    if (matches(text, "^(false|False|FALSE|no|No|NO|off|Off|OFF)$"))
        return json_false();
    bool is_whole = matches(text, WHOLE);
    return is_whole || matches(text, REAL) ? number_of(text, is_whole) : json_of_text(text);
}

enum err scalar_read_json(const struct node *node, json_t **json, struct error *error)
{
    if (scalar_is_null(node))
        *json = json_null();
    else if (node->kind == NODE_SCALAR)
        *json = node->plain ? json_of_plain(node->text) : json_of_text(node->text);
    else
        *json = node->kind == NODE_MAP ? json_object() : json_array();
    if (!*json)
        return node_fail(node, error, "This number is too large. Put it in quotes");
    node_each(child, node) {
        json_auto_t *value = NULL;
        TRY(scalar_read_json(child, &value, error));
        if (child->key)
            json_object_set(*json, child->key, value);
        else
            json_array_append(*json, value);
    }
    return OK;
}
