#include "broker/search/query.h"

#include "base/base64.h"
#include "base/json_scan.h"
#include "broker/search/where.h"
#include "proto/properties.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

const char *const term_names[TERM_KINDS] = {"key", "property", "text", "where"};

struct term {
    enum term_kind kind;
    const char *text, *value; /* the second is a property's, or NULL */
    pcre2_code *code;
    pcre2_match_data *found;
    const struct where *where;
};

/* PCRE2 knows the letter cases of all of Unicode, and its compiled code looks at many bytes at
 * once. Where it cannot compile, it interprets. */
static enum err compile_text(struct term *term, struct error *error)
{
    if (strlen(term->text) > LONGEST_SOUGHT_TEXT || !text_is_utf8(term->text))
        return error_set(error, ERR_BAD_REQUEST, "it must be at most %d bytes of UTF-8",
                         LONGEST_SOUGHT_TEXT);
    uint32_t options = PCRE2_LITERAL | PCRE2_CASELESS;
    for (const char *at = term->text; *at; at++)
        options |= *at & 0x80 ? PCRE2_UTF | PCRE2_MATCH_INVALID_UTF : 0;
    term->code = pcre2_compile((PCRE2_SPTR)term->text, PCRE2_ZERO_TERMINATED, options, &(int){0},
                               &(PCRE2_SIZE){0}, NULL);
    term->found = pcre2_match_data_create(1, NULL);
    INVARIANT(term->code && term->found);
    pcre2_jit_compile(term->code, PCRE2_JIT_COMPLETE);
    return OK;
}

enum err query_add(struct query *query, enum term_kind kind, const char *text, struct error *error)
{
    if (query->terms.count == MOST_TERMS)
        return error_set(error, ERR_BAD_REQUEST, "A search may have at most %d filters",
                         MOST_TERMS);
    char *copy = arena_copy(&query->arena, text);
    struct term term = {kind, .text = copy};
    if (kind == TERM_PROPERTY) {
        strsep(&copy, "=");
        term.value = copy;
    }
    if ((kind == TERM_TEXT && compile_text(&term, error) != OK) ||
        (kind == TERM_WHERE && where_parse(text, &query->arena, &term.where, error) != OK))
        return error_prefix(error, "%s", term_names[kind]);
    size_t place = bisect(at, 0, query->terms.count, query->terms.items[at].kind <= kind);
    vec_insert(&query->terms, place, term);
    return OK;
}

void query_free(struct query *query)
{
    vec_each(term, &query->terms) {
        pcre2_match_data_free(term->found);
        pcre2_code_free(term->code);
    }
    vec_free(&query->terms);
    arena_free(&query->arena);
}

/* Judging */

/* Tests the key as it travels and, if that is Base64, as its producer gave it. */
static bool key_passes(const struct term *term, struct view *view,
                       bool (*test)(const struct term *term, struct slice key))
{
    const MessageMetadata *metadata = &view->message.metadata;
    struct slice key = slice_of_binary(metadata->partition_key);
    if (!metadata->has_partition_key || metadata->null_partition_key)
        return false;
    if (test(term, key))
        return true;
    uint8_t *given =
        metadata->partition_key_b64_encoded ? arena_allocate(&view->arena, key.size) : NULL;
    return given &&
           test(term, slice_of(given, base64_decode((const char *)key.data, key.size, given)));
}

static bool is_text(const struct term *term, struct slice bytes)
{
    return bytes.data ? slice_is(bytes, term->text) : !*term->text;
}

static bool has_text(const struct term *term, struct slice bytes)
{
    return pcre2_match(term->code, bytes.data ?: (PCRE2_SPTR) "", bytes.size, 0, 0, term->found,
                       NULL) >= 0;
}

/* JSON may spell any character as an escape. */
static bool json_has(const struct term *term, struct slice json, struct arena *arena)
{
    if (has_text(term, json))
        return true;
    struct slice plain = json_scan_unescape(json, arena);
    return plain.data != json.data && has_text(term, plain);
}

static bool message_has_text(const struct term *term, struct view *view)
{
    const MessageMetadata *metadata = &view->message.metadata;
    if (key_passes(term, view, has_text))
        return true;
    for (size_t i = 0; i < metadata->n_properties; i++)
        if (has_text(term, slice_of_binary(metadata->properties[i]->key)) ||
            has_text(term, slice_of_binary(metadata->properties[i]->value)))
            return true;
    if (view->unreadable)
        return false;
    struct slice value = view_is_textual(view) ? (struct slice){0} : view_value(view);
    return json_has(term, value.data ? value : view->message.payload, &view->arena);
}

static bool term_holds(const struct term *term, struct view *view)
{
    const Property *property;
    switch (term->kind) {
    case TERM_KEY:
        return key_passes(term, view, is_text);
    case TERM_PROPERTY:
        property = property_find(&view->message.metadata, term->text);
        return property &&
               (!term->value || slice_is(slice_of_binary(property->value), term->value));
    case TERM_TEXT:
        return message_has_text(term, view);
    default:
        return where_holds(term->where, view);
    }
}

enum query_verdict query_judge(const struct query *query, struct view *view)
{
    /* The members of a batch have their keys and properties in its payload. */
    bool has_own_metadata = !view->unreadable || (view->message.metadata.producer_name &&
                                                  !(view->pick->info.flags & ENTRY_BATCH));
    vec_each(term, &query->terms)
        if (!term_holds(term, view))
            return (term->kind >= TERM_TEXT ? view_is_opaque(view) : !has_own_metadata)
                       ? QUERY_UNKNOWN
                       : QUERY_FAILS;
    return QUERY_HOLDS;
}
