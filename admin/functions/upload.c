/* An upload goes into the store as it comes, and gets its name once it is whole. */
#include "admin/functions/internal.h"

#include "admin/http/multipart.h"
#include "base/json_parse.h"

#define LARGEST_METADATA MIB

enum part {
    PART_OTHER,
    PART_FILE = 1 << 0,
    PART_METADATA = 1 << 1,
};

struct upload {
    struct http_task task;
    struct multipart form;
    struct env *env;
    struct package *package;
    enum part part; /* that is being read */
    unsigned parts; /* that have begun */
    VEC(char) metadata;
    bool ended;
    struct error outcome;
};

static enum err copy_text(const json_t *given, const char *key, json_t *metadata,
                          struct error *error)
{
    json_t *value = json_object_get(given, key);
    if (json_is_given(value) && !json_is_string(value))
        return error_set(error, ERR_BAD_REQUEST, "%s must be a string", key);
    if (json_is_given(value))
        json_object_set(metadata, key, value);
    return OK;
}

enum err package_metadata_of(const json_t *given, int64_t created_ms, int64_t now_ms,
                             json_t **metadata, struct error *error)
{
    json_t *properties = json_object_get(given, "properties");
    if (!json_is_object(given))
        return error_set(error, ERR_BAD_REQUEST, "The metadata must be a JSON object, such as {}");
    TRY(json_check_string_map(properties, "properties", error));
    *metadata = json_object();
    TRY(copy_text(given, "description", *metadata, error));
    TRY(copy_text(given, "contact", *metadata, error));
    json_put_int(*metadata, "createTime", created_ms);
    json_put_int(*metadata, "modificationTime", now_ms);
    if (json_is_given(properties))
        json_object_set(*metadata, "properties", properties);
    return OK;
}

static enum err on_part(struct multipart *form, const char *name, struct error *error)
{
    struct upload *upload = container_of(form, struct upload, form);
    upload->part = text_equal(name, "file")       ? PART_FILE
                   : text_equal(name, "metadata") ? PART_METADATA
                                                  : PART_OTHER;
    if (upload->parts & upload->part)
        return error_set(error, ERR_BAD_REQUEST, "The form has two parts named %s", name);
    upload->parts |= upload->part;
    return OK;
}

static enum err on_data(struct multipart *form, struct slice data, struct error *error)
{
    struct upload *upload = container_of(form, struct upload, form);
    if (upload->part == PART_FILE)
        return package_append(upload->package, data, error);
    if (upload->part != PART_METADATA)
        return OK;
    if (upload->metadata.count + data.size > LARGEST_METADATA)
        return error_set(error, ERR_TOO_LARGE, "The part named metadata is too large");
    vec_append(&upload->metadata, data.data, data.size);
    return OK;
}

static enum err publish(struct upload *upload, struct error *error)
{
    if (upload->parts != (PART_FILE | PART_METADATA))
        return error_set(error, ERR_BAD_REQUEST, "The form has no part named %s",
                         upload->parts & PART_FILE ? "metadata" : "file");
    int64_t now_ms = upload->env->wall_ms;
    json_auto_t *metadata = NULL;
    json_auto_t *given =
        json_parse(upload->metadata.items ?: "", upload->metadata.count, 0, &(json_error_t){0});
    TRY(package_metadata_of(given, now_ms, now_ms, &metadata, error));
    return package_publish(upload->package, metadata, error);
}

static void take(struct http_task *task, struct slice piece)
{
    struct upload *upload = container_of(task, struct upload, task);
    if (upload->ended)
        return;
    enum err err = multipart_take(&upload->form, piece, &upload->outcome);
    if (!err && piece.size == 0)
        err = publish(upload, &upload->outcome);
    upload->ended = err || piece.size == 0;
    if (upload->ended)
        http_task_wake(task);
}

static enum http_progress step(struct http_task *task, struct http_response *response)
{
    struct upload *upload = container_of(task, struct upload, task);
    if (!upload->ended)
        return HTTP_WAITING;
    *response =
        upload->outcome.code ? http_error(&upload->outcome) : (struct http_response){.status = 204};
    return HTTP_DONE;
}

static void release(struct http_task *task)
{
    struct upload *upload = container_of(task, struct upload, task);
    if (upload->package)
        package_release(upload->package);
    multipart_free(&upload->form);
    vec_free(&upload->metadata);
    free(upload);
}

enum err package_upload(struct request *request, const char *name)
{
    static const struct multipart_handler handler = {on_part, on_data};
    bool replaces = TRY_FLAG(request, "replace", false);
    struct upload *upload = allocate(sizeof(*upload));
    *upload = (struct upload){{.step = step, .release = release, .take = take},
                              .env = request->broker->env};
    if (multipart_init(&upload->form, http_header(request->http, "Content-Type"), &handler,
                       request->error) != OK ||
        package_begin(&request->broker->packages, name, replaces, request->http->body_size,
                      &upload->package, request->error) != OK) {
        release(&upload->task);
        return request->error->code;
    }
    return reply_later(request, &upload->task);
}
