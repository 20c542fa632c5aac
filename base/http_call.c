#include "base/http_call.h"

#include "base/libcurl.h"
#include "base/url.h"
#include "base/version.h"

#include <strings.h>
#include <time.h>

#define CONNECT_TIMEOUT_S 5L
#define TIMED_CONNECT_TIMEOUT_S 60L /* pulsar-admin's, for a call with a timeout */
#define CONTINUE_TIMEOUT_MS 1000L
#define MOST_REDIRECTS 20L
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
    if (call->stream.take && call->status / 100 == 2)
        return call->stream.take(call->stream.context, slice_of(data, size)) ? size : 0;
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
    SCRATCH_TEXT(line) = text_format("%.*s", (int)size, data);
    char *value = line;
    const char *name = strsep(&value, ":");
    int64_t length;
    if (text_after(name, "HTTP/"))
        call->status = strtol(name + strcspn(name, " "), NULL, 10);
    if (call->reply_headers &&
        text_after(name, "HTTP/")) /* after a redirect, another reply begins */
        json_object_clear(call->reply_headers);
    else if (call->reply_headers && value)
        json_put(call->reply_headers, name, json_of_text(text_trim(value)));
    if (value && strcasecmp(name, "ETag") == 0)
        call->etag = text_short("%s", text_trim(value));
    else if (value && strcasecmp(name, "Content-Length") == 0 && !call->stream.take &&
             text_to_int(text_trim(value), &length))
        make_room(call, clamp(length, 0, call->largest_reply));
    return size;
}

struct watch {
    const struct http_call *call;
    curl_off_t moved; /* bytes, both ways */
    int64_t began_ms, moved_ms;
    const char *failure;
};

/* libcurl's own limit is a speed of at least one byte a second. S3 sends fewer, as a sign of life,
 * while it completes an upload. */
static int on_progress(void *context, UNUSED curl_off_t to_get, curl_off_t got,
                       UNUSED curl_off_t to_put, curl_off_t put)
{
    struct watch *watch = context;
    const struct http_call *call = watch->call;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = SECONDS(now.tv_sec) + now.tv_nsec / 1000000;
    if (got + put != watch->moved || watch->moved_ms == 0) {
        watch->moved = got + put;
        watch->moved_ms = now_ms;
    }
    watch->began_ms = watch->began_ms ?: now_ms;
    if (call->timeout_ms && now_ms - watch->began_ms > call->timeout_ms)
        watch->failure = "The request has timed out";
    else if (!call->timeout_ms && now_ms - watch->moved_ms > (call->silence_ms ?: USUAL_SILENCE_MS))
        watch->failure = "The server has fallen silent";
    return watch->failure || (call->cancel && *call->cancel);
}

#define OPTION(name, value) curl->easy_setopt(handle, CURLOPT_##name, value)
#define TEXT_OPTION(name, value) ((value) && *(value) ? (void)OPTION(name, value) : (void)0)

static enum err use_store(const struct libcurl *curl, CURL *handle, struct key_store_file store,
                          bool with_key, struct error *error)
{
    char *pem;
    if (!text_given(store.path))
        return OK;
    TRY(key_store_read(store, with_key, &pem, error));
    struct curl_blob blob = {pem, strlen(pem), CURL_BLOB_COPY};
    if (with_key) {
        OPTION(SSLCERT_BLOB, &blob);
        OPTION(SSLKEY_BLOB, &blob);
    } else {
        OPTION(CAINFO_BLOB, &blob);
        OPTION(CAINFO, NULL);
        OPTION(CAPATH, NULL);
    }
    key_store_free(pem);
    return OK;
}

/* A call trusts the same servers that base/io/tls.h would. */
static enum err configure_tls(const struct libcurl *curl, CURL *handle,
                              const struct tls_trust *trust, struct error *error)
{
    OPTION(SSL_VERIFYPEER, (long)!trust->allow_untrusted);
    OPTION(SSL_VERIFYHOST, trust->verify_host && !trust->allow_untrusted ? 2L : 0L);
    if (trust->trust_file && *trust->trust_file) {
        OPTION(CAINFO, trust->trust_file);
        OPTION(CAPATH, NULL); /* or the system's authorities would count too */
    }
    TEXT_OPTION(SSLCERT, trust->certificate_file);
    TEXT_OPTION(SSLKEY, trust->key_file);
    OPTION(KEYPASSWD, ""); /* or OpenSSL would ask the terminal for one */
    if (text_given(trust->protocols))
        OPTION(SSLVERSION,
               (long)(strstr(trust->protocols, "1.2") ? CURL_SSLVERSION_TLSv1_2
                                                      : CURL_SSLVERSION_TLSv1_3) |
                   (long)(strstr(trust->protocols, "1.3") ? CURL_SSLVERSION_MAX_TLSv1_3
                                                          : CURL_SSLVERSION_MAX_TLSv1_2));
    TRY(use_store(curl, handle, trust->trust_store, false, error));
    return use_store(curl, handle, trust->key_store, true, error);
}

/* The broker that owns a topic needs the credentials too, but they never go from TLS to plain text.
 */
static void configure_for_pulsar(const struct libcurl *curl, CURL *handle, const char *url)
{
    OPTION(PATH_AS_IS, 1L); /* A topic may be named "..". */
    OPTION(PROXY, "");
    OPTION(FOLLOWLOCATION, 1L);
    OPTION(MAXREDIRS, MOST_REDIRECTS);
    OPTION(POSTREDIR, (long)CURL_REDIR_POST_ALL);
    OPTION(UNRESTRICTED_AUTH, 1L);
    OPTION(REDIR_PROTOCOLS_STR, strncasecmp(url, "https:", 6) == 0 ? "https" : "http,https");
}

static void configure(const struct libcurl *curl, CURL *handle, struct http_call *call)
{
    if (call->to_pulsar)
        configure_for_pulsar(curl, handle, call->url);
    OPTION(PROTOCOLS_STR, "http,https");
    OPTION(CUSTOMREQUEST, call->method);
    OPTION(USERAGENT, "Geminga/" GEMINGA_VERSION);
    OPTION(NOSIGNAL, 1L);
    /* The usual way, an empty Expect header, would be signed and then not sent. */
    OPTION(EXPECT_100_TIMEOUT_MS, 1L);
    OPTION(BUFFERSIZE, 512 * 1024L);
    OPTION(CONNECTTIMEOUT, call->timeout_ms ? TIMED_CONNECT_TIMEOUT_S : CONNECT_TIMEOUT_S);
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

/* Waiting for 100 Continue lets a server refuse a large form before it is sent. */
static curl_mime *attach_form(const struct libcurl *curl, CURL *handle,
                              const struct form_part *form)
{
    curl_mime *mime = curl->mime_init(handle);
    INVARIANT(mime);
    for (const struct form_part *given = form; given->name; given++) {
        if (!given->text && !given->file)
            continue;
        curl_mimepart *part = curl->mime_addpart(mime);
        curl->mime_name(part, given->name);
        curl->mime_type(part, given->type);
        if (given->text)
            curl->mime_data(part, given->text, CURL_ZERO_TERMINATED);
        else
            curl->mime_filedata(part, given->file); /* An unreadable file fails the transfer. */
    }
    OPTION(MIMEPOST, mime);
    OPTION(EXPECT_100_TIMEOUT_MS, CONTINUE_TIMEOUT_MS);
    return mime;
}

/* The next host is tried only if nothing was sent to this one, so no request is made twice. */
static CURLcode try_hosts(const struct libcurl *curl, CURL *handle, const struct http_call *call)
{
    struct url url;
    if (!call->to_pulsar || url_parse(call->url, 0, &url, &(struct error){0}) != OK) {
        OPTION(URL, call->url);
        return curl->easy_perform(handle);
    }
    for (size_t turn = 1;; turn++) {
        SCRATCH_TEXT(text) = url_with_one_host(call->url, &url);
        OPTION(URL, text);
        CURLcode code = curl->easy_perform(handle);
        long sent = 0;
        curl->easy_getinfo(handle, CURLINFO_REQUEST_SIZE, &sent);
        if (code == CURLE_OK || code == CURLE_ABORTED_BY_CALLBACK || sent > 0 ||
            turn == url.host_count)
            return code;
        url_parse(call->url, turn, &url, &(struct error){0});
    }
}

void http_session_close(struct http_session *session)
{
    if (session->handle)
        libcurl_load(&(struct error){0})->easy_cleanup(session->handle);
    session->handle = NULL;
}

enum err http_call(struct http_call *call, struct error *error)
{
    call->reply = NULL;
    call->reply_size = 0;
    const struct libcurl *curl = libcurl_load(error);
    if (!curl)
        return error->code;
    struct http_session own = {0}, *session = call->session ? call->session : &own;
    CURL *handle = session->handle = session->handle ? session->handle : curl->easy_init();
    INVARIANT(handle);
    if (call->trust && configure_tls(curl, handle, call->trust, error) != OK) {
        http_session_close(session);
        return error->code;
    }
    struct curl_slist *headers = NULL;
    for (size_t i = 0; i < LENGTH(call->headers); i++)
        if (call->headers[i])
            headers = curl->slist_append(headers, call->headers[i]);
    char failure[CURL_ERROR_SIZE] = "";
    struct watch watch = {.call = call};
    configure(curl, handle, call);
    curl_mime *mime = call->form ? attach_form(curl, handle, call->form) : NULL;
    OPTION(XFERINFODATA, &watch);
    OPTION(HTTPHEADER, headers);
    OPTION(ERRORBUFFER, failure);

    CURLcode code = try_hosts(curl, handle, call);
    curl->easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &call->status);
    curl->easy_reset(handle);
    curl->mime_free(mime);
    http_session_close(&own);
    curl->slist_free_all(headers);
    call->dropped = code == CURLE_GOT_NOTHING || code == CURLE_SEND_ERROR ||
                    code == CURLE_RECV_ERROR || code == CURLE_PARTIAL_FILE ||
                    code == CURLE_SSL_CONNECT_ERROR;
    if (code != CURLE_OK) {
        buffer_release(call->reply);
        call->reply = NULL;
        return error_set(error, ERR_UNAVAILABLE, "%s",
                         code == CURLE_WRITE_ERROR ? "The reply is longer than expected"
                         : watch.failure           ? watch.failure
                         : *failure                ? failure
                                                   : curl->easy_strerror(code));
    }
    make_room(call, call->reply_size);
    call->reply->bytes[call->reply_size] = '\0';
    return OK;
}
