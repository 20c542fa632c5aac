/* Objects in S3, or anything that speaks its API. libcurl signs the requests. */
#include "storage/bucket/bucket.h"

#include "base/http_call.h"
#include "base/sha256.h"
#include "base/url.h"

#include <stdio.h>
#include <unistd.h>

/* S3's limits on the parts of an upload, and ours on what one holds in memory. */
#define SMALLEST_PART (5 * MIB)
#define MOST_PARTS 10000
#define USUAL_PART (16 * MIB)

/* S3 asks that 500, 503 and a dropped connection be tried again, after a pause that grows. */
#define ATTEMPTS 3
#define FIRST_PAUSE_US 100000

#define LARGEST_DOCUMENT (8 * MIB)

struct request {
    const char *method, *key;
    const char *query; /* sorted and escaped, since this libcurl signs it as it stands */
    struct slice body;
    int64_t offset, size; /* a range, if `size` is not 0 */
    struct http_call call;
    bool repeated;
};

/* The text of the first element of that name from `*from` on, which is moved past it. S3's replies
 * are flat and its ids have nothing to escape, so this is all the XML that they need. */
static char *xml_take(const char **from, const char *name)
{
    const char *start = strstr(*from, text_short("<%s>", name).text);
    if (!start)
        return NULL;
    start += strlen(name) + 2;
    *from = start + strcspn(start, "<");
    return text_format("%.*s", (int)(*from - start), start);
}

static char *xml_find(const struct request *request, const char *name)
{
    return xml_take(&(const char *){(const char *)request->call.reply->bytes}, name);
}

/* Amazon wants the bucket in the host, and the others in the path. */
static char *url_of(const struct bucket *bucket, const struct request *request)
{
    const char *endpoint = bucket->endpoint;
    int size = (int)strlen(endpoint);
    const char *mark = request->query ? "?" : "";
    const char *query = request->query ? request->query : "";
    if (size == 0 && strchr(bucket->name, '.')) /* which no wildcard certificate covers */
        return text_format("https://s3.%s.amazonaws.com/%s/%s%s%s", bucket->region, bucket->name,
                           request->key, mark, query);
    if (size == 0)
        return text_format("https://%s.s3.%s.amazonaws.com/%s%s%s", bucket->name, bucket->region,
                           request->key, mark, query);
    return text_format("%.*s/%s%s%s%s%s", size - (endpoint[size - 1] == '/'), endpoint,
                       bucket->name, *request->key ? "/" : "", request->key, mark, query);
}

static enum err attempt(const struct bucket *bucket, struct request *request, struct error *error)
{
    bool own = bucket->key_id || bucket->own_keys_only;
    const char *key_id = own ? bucket->key_id : variable_given("AWS_ACCESS_KEY_ID");
    const char *secret = own ? bucket->secret : variable_given("AWS_SECRET_ACCESS_KEY");
    const char *session = own ? NULL : variable_given("AWS_SESSION_TOKEN");
    if (!(key_id && secret) && !*bucket->endpoint)
        return error_set(error, ERR_INVALID, "S3 needs credentials: set %s",
                         own ? "s3ManagedLedgerOffloadCredentialId and its secret in the policy"
                             : "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    if (!bucket->env->dial)
        return error_set(error, ERR_INVALID, "No connection can be made");

    char *owned[] = {
        url_of(bucket, request),
        key_id && secret ? text_format("%s:%s", key_id, secret) : NULL,
        key_id && secret ? text_format("aws:amz:%s:s3", bucket->region) : NULL,
        text_format("x-amz-content-sha256: %s",
                    sha256_hex(request->body.data, request->body.size).text),
        session ? text_format("x-amz-security-token: %s", session) : NULL,
        request->size > 0 ? text_format("Range: bytes=%" PRId64 "-%" PRId64, request->offset,
                                        request->offset + request->size - 1)
                          : NULL,
    };
    request->call = (struct http_call){
        .method = request->method,
        .url = owned[0],
        .user_password = owned[1],
        .sigv4 = owned[2],
        .headers = {owned[3], owned[4], owned[5], "Content-Type: application/octet-stream"},
        .body = request->body,
        .cancel = &bucket->env->closing,
        .largest_reply = max(request->size, LARGEST_DOCUMENT),
    };
    enum err err = http_call(&request->call, error);
    for (size_t i = 0; i < LENGTH(owned); i++)
        free(owned[i]);
    return err;
}

/* Completing an upload can fail after its status, 200, has been sent. */
static enum err check_reply(const struct request *request, struct error *error)
{
    const struct http_call *call = &request->call;
    if (call->status < 300 && !(text_equal(request->method, "POST") &&
                                strstr((const char *)call->reply->bytes, "<Error>")))
        return OK;
    SCRATCH_TEXT(code) = xml_find(request, "Code");
    SCRATCH_TEXT(message) = xml_find(request, "Message");
    bool passing = call->status >= 500 || call->status == 429 || call->status < 300;
    enum err err = passing ? ERR_UNAVAILABLE : call->status == 404 ? ERR_NOT_FOUND : ERR_INVALID;
    error_format(error, err, "%ld %.100s: %.300s", call->status, code ?: "", message ?: "");
    buffer_release(call->reply);
    return err;
}

/* On success the caller releases the call's reply. */
static enum err perform(const struct bucket *bucket, struct request *request, struct error *error)
{
    for (int made = 1;; made++) {
        enum err unanswered = attempt(bucket, request, error);
        enum err err = unanswered ? unanswered : check_reply(request, error);
        if (!err)
            return OK;
        bool passing = err == ERR_UNAVAILABLE && (!unanswered || request->call.dropped);
        if (!passing || made == ATTEMPTS || bucket->env->closing) {
            error_prefix(error, "%s s3://%s/%s", request->method, bucket->name, request->key);
            return err;
        }
        request->repeated = true;
        usleep(FIRST_PAUSE_US << made);
    }
}

static enum err perform_and_discard(const struct bucket *bucket, struct request *request,
                                    struct error *error)
{
    TRY(perform(bucket, request, error));
    buffer_release(request->call.reply);
    return OK;
}

/* Removing */

static char *upload_query(const char *id)
{
    SCRATCH_TEXT(escaped) = url_escape(id);
    return text_format("uploadId=%s", escaped);
}

static bool is_denied(const struct request *request)
{
    return request->call.status == 403 || request->call.status == 405 ||
           request->call.status == 501;
}

static enum err abort_upload(const struct bucket *bucket, const char *key, const char *query,
                             bool *denied, struct error *error)
{
    struct request request = {"DELETE", key, .query = query};
    enum err err = perform_and_discard(bucket, &request, error);
    *denied = is_denied(&request);
    return err == ERR_NOT_FOUND || *denied ? OK : err;
}

/* Aborts a page of the key's unfinished uploads. The next page is then the first. */
static enum err abort_page(const struct bucket *bucket, const char *key, bool *more,
                           struct error *error)
{
    char *query = text_format("prefix=%s&uploads=", key);
    struct request list = {"GET", "", .query = query};
    enum err err = perform(bucket, &list, error);
    free(query);
    *more = false;
    /* To list uploads is a right of its own, and some servers cannot do it at all. */
    if (err)
        return err == ERR_NOT_FOUND || is_denied(&list) ? OK : err;

    const char *page = (const char *)list.call.reply->bytes;
    bool truncated = strstr(page, "<IsTruncated>true");
    bool denied = false;
    for (char *id; !err && !denied && (id = xml_take(&page, "UploadId")); free(id)) {
        query = upload_query(id);
        err = abort_upload(bucket, key, query, &denied, error);
        free(query);
        *more = truncated && !denied;
    }
    buffer_release(list.call.reply);
    return err;
}

static enum err abort_uploads(const struct bucket *bucket, const char *key, struct error *error)
{
    for (bool more = true; more;)
        TRY(abort_page(bucket, key, &more, error));
    return OK;
}

static enum err remove_object(const struct bucket *bucket, const char *key, struct error *error)
{
    TRY(abort_uploads(bucket, key, error));
    enum err err =
        perform_and_discard(bucket, &(struct request){.method = "DELETE", .key = key}, error);
    return err == ERR_NOT_FOUND ? OK : err;
}

/* Storing */

static enum err put_part(const struct bucket *bucket, struct request *request,
                         const struct object_source *source, int64_t offset, size_t size,
                         struct error *error)
{
    uint8_t *bytes = allocate(size);
    request->body = slice_of(bytes, size);
    enum err err = source->read(source, offset, size, bytes, error);
    err = err ? err : perform_and_discard(bucket, request, error);
    free(bytes);
    return err;
}

static enum err put_parts(const struct bucket *bucket, const char *key, const char *upload,
                          const struct object_source *source, int64_t part_size,
                          struct error *error)
{
    char *list;
    size_t list_size;
    FILE *out = text_open(&list, &list_size);
    fputs("<CompleteMultipartUpload>", out);
    enum err err = OK;
    for (int64_t offset = 0, number = 1; offset < source->size && !err;
         offset += part_size, number++) {
        SCRATCH_TEXT(query) = text_format("partNumber=%" PRId64 "&%s", number, upload);
        struct request part = {"PUT", key, .query = query};
        err = put_part(bucket, &part, source, offset, min(part_size, source->size - offset), error);
        fprintf(out, "<Part><PartNumber>%" PRId64 "</PartNumber><ETag>%s</ETag></Part>", number,
                part.call.etag.text);
    }
    fputs("</CompleteMultipartUpload>", out);
    fclose(out);
    if (!err)
        err = perform_and_discard(
            bucket, &(struct request){"POST", key, upload, .body = slice_of(list, list_size)},
            error);
    free(list);
    return err;
}

static enum err put(const struct bucket *bucket, const char *key,
                    const struct object_source *source, bool retry, struct error *error)
{
    if (retry)
        TRY(abort_uploads(bucket, key, error));
    int64_t part_size =
        max(clamp(bucket->part_bytes, SMALLEST_PART, USUAL_PART), source->size / MOST_PARTS + 1);
    if (source->size <= part_size)
        return put_part(bucket, &(struct request){.method = "PUT", .key = key}, source, 0,
                        source->size, error);

    struct request begin = {"POST", key, .query = "uploads="};
    TRY(perform(bucket, &begin, error));
    char *id = xml_find(&begin, "UploadId");
    buffer_release(begin.call.reply);
    if (!id)
        return error_set(error, ERR_UNAVAILABLE, "S3 began an upload without giving its id");
    char *upload = upload_query(id);
    enum err err = put_parts(bucket, key, upload, source, part_size, error);
    /* Where uploads cannot be listed, this is the one chance to remove its parts. */
    if (err && !bucket->env->closing)
        abort_upload(bucket, key, upload, &(bool){false}, &(struct error){0});
    free(upload);
    free(id);
    /* An attempt that was answered with an error may have begun an upload all the same. */
    return err || !begin.repeated ? err : abort_uploads(bucket, key, error);
}

static enum err get(const struct bucket *bucket, const char *key, int64_t offset, size_t size,
                    struct buffer **bytes, struct error *error)
{
    struct request request = {"GET", key, .offset = offset, .size = (int64_t)size};
    TRY(perform(bucket, &request, error));
    *bytes = request.call.reply;
    if (request.call.reply_size == size)
        return OK;
    buffer_release(*bytes);
    return error_set(error, ERR_STORAGE, "s3://%s/%s is cut short", bucket->name, key);
}

const struct bucket_driver s3_driver = {put, get, remove_object};
