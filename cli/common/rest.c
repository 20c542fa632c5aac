#include "cli/common/rest.h"

#include "base/file.h"
#include "proto/client/admin_api.h"

#include <strings.h>

#define LARGEST_REPLY GIB

static enum err prepare(struct rest *rest, struct error *error)
{
    struct url url;
    if (url_parse(rest->url, 0, &url, error) != OK || url.scheme < SCHEME_HTTP)
        return error_set(error, ERR_BAD_REQUEST,
                         "--admin-url must be http:// or https:// and a host, not '%s'", rest->url);
    TRY(dialler_read_credentials(rest->dialler, error));
    rest->headers = json_object();
    return OK;
}

static enum err send_either(struct rest *rest, const char *method, const char *path,
                            const char *type, struct slice body, const struct form_part *form,
                            struct error *error)
{
    if (!rest->headers)
        TRY(prepare(rest, error));
    int size = (int)strlen(rest->url);
    SCRATCH_TEXT(url) = text_format("%.*s%s", size - (rest->url[size - 1] == '/'), rest->url, path);
    struct short_text content_type = text_short("Content-Type: %s", type);
    int64_t patience_ms = rest->timeout_s > 0 ? SECONDS(rest->timeout_s) : NEVER;
    struct http_call call = {
        .method = method,
        .url = url,
        .headers = {NULL, content_type.text},
        .body = body,
        .form = form,
        .trust = &rest->dialler->trust,
        .cancel = rest->cancel,
        .silence_ms = patience_ms,
        .timeout_ms = rest->stream.take || form ? 0 : patience_ms,
        .stream = rest->stream,
        .largest_reply = LARGEST_REPLY,
        .session = &rest->session,
        .reply_headers = rest->headers,
    };
    enum err err = admin_api_call(&call, dialler_login(rest->dialler), error);
    slice_release(rest->body);
    rest->body = err ? (struct slice){0} : slice_of_buffer(call.reply, call.reply_size);
    rest->status = call.status;
    return err == ERR_UNAVAILABLE ? error_prefix(error, "%s", rest->url) : err;
}

enum err rest_send(struct rest *rest, const char *method, const char *path, const char *type,
                   struct slice body, struct error *error)
{
    return send_either(rest, method, path, type, body, NULL, error);
}

enum err rest_send_form(struct rest *rest, const char *method, const char *path,
                        const struct form_part *form, struct error *error)
{
    for (const struct form_part *part = form; part->name; part++)
        if (part->file)
            TRY(file_check_readable(part->file, error));
    return send_either(rest, method, path, "multipart/form-data", (struct slice){0}, form, error);
}

enum err rest_fetch(struct rest *rest, const char *path, json_t **found, struct error *error)
{
    enum err err = rest_send(rest, "GET", path, "application/json", (struct slice){0}, error);
    json_replace(found, err ? NULL : json_loads((const char *)rest->body.data, 0, NULL));
    return err == ERR_NOT_FOUND ? OK : err;
}

const char *rest_header(const struct rest *rest, const char *name)
{
    const char *key;
    const json_t *value;
    json_object_foreach(rest->headers, key, value)
        if (strcasecmp(key, name) == 0)
            return json_string_value(value);
    return NULL;
}

void rest_free(struct rest *rest)
{
    http_session_close(&rest->session);
    json_decref(rest->headers);
    slice_release(rest->body);
}
