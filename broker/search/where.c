#include "broker/search/where.h"

#include "base/json_scan.h"

#include <ctype.h>
#include <strings.h>

#define DEEPEST_WHERE 32
#define SHOWN_AROUND 50 /* bytes on each side of a mistake */

enum test {
    ANY_OF,
    ALL_OF,
    NONE_OF,
    EXISTS,
    CONTAINS,
    COMPARES,
};

/* A comparison holds for a set of these outcomes. */
enum {
    LESS = 1,
    SAME = 2,
    GREATER = 4,
    UNLIKE = 8, /* they have no order, and are not the same */
};

struct step {
    const struct step *next;
    struct slice name; /* without data for an item */
    int64_t item;      /* -1 for every item or member */
};

struct where {
    enum test test;
    const struct where *parts, *next; /* of the first three tests */

    enum {
        IN_VALUE,
        IN_OUTCOME,
        IN_HEAD
    } root;
    const struct step *path;
    unsigned outcomes;
    bool is_string;
    struct slice literal; /* what a string holds, or else its JSON */
};

/* The first is the value, and the next two are the outcome. */
static const char *const fields[] = {"value",          "format",        "problem",    "key",
                                     "properties",     "topic",         "id",         "index",
                                     "size",           "publishTime",   "eventTime",  "deliverAt",
                                     "chunks",         "producerName",  "sequenceId", "orderingKey",
                                     "replicatedFrom", "schemaVersion", "compacted",  "transaction",
                                     "encrypted",      "unreadable",    NULL};

/* Parsing. Each take_ function steps past what it has read, and past the spaces after it. */

struct parser {
    const char *text, *at;
    struct arena *arena;
    struct error *error;
    int depth;
};

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static int count_characters(const char *from, const char *end)
{
    int count = 0;
    for (; from < end; from++)
        count += !continues_character(*from);
    return count;
}

static enum err mistake(const struct parser *parser, const char *what)
{
    const char *from = parser->at - min(parser->at - parser->text, SHOWN_AROUND);
    while (from < parser->at && continues_character(*from))
        from++;
    size_t size = strnlen(from, parser->at - from + SHOWN_AROUND);
    while (continues_character(from[size]))
        size++;
    char *shown = arena_text(parser->arena, from, size);
    for (char *at = shown; *at; at++)
        *at = (char)(iscntrl((uint8_t)*at) ? ' ' : *at);
    return error_set(parser->error, ERR_BAD_REQUEST, "%s, at column %d\n  %s\n  %*s^", what,
                     count_characters(parser->text, parser->at) + 1, shown,
                     count_characters(from, parser->at), "");
}

static void step_over(struct parser *parser, size_t size)
{
    for (parser->at += size; isspace((uint8_t)*parser->at);)
        parser->at++;
}

static size_t name_size(const char *at)
{
    size_t size = 0;
    while (isalnum((uint8_t)at[size]) || at[size] & 0x80 || (at[size] && strchr("_$-", at[size])))
        size++;
    return size;
}

/* Takes a sign, or a whole word in any letter case. */
static bool take(struct parser *parser, const char *token)
{
    size_t size = strlen(token);
    bool found = strncasecmp(parser->at, token, size) == 0 &&
                 (!isalpha((uint8_t)*token) || name_size(parser->at) == size);
    if (found)
        step_over(parser, size);
    return found;
}

static bool is_at_string(const struct parser *parser)
{
    return *parser->at == '"' || *parser->at == '\'';
}

/* A string has JSON's escapes in double quotes, and none in single ones. */
static enum err take_string(struct parser *parser, struct slice *string)
{
    bool raw = *parser->at == '\'';
    const char *end = strchr(parser->at + 1, '\'');
    size_t size = !raw  ? json_scan_string_size(slice_of_text(parser->at))
                  : end ? (size_t)(end - parser->at) + 1
                        : 0;
    struct slice quoted = slice_of(parser->at, size);
    if (size == 0)
        return mistake(parser, "this string has no closing quote");
    if (!raw && json_scan_check(quoted, parser->error) != OK)
        return mistake(parser, "this string has a bad escape, or a control character");
    *string = raw ? slice_part(quoted, 1, size - 2) : json_scan_string(quoted, parser->arena);
    step_over(parser, size);
    return OK;
}

static enum err take_literal(struct parser *parser, struct where *where)
{
    static const char *const words[] = {"true", "false", "null"};
    where->is_string = is_at_string(parser);
    if (where->is_string)
        return take_string(parser, &where->literal);
    for (size_t i = 0; i < LENGTH(words); i++)
        if (take(parser, words[i])) {
            where->literal = slice_of_text(words[i]);
            return OK;
        }
    where->literal = slice_of(parser->at, json_scan_number_size(slice_of_text(parser->at)));
    if (where->literal.size == 0 || name_size(parser->at + where->literal.size) > 0)
        return mistake(parser, "expected a string in quotes, a number, true, false or null");
    step_over(parser, where->literal.size);
    return OK;
}

static enum err take_name(struct parser *parser, struct step *step)
{
    step->name = slice_of(parser->at, name_size(parser->at));
    if (step->name.size == 0)
        return mistake(parser, "expected the name of a field");
    step_over(parser, step->name.size);
    return OK;
}

static enum err take_subscript(struct parser *parser, struct step *step)
{
    size_t digits = strspn(parser->at, "0123456789");
    if (is_at_string(parser)) {
        TRY(take_string(parser, &step->name));
    } else if (digits > 0) {
        step->item = strtoll(parser->at, NULL, 10);
        step_over(parser, digits);
    } else if (!take(parser, "*")) {
        return mistake(parser, "expected a number, a name in quotes, or *");
    }
    return take(parser, "]") ? OK : mistake(parser, "expected ]");
}

static enum err refuse_field(struct parser *parser, struct slice name)
{
    const char *typed = arena_text(parser->arena, (const char *)name.data, min(name.size, 60));
    parser->at = (const char *)name.data;
    for (const char *const *field = fields; *field; field++)
        if (strlen(*field) > 3 && text_resembles(typed, *field))
            return mistake(
                parser, arena_format(parser->arena, "a message has no such field. Try %s", *field));
    return mistake(parser,
                   arena_format(parser->arena, "a message has no such field. Try value.%s", typed));
}

static struct step *new_step(struct parser *parser)
{
    struct step *step = arena_allocate(parser->arena, sizeof(*step));
    *step = (struct step){.item = -1};
    return step;
}

static enum err take_path(struct parser *parser, struct where *where)
{
    struct step *first = new_step(parser), *last = first;
    TRY(take_name(parser, first));
    size_t field = 0;
    while (fields[field] && !slice_is(first->name, fields[field]))
        field++;
    if (!fields[field])
        return refuse_field(parser, first->name);
    for (bool named; (named = take(parser, ".")) || take(parser, "[");) {
        struct step *step = new_step(parser);
        TRY((named ? take_name : take_subscript)(parser, step));
        last->next = step;
        last = step;
    }
    where->root = field == 0 ? IN_VALUE : field <= 2 ? IN_OUTCOME : IN_HEAD;
    where->path = where->root == IN_VALUE ? first->next : first;
    return OK;
}

static enum err take_test(struct parser *parser, struct where *where)
{
    /* A longer operator comes before one that it starts with. */
    static const struct {
        const char *token;
        enum test test;
        unsigned outcomes;
    } operators[] = {
        {"==", COMPARES, SAME},        {"=", COMPARES, SAME},
        {"<=", COMPARES, LESS | SAME}, {">=", COMPARES, GREATER | SAME},
        {"<", COMPARES, LESS},         {">", COMPARES, GREATER},
        {"contains", CONTAINS, SAME},  {"!=", COMPARES, LESS | GREATER | UNLIKE},
        {"exists", EXISTS, 0},
    };
    TRY(take_path(parser, where));
    for (size_t i = 0; i < LENGTH(operators); i++)
        if (take(parser, operators[i].token)) {
            where->test = operators[i].test;
            where->outcomes = operators[i].outcomes;
            return where->test == EXISTS ? OK : take_literal(parser, where);
        }
    return mistake(parser, "expected =, !=, <, <=, >, >=, contains or exists");
}

static struct where *new_where(struct parser *parser, enum test test)
{
    struct where *where = arena_allocate(parser->arena, sizeof(*where));
    *where = (struct where){.test = test};
    return where;
}

static enum err take_list(struct parser *parser, enum test test, struct where **taken);

static enum err take_one(struct parser *parser, struct where **taken)
{
    if (parser->depth == DEEPEST_WHERE)
        return mistake(parser, "the condition is nested too deep");
    parser->depth++;
    if (take(parser, "(")) {
        TRY(take_list(parser, ANY_OF, taken));
        if (!take(parser, ")"))
            return mistake(parser, "expected and, or, or )");
    } else if (take(parser, "not")) {
        struct where *denied = NULL;
        TRY(take_one(parser, &denied));
        *taken = new_where(parser, NONE_OF);
        (*taken)->parts = denied;
    } else {
        TRY(take_test(parser, *taken = new_where(parser, EXISTS)));
    }
    parser->depth--;
    return OK;
}

static enum err take_list(struct parser *parser, enum test test, struct where **taken)
{
    const struct where **link = &(*taken = new_where(parser, test))->parts;
    do {
        struct where *part = NULL;
        TRY(test == ANY_OF ? take_list(parser, ALL_OF, &part) : take_one(parser, &part));
        INVARIANT(part);
        *link = part;
        link = &part->next;
    } while (take(parser, test == ANY_OF ? "or" : "and"));
    return OK;
}

enum err where_parse(const char *text, struct arena *arena, const struct where **where,
                     struct error *error)
{
    if (strlen(text) > LONGEST_WHERE || !text_is_utf8(text))
        return error_set(error, ERR_BAD_REQUEST, "it must be at most %d bytes of UTF-8",
                         LONGEST_WHERE);
    text = arena_copy(arena, text);
    struct parser parser = {text, text, arena, error, 0};
    struct where *taken;
    step_over(&parser, 0);
    TRY(take_list(&parser, ANY_OF, &taken));
    *where = taken;
    return *parser.at ? mistake(&parser, "expected and, or, or the end") : OK;
}

/* Testing */

static unsigned outcome_of(int order)
{
    return order < 0 ? LESS : order > 0 ? GREATER : SAME;
}

/* A string that holds a number counts as one, since every property is a string. */
static unsigned compare(const struct where *where, struct slice value, struct arena *arena)
{
    struct slice literal = where->literal;
    bool is_string = json_scan_first(value) == '"';
    struct slice text = is_string ? json_scan_string(value, arena) : value;
    if (!where->is_string && json_scan_is_number(literal) && json_scan_is_number(text))
        return outcome_of(json_scan_compare_numbers(text, literal));
    if (where->is_string && is_string)
        return outcome_of(memcmp(text.data, literal.data, min(text.size, literal.size))
                              ?: order_of(text.size, literal.size));
    return !where->is_string && slice_equal(value, literal) ? SAME : UNLIKE;
}

static bool passes(const struct where *where, struct slice value, struct arena *arena)
{
    if (where->test != CONTAINS)
        return where->test == EXISTS || compare(where, value, arena) & where->outcomes;
    if (json_scan_first(value) == '"') {
        struct slice text = json_scan_string(value, arena);
        return memmem(text.data, text.size, where->literal.data, where->literal.size);
    }
    if (json_scan_first(value) == '[')
        json_scan_each(item, value)
            if (compare(where, item.value, arena) == SAME)
                return true;
    return false;
}

/* True if any value at the end of the path passes the test. */
static bool reaches(const struct where *where, const struct step *step, struct slice value,
                    struct arena *arena)
{
    if (value.size == 0)
        return false;
    if (!step)
        return passes(where, value, arena);
    if (step->name.data)
        return reaches(where, step->next, json_scan_get(value, step->name, arena), arena);
    int64_t place = 0;
    json_scan_each(member, value)
        if ((step->item < 0 || (member.name.size == 0 && place++ == step->item)) &&
            reaches(where, step->next, member.value, arena))
            return true;
    return false;
}

static bool test_field(const struct where *where, struct view *view)
{
    SCRATCH_ARENA(arena);
    if (where->root != IN_VALUE)
        return reaches(where, where->path,
                       (where->root == IN_HEAD ? view_head : view_outcome)(view), &arena);
    /* Most payloads fail the test, and then it does not matter whether they are sound JSON. */
    if (where->path && view_is_textual(view) &&
        !reaches(where, where->path, json_scan_trim(view->message.payload), &arena))
        return false;
    return reaches(where, where->path, view_value(view), &arena);
}

bool where_holds(const struct where *where, struct view *view)
{
    if (where->test > NONE_OF)
        return test_field(where, view);
    /* The first part with this result decides. */
    bool decisive = where->test != ALL_OF;
    for (const struct where *part = where->parts; part; part = part->next)
        if (where_holds(part, view) == decisive)
            return where->test == ANY_OF;
    return where->test != ANY_OF;
}
