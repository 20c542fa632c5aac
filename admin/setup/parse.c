/* From text to nodes, within bounds. */
#include "admin/setup/node.h"
#include "admin/setup/setup.h"
#include "base/file.h"

#include <yaml.h>

/* The bounds count what an alias stands for each time that it is used. */
#define DEEPEST 64
#define MOST_NODES 1000000
#define MOST_TEXT (64 * MIB)

struct builder {
    struct setup *setup;
    struct node *open; /* the list or map that is being filled */
    struct node key;   /* of a map's next value, once it has a `text` */
    int depth;
    int64_t nodes, text_bytes;
    struct map anchors;
    const char *open_anchors[DEEPEST + 1];
    struct error *error;
};

static enum err fail(const struct builder *builder, int line, const char *reason)
{
    return error_set(builder->error, ERR_BAD_REQUEST, "line %d: %s", line, reason);
}

static void adopt(struct node *parent, struct node *child)
{
    child->parent = parent;
    child->next = NULL;
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
}

/* Makes a childless copy of `model`. */
static enum err make(struct builder *builder, const struct node *model, int depth, int line,
                     struct node **made)
{
    builder->text_bytes +=
        (model->key ? strlen(model->key) : 0) + (model->text ? strlen(model->text) : 0);
    if (depth >= DEEPEST)
        return fail(builder, line, text_short("This is nested more than %d deep", DEEPEST).text);
    if (++builder->nodes > MOST_NODES || builder->text_bytes > MOST_TEXT)
        return error_set(builder->error, ERR_TOO_LARGE,
                         "line %d: With its aliases written out, a document may have at most %d "
                         "values, of %" PRId64 " MiB in all",
                         line, MOST_NODES, MOST_TEXT / MIB);
    *made = arena_allocate(&builder->setup->arena, sizeof(**made));
    **made = *model;
    (*made)->parent = (*made)->first = (*made)->last = (*made)->next = NULL;
    return OK;
}

/* Places the next key or value. `*added` lasts as long as the document. */
static enum err add(struct builder *builder, struct node model, struct node **added)
{
    struct node *open = builder->open;
    bool is_key = open && open->kind == NODE_MAP && !builder->key.text;
    if (is_key && !model.text)
        return fail(builder, model.line, "A key must be text");
    if (!open && builder->setup->root)
        return fail(builder, model.line, "A file holds one document, and this starts a second");
    model.key = builder->key.text;
    model.merges = model.key && builder->key.plain && text_equal(model.key, "<<");
    model.line = model.key ? builder->key.line : model.line;
    TRY(make(builder, &model, builder->depth, model.line, added));

    builder->key = is_key ? model : (struct node){0};
    if (!open)
        builder->setup->root = *added;
    else if (!is_key)
        adopt(open, *added);
    return OK;
}

static enum err add_scalar(struct builder *builder, int line, struct slice text, bool plain,
                           const char *anchor)
{
    static const char *const nulls[] = {"", "~", "null", NULL};
    if (memchr(text.data, '\0', text.size))
        return fail(builder, line, "Text cannot hold a NUL. A message can, as base64");
    struct node model = {
        NODE_SCALAR, line, plain,
        .text = arena_text(&builder->setup->arena, (const char *)text.data, text.size)};
    if (plain && text_choice(model.text, nulls) >= 0)
        model.kind = NODE_NULL;
    struct node *node;
    TRY(add(builder, model, &node));
    if (anchor)
        map_set_bytes(&builder->anchors, anchor, strlen(anchor), node);
    return OK;
}

static enum err open_container(struct builder *builder, int line, enum node_kind kind,
                               const char *anchor)
{
    struct node *node;
    TRY(add(builder, (struct node){.kind = kind, .line = line}, &node));
    builder->open = node;
    builder->open_anchors[++builder->depth] =
        anchor ? arena_text(&builder->setup->arena, anchor, strlen(anchor)) : NULL;
    return OK;
}

/* Moves over the keys of `source` that `map` lacks. */
static enum err merge(struct node *map, struct node *source, struct map *keys, struct error *error)
{
    TRY(node_expect(source, NODE_MAP, error));
    for (struct node *child = source->first, *next; child; child = next) {
        next = child->next;
        if (!map_get(keys, child->key)) {
            map_put(keys, child->key, child);
            adopt(map, child);
        }
    }
    return OK;
}

static enum err settle_keys(struct node *map, struct map *keys, struct error *error)
{
    struct node *merged = NULL, *child = map->first;
    map->first = map->last = NULL;
    for (struct node *next; child; child = next) {
        next = child->next;
        const struct node *earlier = child->merges ? merged : map_get(keys, child->key);
        if (earlier)
            return node_fail(child, error, "This key is also on line %d", earlier->line);
        if (child->merges) {
            merged = child;
        } else {
            map_put(keys, child->key, child);
            adopt(map, child);
        }
    }
    if (merged && merged->kind != NODE_LIST)
        return merge(map, merged, keys, error);
    for (struct node *source = merged ? merged->first : NULL; source; source = source->next)
        TRY(merge(map, source, keys, error));
    return OK;
}

static enum err copy_children(struct builder *builder, struct node *to, const struct node *from,
                              int depth, int line)
{
    node_each(child, from) {
        struct node *copy;
        TRY(make(builder, child, depth, line, &copy));
        adopt(to, copy);
        TRY(copy_children(builder, copy, child, depth + 1, line));
    }
    return OK;
}

/* An anchor counts from its container's end, so nothing can contain itself. It names a copy, since
 * a merge takes the original apart. */
static enum err close_container(struct builder *builder)
{
    struct node *node = builder->open;
    struct map keys = {0};
    enum err err = node->kind == NODE_MAP ? settle_keys(node, &keys, builder->error) : OK;
    map_clear(&keys, NULL);
    const char *anchor = builder->open_anchors[builder->depth--];
    builder->open = node->parent;
    if (err || !anchor)
        return err;
    struct node *copy;
    TRY(make(builder, node, 0, node->line, &copy));
    map_set_bytes(&builder->anchors, anchor, strlen(anchor), copy);
    return copy_children(builder, copy, node, 1, node->line);
}

static enum err add_alias(struct builder *builder, int line, const char *anchor)
{
    const struct node *original = map_get_bytes(&builder->anchors, anchor, strlen(anchor));
    if (!original)
        return error_set(builder->error, ERR_BAD_REQUEST,
                         "line %d: No anchor &%.60s ends before this. Text that starts with * "
                         "needs quotes",
                         line, anchor);
    struct node model = *original, *node;
    model.line = line;
    TRY(add(builder, model, &node));
    return copy_children(builder, node, original, builder->depth + 1, line);
}

/* YAML */

static enum err check_tag(const struct builder *builder, int line, const yaml_char_t *tag)
{
    if (tag && !text_equal((const char *)tag, YAML_STR_TAG))
        return fail(builder, line, "Tags are not supported. Text that starts with ! needs quotes");
    return OK;
}

static enum err take_event(struct builder *builder, const yaml_event_t *event)
{
    int line = (int)event->start_mark.line + 1;
    const __typeof__(event->data) *data = &event->data;
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        TRY(check_tag(builder, line, data->scalar.tag));
        if (!builder->open && data->scalar.length == 0)
            return OK; /* an empty document, as after a closing --- */
        return add_scalar(builder, line, slice_of(data->scalar.value, data->scalar.length),
                          data->scalar.plain_implicit, (const char *)data->scalar.anchor);
    case YAML_SEQUENCE_START_EVENT:
        TRY(check_tag(builder, line, data->sequence_start.tag));
        return open_container(builder, line, NODE_LIST, (const char *)data->sequence_start.anchor);
    case YAML_MAPPING_START_EVENT:
        TRY(check_tag(builder, line, data->mapping_start.tag));
        return open_container(builder, line, NODE_MAP, (const char *)data->mapping_start.anchor);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return builder->open ? close_container(builder) : OK;
    case YAML_ALIAS_EVENT:
        return add_alias(builder, line, (const char *)data->alias.anchor);
    default:
        return OK;
    }
}

/* Guesses at the mistakes for which libyaml's complaint is far from the cause. */
static const char *likely_cause(struct slice text)
{
    static const char *const causes[][2] = {
        {"```", ". Remove the Markdown fence"},
        {"\n\t", ". Indent with spaces, not tabs"},
        {"\xc2\xa0", ". The file has non-breaking spaces, which YAML does not take for spaces"},
        {"// ", ". A comment starts with #, not //"},
    };
    for (size_t i = 0; i < LENGTH(causes); i++)
        if (memmem(text.data, text.size, causes[i][0], strlen(causes[i][0])))
            return causes[i][1];
    return "";
}

static enum err syntax_error(const yaml_parser_t *parser, struct slice text, struct error *error)
{
    if (parser->error == YAML_READER_ERROR) {
        size_t line = 1;
        for (size_t i = 0; i < parser->problem_offset && i < text.size; i++)
            line += text.data[i] == '\n';
        return error_set(error, ERR_BAD_REQUEST, "line %zu: %s. The file must be UTF-8 text", line,
                         parser->problem);
    }
    struct short_text context = {""};
    if (parser->context && parser->context_mark.line < parser->problem_mark.line)
        context = text_short(", in what starts on line %zu", parser->context_mark.line + 1);
    return error_set(error, ERR_BAD_REQUEST, "line %zu, column %zu: %s%s%s",
                     parser->problem_mark.line + 1, parser->problem_mark.column + 1,
                     parser->problem ? parser->problem : "Out of memory", context.text,
                     likely_cause(text));
}

static enum err read_yaml(struct builder *builder, struct slice text)
{
    yaml_parser_t parser;
    INVARIANT(yaml_parser_initialize(&parser));
    yaml_parser_set_input_string(&parser, text.size ? text.data : (const uint8_t *)"", text.size);
    enum err err = OK;
    for (bool ended = false; !ended && !err;) {
        yaml_event_t event;
        err = yaml_parser_parse(&parser, &event) ? take_event(builder, &event)
                                                 : syntax_error(&parser, text, builder->error);
        ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return err;
}

/* JSON is read token by token, once jansson has passed it. libyaml misreads some JSON, such as a
 * pair of surrogates, and jansson keeps no lines. */

static json_t *load_json(struct slice text, int flags, size_t *used)
{
    json_error_t outcome;
    json_t *json = json_loadb((const char *)text.data, text.size,
                              flags | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &outcome);
    *used = outcome.position;
    return json;
}

static enum err take_token(struct builder *builder, int line, struct slice rest, size_t *used)
{
    static const char separators[] = " \t\r\n,:]}";
    int first = rest.data[0];
    *used = 1;
    if (first == '{' || first == '[')
        return open_container(builder, line, first == '{' ? NODE_MAP : NODE_LIST, NULL);
    if (first == '}' || first == ']')
        return builder->open ? close_container(builder) : OK;
    if (strchr(separators, first))
        return OK;
    if (first != '"') {
        while (!strchr(separators, rest.data[*used]))
            ++*used;
        return add_scalar(builder, line, slice_part(rest, 0, *used), true, NULL);
    }
    json_auto_t *string = load_json(rest, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, used);
    return add_scalar(builder, line,
                      slice_of(json_string_value(string), json_string_length(string)), false, NULL);
}

static enum err read_text(struct builder *builder, struct slice text)
{
    struct slice rest = slice_without_bom(text);
    size_t used;
    json_auto_t *json = load_json(rest, 0, &used);
    if (!json)
        return read_yaml(builder, text);
    for (int line = 1; rest.size > 0; rest = slice_from(rest, used)) {
        line += rest.data[0] == '\n';
        TRY(take_token(builder, line, rest, &used));
    }
    return OK;
}

enum err setup_parse(struct slice text, struct setup **parsed, struct error *error)
{
    if (text.size > LARGEST_SETUP)
        return error_set(error, ERR_TOO_LARGE, "The document exceeds the limit of %" PRId64 " MiB",
                         LARGEST_SETUP / MIB);
    struct builder builder = {.setup = NEW(struct setup), .error = error};
    enum err err = read_text(&builder, text);
    map_clear(&builder.anchors, NULL);
    if (err)
        setup_free(builder.setup);
    else
        *parsed = builder.setup;
    return err;
}

enum err setup_read_file(const char *path, struct setup **parsed, struct error *error)
{
    char *text;
    size_t size;
    TRY(file_read(path, &text, &size, error));
    enum err err = setup_parse(slice_of(text, size), parsed, error);
    free(text);
    return err ? error_prefix(error, "%s", path) : OK;
}

bool setup_is_empty(const struct setup *setup)
{
    return !setup->root;
}

void setup_make_standing(struct setup *setup)
{
    setup->standing = true;
}

void setup_hold_messages(struct setup *setup)
{
    json_replace(&setup->held, json_object());
}

void setup_free(struct setup *setup)
{
    if (!setup)
        return;
    json_decref(setup->held);
    arena_free(&setup->arena);
    free(setup);
}
