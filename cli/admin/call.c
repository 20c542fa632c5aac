#include "cli/admin/call.h"

#include "cli/common/home.h"
#include "cli/common/java_text.h"
#include "proto/client/admin_api.h"

#include <ctype.h>

/* clang-format off */
#define OPTION(flag, ...) FLAG_OF(struct admin_options, flag, NULL, __VA_ARGS__)

const struct option admin_options[] = {
    {OPTION("--admin-url", TEXT, url, "http://localhost:8080"),
     .summary = "The admin API, if not webServiceUrl of client.conf"},
    {OPTION("--request-timeout", INT, timeout_s, "300"), .unit = UNIT_SECONDS, .max = INT32_MAX / 1000,
     .summary = "Seconds to wait for each reply"},
    DIAL_FLAGS(struct admin_options, dial, "--tls-trust-cert-path"),
    {OPTION("--tls-provider", TEXT, unused, NULL), .summary = "Accepted for pulsar-admin's sake"},
    {0},
};
/* clang-format on */

void call_init(struct call *call, struct error *error)
{
    *call = (struct call){
        .content_type = "application/json",
        .dialler.options = &call->options.dial,
        .rest.dialler = &call->dialler,
        .kept = json_array(),
        .error = error,
    };
    call->values = call_keep(call, json_object());
    call->query = call_keep(call, json_object());
    options_init(admin_options, &call->options);
}

void call_free(struct call *call)
{
    rest_free(&call->rest);
    dialler_free(&call->dialler);
    client_conf_free(&call->options.dial);
    options_free(admin_options, &call->options);
    arena_free(&call->arena);
    json_decref(call->kept);
}

static const char *keep_text(struct call *call, char *text)
{
    const char *kept = arena_copy(&call->arena, text);
    free(text);
    return kept;
}

const char *call_format(struct call *call, const char *format, ...)
{
    return keep_text(call, FORMATTED(format));
}

json_t *call_keep(struct call *call, json_t *value)
{
    json_array_append_new(call->kept, value);
    return value;
}

/* Requests */

static void write_value(const json_t *value, FILE *out)
{
    SCRATCH_TEXT(escaped) = json_is_string(value) ? url_escape(json_string_value(value)) : NULL;
    if (escaped)
        fputs(escaped, out);
    else
        print_java(value, out);
}

static bool write_variable(const struct call *call, const char *name, FILE *out)
{
    bool local = text_equal(name, "local");
    const json_t *value = json_object_get(call->values, local ? "topic" : name);
    const char *text = json_string_value(value);
    if (text && (local || text_equal(name, "topic"))) {
        SCRATCH_TEXT(path) = admin_api_topic_path(text);
        fputs(local ? strchr(path, '/') + 1 : path, out);
    } else if (text && text_equal(name, "namespace")) {
        fputs(text, out);
    } else if (value) {
        write_value(value, out);
    }
    return value;
}

/* Writes a path up to a space or a closing bracket. Returns false if a value was missing. */
static bool write_path(const struct call *call, const char **at, FILE *out)
{
    bool whole = true;
    for (; **at && **at != ' ' && **at != ']'; ++*at) {
        long start = ftell(out);
        if (**at == '[') {
            ++*at;
            if (!write_path(call, at, out))
                fseek(out, start, SEEK_SET);
        } else if (**at == '{') {
            int size = (int)strcspn(++*at, "}");
            whole &= write_variable(call, text_short("%.*s", size, *at).text, out);
            *at += size;
        } else {
            fputc(**at, out);
        }
    }
    return whole;
}

static void write_query(const json_t *query, FILE *out)
{
    const char *name;
    const json_t *value;
    char separator = '?';
    json_object_foreach((json_t *)query, name, value)
        for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
            fprintf(out, "%c%s=", separator, name);
            write_value(json_is_array(value) ? json_array_get(value, i) : value, out);
            separator = '&';
        }
}

static enum err send_request(struct call *call, const char *request, const json_t *query,
                             const json_t *body, const struct form_part *form)
{
    char *path;
    size_t size;
    FILE *out = text_open(&path, &size);
    struct short_text method;
    for (;; request += strlen(" | ")) {
        method = text_short("%.*s", (int)strcspn(request, " "), request);
        request += strlen(method.text) + 1;
        rewind(out);
        fputs(*request == '/' ? "" : "/admin/v2/", out);
        if (write_path(call, &request, out))
            break;
        INVARIANT(*request);
    }
    write_query(query, out);
    fputc('\0', out);
    fclose(out);

    const char *sent =
        body && !call->bare_body ? keep_text(call, json_to_text(body)) : json_string_value(body);
    const char *whole = keep_text(call, path);
    TRY(form ? rest_send_form(&call->rest, method.text, whole, form, call->error)
             : rest_send(&call->rest, method.text, whole, call->content_type,
                         sent ? slice_of_text(sent) : call->raw_body, call->error));
    const char *text = (const char *)call->rest.body.data;
    json_t *reply = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    call->reply = call_keep(call, reply || !*text ? reply : json_of_text(text));
    /* Geminga's word for a change that it has stored, and will not act on. */
    const char *warning = text_equal(method.text, "POST") ? json_text_at(reply, "warning") : NULL;
    return warning ? error_set(call->error, ERR_INVALID, "%s", warning) : OK;
}

enum err call_send(struct call *call, const char *request)
{
    return send_request(call, request, call->query, call->body, NULL);
}

enum err call_send_form(struct call *call, const char *request, const struct form_part *form)
{
    return send_request(call, request, call->query, NULL, form);
}

enum err call_ask(struct call *call, const char *request)
{
    return send_request(call, request, NULL, NULL, NULL);
}

/* Replies */

void call_say(struct call *call, const char *template, const json_t *fields)
{
    for (const char *at = template; *at; at++) {
        if (*at != '{') {
            putchar(*at);
            continue;
        }
        int size = (int)strcspn(++at, "}");
        const json_t *value = size == 0 ? fields : json_object_getn(fields, at, size);
        print_java(value ? value : json_object_getn(call->values, at, size), stdout);
        at += size;
    }
    putchar('\n');
}

static void print_line(const json_t *value, bool bare_string)
{
    (bare_string && json_is_string(value) ? print_java : print_jackson)(value, stdout);
    putchar('\n');
}

static void print_map(struct call *call, const json_t *map)
{
    const char *key;
    const json_t *value;
    json_object_foreach((json_t *)map, key, value) {
        printf("%s    ", key);
        if (call->verb->class) {
            printf("%s(", call->verb->class);
            print_java_entries(value, stdout);
            puts(")");
        } else {
            call_say(call, call->verb->says ? call->verb->says : "{}", value);
        }
    }
}

void call_print(struct call *call, const json_t *value)
{
    enum output output = call->verb->output;
    if (output == PRINT_MAP) {
        print_map(call, value);
    } else if (call->verb->says) {
        call_say(call, call->verb->says, value);
    } else if ((output == PRINT_COMPACT || output == PRINT_INDENTED) && value) {
        bool indent = output == PRINT_INDENTED || call_has(call, "indent");
        json_dumpf(value, stdout, JSON_ENCODE_ANY | (indent ? JSON_INDENT(2) : JSON_COMPACT));
        putchar('\n');
    } else if (output == PRINT_CAPITALS && json_is_string(value)) {
        for (const char *at = json_string_value(value); *at; at++)
            putchar(toupper((unsigned char)*at));
        putchar('\n');
    } else if (output == PRINT_PLAIN && json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++)
            print_line(json_array_get(value, i), true);
    } else {
        print_line(value, output == PRINT_PLAIN);
    }
}

enum err call_run(struct call *call)
{
    const struct verb *verb = call->verb;
    TRY(call_send(call, verb->request));
    if (text_after(verb->request, "GET") || verb->says || verb->output != PRINT_PLAIN)
        call_print(call, call->reply);
    return OK;
}
