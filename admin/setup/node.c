#include "admin/setup/node.h"

#include <ctype.h>

#include "base/text.h"

#include <stdio.h>

#define LONGEST_KEY_SHOWN 120

const struct node *node_get(const struct node *node, const char *key)
{
    node_each(child, node)
        if (child->key && text_equal(child->key, key))
            return child;
    return NULL;
}

static void write_path(const struct node *node, FILE *out)
{
    if (!node->parent)
        return;
    write_path(node->parent, out);
    if (node->key) {
        fprintf(out, "%s%.*s", node->parent->parent ? "." : "", LONGEST_KEY_SHOWN, node->key);
        return;
    }
    size_t place = 0;
    for (const struct node *other = node->parent->first; other != node; other = other->next)
        place++;
    fprintf(out, "[%zu]", place);
}

static char *written(void (*write)(const struct node *, FILE *), const struct node *node)
{
    char *text;
    size_t size;
    FILE *out = text_open(&text, &size);
    write(node, out);
    fclose(out);
    return text;
}

enum err node_blame(const struct node *node, struct error *error)
{
    SCRATCH_TEXT(path) = written(write_path, node);
    error_prefix(error, "line %d%s%s", node->line, *path ? ", " : "", path);
    return error->code;
}

/* Reading */

enum err node_expect(const struct node *node, enum node_kind kind, struct error *error)
{
    static const char *const names[] = {
        [NODE_SCALAR] = "one value", [NODE_LIST] = "a list", [NODE_MAP] = "keys with values"};
    if (!node_is_given(node) || node->kind == kind)
        return OK;
    if (node->kind == NODE_SCALAR)
        return node_fail(node, error, "Expected %s, not '%.60s'", names[kind], node->text);
    return node_fail(node, error, "Expected %s, not %s", names[kind], names[node->kind]);
}

enum err node_read_text(const struct node *node, const char **text, struct error *error)
{
    TRY(node_expect(node, NODE_SCALAR, error));
    if (node_is_given(node))
        *text = node->text;
    return OK;
}

static json_t *load_number(const char *text)
{
    json_auto_t *json = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    return json_is_number(json) ? json_incref(json) : NULL;
}

bool node_is_whole(const struct node *node, int64_t *number)
{
    if (!node || node->kind != NODE_SCALAR)
        return false;
    if (text_to_int(node->text, number))
        return true;
    json_auto_t *real = load_number(node->text);
    return real && json_read_int(real, "", INT64_MIN, INT64_MAX, number, &(struct error){0}) == OK;
}

enum err node_read_int(const struct node *node, int64_t low, int64_t high, int64_t *number,
                       struct error *error)
{
    int64_t whole;
    json_auto_t *value = node_is_whole(node, &whole) ? json_integer(whole) : node_to_json(node);
    return json_read_int(value, "It", low, high, number, error) ? node_blame(node, error) : OK;
}

enum err node_read_bool(const struct node *node, bool *truth, struct error *error)
{
    json_auto_t *value = node_to_json(node);
    return json_read_bool(value, "It", truth, error) ? node_blame(node, error) : OK;
}

enum err node_check_key(const struct node *node, const char *const *keys, struct error *error)
{
    int place = text_choice(node->key, keys);
    if (place >= 0 && text_equal(node->key, keys[place]))
        return OK;
    for (const char *const *key = keys; *key; key++)
        if (text_resembles(node->key, *key))
            return node_fail(node, error, "Unknown key. Did you mean %s?", *key);
    SCRATCH_TEXT(choices) = text_of_choices(keys);
    error_format(error, ERR_BAD_REQUEST, "Unknown key. It may be %s", choices);
    return node_blame(node, error);
}

enum err node_check_keys(const struct node *node, const char *const *keys, struct error *error)
{
    TRY(node_expect(node, NODE_MAP, error));
    node_each(child, node)
        TRY(node_check_key(child, keys, error));
    return OK;
}

enum err node_check_named(const struct node *node, struct error *error)
{
    if (node_is_given(node) && node->kind == NODE_SCALAR)
        return node_fail(node, error, "Expected a list of names, as in [%.60s]", node->text);
    if (!node || node->kind != NODE_LIST)
        TRY(node_expect(node, NODE_MAP, error));
    node_each(item, node) {
        if (!item->key && item->kind != NODE_SCALAR)
            return node_fail(item, error,
                             "A list holds bare names. To say more, write `NAME:` without the "
                             "dash, and the rest below it");
        const char *name = node_name(item);
        if (*name && (isspace((uint8_t)*name) || isspace((uint8_t)name[strlen(name) - 1])))
            return node_fail(item, error, "The name '%.60s' begins or ends with a space", name);
    }
    return OK;
}

const char *node_name(const struct node *node)
{
    return node->key ? node->key : node->text;
}

const struct node *node_body(const struct node *node)
{
    return node->key ? node : NULL;
}

/* Converting */

json_t *node_to_json(const struct node *node)
{
    if (!node_is_given(node))
        return node ? json_null() : NULL;
    if (node->kind == NODE_SCALAR)
        return json_of_text(node->text);
    json_t *json = node->kind == NODE_MAP ? json_object() : json_array();
    node_each(child, node)
        if (!child->key)
            json_array_append_new(json, node_to_json(child));
        else if (node_is_given(child))
            json_put(json, child->key, node_to_json(child));
    return json;
}

static void write_string(const char *text, FILE *out)
{
    json_auto_t *string = json_of_text(text);
    json_dumpf(string, out, JSON_ENCODE_ANY);
}

static bool is_number(const char *text)
{
    json_auto_t *json = load_number(text);
    return json != NULL;
}

static void write_json(const struct node *node, FILE *out)
{
    bool truth;
    if (node->kind == NODE_NULL) {
        fputs("null", out);
    } else if (node->kind != NODE_SCALAR) {
        fputc(node->kind == NODE_MAP ? '{' : '[', out);
        node_each(child, node) {
            if (child->key) {
                write_string(child->key, out);
                fputc(':', out);
            }
            write_json(child, out);
            fputs(child->next ? "," : "", out);
        }
        fputc(node->kind == NODE_MAP ? '}' : ']', out);
    } else if (node->plain && text_to_bool(node->text, &truth)) {
        fputs(truth ? "true" : "false", out);
    } else if (node->plain && is_number(node->text)) {
        fputs(node->text, out);
    } else {
        write_string(node->text, out);
    }
}

char *node_to_json_text(const struct node *node)
{
    return written(write_json, node);
}

enum err node_read_json(const struct node *node, json_t **json, struct error *error)
{
    SCRATCH_TEXT(text) = node_to_json_text(node);
    json_error_t problem;
    *json = json_loads(text, JSON_DECODE_ANY, &problem);
    return *json ? OK : node_fail(node, error, "%s. Put it in quotes", problem.text);
}
