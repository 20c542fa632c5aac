#include "base/http_call.h"

#include "base/version.h"

#include <ctype.h>
#include <time.h>

#define CONNECT_TIMEOUT_S 5L
#define USUAL_SILENCE_MS SECONDS(30)

static void make_room(struct http_call *call, size_t size)
{
    if (call->reply && call->reply->capacity > size)
        return;
    struct buffer *larger =
        buffer_new(max(size, min(2 * call->reply_size, call->largest_reply)) + 1);
    if (call->reply)
        memcpy(larger->bytes, call->reply->bytes, call->reply_size);
    buffer_release(call->reply);
    call->reply = larger;
}

static size_t on_body(const char *data, UNUSED size_t one, size_t size, void *context)
{
    struct http_call *call = context;
    if (call->reply_size + size > call->largest_reply)
        return 0;
    make_room(call, call->reply_size + size);
    memcpy(call->reply->bytes + call->reply_size, data, size);
    call->reply_size += size;
    return size;
}

static size_t on_header(const char *data, UNUSED size_t one, size_t size, void *context)
{
    struct http_call *call = context;
    char *line = text_format("%.*s", (int)size, data);
    char *value = line;
    const char *name = strsep(&value, ":");
    int64_t length;
    if (value && strcasecmp(name, "ETag") == 0)
        call->etag = text_short("%s", text_trim(value));
    else if (value && strcasecmp(name, "Content-Length") == 0 &&
             text_to_int(text_trim(value), &length))
        make_room(call, clamp(length, 0, call->largest_reply));
    free(line);
    return size;
}

struct watch {
    const struct http_call *call;
    curl_off_t moved; /* bytes, both ways */
    int64_t moved_ms;
    bool silent;
};

/* libcurl's own limit is a speed of at least one byte a second. S3 sends fewer, as a sign of life,
 * while it completes an upload. */
static int on_progress(void *context, UNUSED curl_off_t to_get, curl_off_t got,
                       UNUSED curl_off_t to_put, curl_off_t put)
{
    struct watch *watch = context;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = SECONDS(now.tv_sec) + now.tv_nsec / 1000000;
    if (got + put != watch->moved || watch->moved_ms == 0) {
        watch->moved = got + put;
        watch->moved_ms = now_ms;
    }
    watch->silent = now_ms - watch->moved_ms > (watch->call->silence_ms ?: USUAL_SILENCE_MS);
    return watch->silent || (watch->call->cancel && *watch->call->cancel);
}

#define OPTION(name, value) curl->easy_setopt(handle, CURLOPT_##name, value)
#define TEXT_OPTION(name, value) ((value) && *(value) ? (void)OPTION(name, value) : (void)0)

static void configure(const struct libcurl *curl, CURL *handle, struct http_call *call)
{
    libcurl_configure(curl, handle, call->trust);
    if (call->to_pulsar)
        libcurl_configure_for_pulsar(curl, handle, call->url);
    OPTION(URL, call->url);
    OPTION(CUSTOMREQUEST, call->method);
    OPTION(USERAGENT, "Geminga/" GEMINGA_VERSION);
    OPTION(NOSIGNAL, 1L);
    /* The usual way, an empty Expect header, would be signed and then not sent. */
    OPTION(EXPECT_100_TIMEOUT_MS, 1L);
    OPTION(BUFFERSIZE, 512 * 1024L);
    OPTION(CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    if (text_equal(call->method, "PUT") || text_equal(call->method, "POST")) {
        OPTION(POSTFIELDS, call->body.size > 0 ? (const char *)call->body.data : "");
        OPTION(POSTFIELDSIZE_LARGE, (curl_off_t)call->body.size);
    }
    TEXT_OPTION(USERPWD, call->user_password);
    TEXT_OPTION(AWS_SIGV4, call->sigv4);

    OPTION(WRITEFUNCTION, on_body);
    OPTION(WRITEDATA, call);
    OPTION(HEADERFUNCTION, on_header);
    OPTION(HEADERDATA, call);
    OPTION(XFERINFOFUNCTION, on_progress);
    OPTION(NOPROGRESS, 0L);
}

enum err http_call(struct http_call *call, struct error *error)
{
    call->reply = NULL;
    call->reply_size = 0;
    const struct libcurl *curl = libcurl_load(error);
    if (!curl)
        return error->code;
    CURL *handle = curl->easy_init();
    INVARIANT(handle);
    struct curl_slist *headers = NULL;
    for (size_t i = 0; i < LENGTH(call->headers); i++)
        if (call->headers[i])
            headers = curl->slist_append(headers, call->headers[i]);
    char failure[CURL_ERROR_SIZE] = "";
    struct watch watch = {.call = call};
    configure(curl, handle, call);
    OPTION(XFERINFODATA, &watch);
    OPTION(HTTPHEADER, headers);
    OPTION(ERRORBUFFER, failure);

    CURLcode code = curl->easy_perform(handle);
    curl->easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &call->status);
    curl->easy_cleanup(handle);
    curl->slist_free_all(headers);
    call->dropped = code == CURLE_GOT_NOTHING || code == CURLE_SEND_ERROR ||
                    code == CURLE_RECV_ERROR || code == CURLE_PARTIAL_FILE ||
                    code == CURLE_SSL_CONNECT_ERROR;
    if (code != CURLE_OK) {
        buffer_release(call->reply);
        call->reply = NULL;
        return error_set(error, ERR_UNAVAILABLE, "%s",
                         code == CURLE_WRITE_ERROR ? "The reply is longer than expected"
                         : watch.silent            ? "The server has fallen silent"
                         : *failure                ? failure
                                                   : curl->easy_strerror(code));
    }
    make_room(call, call->reply_size);
    call->reply->bytes[call->reply_size] = '\0';
    return OK;
}

char *url_escape(const char *text, const char *keep)
{
    char *escaped = allocate(3 * strlen(text) + 1);
    char *out = escaped;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (isalnum(*at) || strchr("-._~", *at) || strchr(keep, *at))
            *out++ = (char)*at;
        else
            out += sprintf(out, "%%%02X", *at);
    }
    *out = '\0';
    return escaped;
}
