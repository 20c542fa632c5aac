#include "cli/common/rest.h"

#include "base/libcurl.h"
#include "base/version.h"

#define LARGEST_REPLY GIB

struct transfer {
    const struct libcurl *library;
    CURL *handle;
    char failure[CURL_ERROR_SIZE];
};

#define SET_OPTION(curl, name, value) \
    (curl)->library->easy_setopt((curl)->handle, CURLOPT_##name, value)

static enum err load(struct transfer *curl, struct error *error)
{
    curl->library = libcurl_load(error);
    if (!curl->library)
        return ERR_SYSTEM;
    curl->handle = curl->library->easy_init();
    return curl->handle ? OK : error_set(error, ERR_SYSTEM, "Cannot start libcurl");
}

static size_t on_body(const char *data, UNUSED size_t one, size_t size, void *context)
{
    struct rest *rest = context;
    if (rest->body.count + size > LARGEST_REPLY)
        return 0;
    vec_append(&rest->body, data, size);
    return size;
}

static size_t on_header(const char *data, UNUSED size_t one, size_t size, void *context)
{
    struct rest *rest = context;
    char *line = text_format("%.*s", (int)size, data), *value = line;
    if (text_after(line, "HTTP/"))
        json_object_clear(rest->headers);
    const char *name = strsep(&value, ":");
    if (value)
        json_put(rest->headers, name, json_of_text(text_trim(value)));
    free(line);
    return size;
}

static enum err prepare(struct rest *rest, struct error *error)
{
    const struct rest_options *options = rest->options;
    if (!text_after(options->url, "https://") && !text_after(options->url, "http://"))
        return error_set(error, ERR_BAD_REQUEST,
                         "--admin-url must start with http:// or https://, not '%s'", options->url);
    rest->dialler.options = &options->dial;
    TRY(dialler_read_credentials(&rest->dialler, error));
    struct transfer *curl = rest->transfer = NEW(struct transfer);
    TRY(load(curl, error));
    rest->headers = json_object();

    SET_OPTION(curl, ERRORBUFFER, curl->failure);
    SET_OPTION(curl, WRITEFUNCTION, on_body);
    SET_OPTION(curl, WRITEDATA, rest);
    SET_OPTION(curl, HEADERFUNCTION, on_header);
    SET_OPTION(curl, HEADERDATA, rest);
    SET_OPTION(curl, USERAGENT, "Geminga-" GEMINGA_VERSION);
    SET_OPTION(curl, TIMEOUT, (long)options->timeout_s);
    struct tls_options tls = dialler_tls_options(&rest->dialler);
    libcurl_configure(curl->library, curl->handle,
                      (struct libcurl_trust){.trust_file = tls.trust_file,
                                             .certificate_file = tls.certificate_file,
                                             .key_file = tls.key_file,
                                             .allow_untrusted = tls.allow_untrusted,
                                             .any_host = !tls.verify_host});
    libcurl_configure_for_pulsar(curl->library, curl->handle, options->url);
    return OK;
}

static CURLcode perform(struct rest *rest, const char *method, const char *path, const char *type,
                        struct slice body)
{
    struct transfer *curl = rest->transfer;
    const char *base = rest->options->url;
    char *url =
        text_format("%.*s%s", (int)strlen(base) - (base[strlen(base) - 1] == '/'), base, path);
    char *login = dialler_http_header(&rest->dialler);
    login[strcspn(login, "\r\n")] = '\0';
    char *content_type = text_format("Content-Type: %s", type);
    struct curl_slist *headers = curl->library->slist_append(NULL, "Expect:");
    headers = curl->library->slist_append(headers, content_type);
    if (*login)
        headers = curl->library->slist_append(headers, login);

    SET_OPTION(curl, URL, url);
    SET_OPTION(curl, HTTPHEADER, headers);
    SET_OPTION(curl, CUSTOMREQUEST, method);
    if (text_equal(method, "POST") || text_equal(method, "PUT")) {
        SET_OPTION(curl, POSTFIELDSIZE, (long)body.size);
        SET_OPTION(curl, POSTFIELDS, body.size > 0 ? (const char *)body.data : "");
    } else {
        SET_OPTION(curl, HTTPGET, 1L);
    }
    CURLcode code = curl->library->easy_perform(curl->handle);
    curl->library->easy_getinfo(curl->handle, CURLINFO_RESPONSE_CODE, &rest->status);

    curl->library->slist_free_all(headers);
    free(content_type);
    free(login);
    free(url);
    return code;
}

static enum err refusal(const struct rest *rest, struct error *error)
{
    json_t *reply = json_loads(rest->body.items, 0, NULL);
    const char *reason = json_text_at(reply, "reason");
    if (!reason)
        reason = json_text_at(reply, "message");
    if (!reason)
        reason = rest->body.count > 0 ? rest->body.items : "The server gave no reason";
    enum err code = rest->status == 404 ? ERR_NOT_FOUND : ERR_INVALID;
    error_format(error, code, "%.1000s (HTTP %ld)", reason, rest->status);
    json_decref(reply);
    return code;
}

enum err rest_send(struct rest *rest, const char *method, const char *path, const char *type,
                   struct slice body, struct error *error)
{
    if (!rest->headers)
        TRY(prepare(rest, error));
    struct transfer *curl = rest->transfer;
    rest->body.count = 0;
    CURLcode code = perform(rest, method, path, type, body);
    vec_push(&rest->body, '\0');
    rest->body.count--;
    if (code != CURLE_OK)
        return error_set(error, ERR_UNAVAILABLE, "%s: %s", rest->options->url,
                         *curl->failure ? curl->failure : curl->library->easy_strerror(code));
    return rest->status / 100 == 2 ? OK : refusal(rest, error);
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
    if (rest->transfer && rest->transfer->handle)
        rest->transfer->library->easy_cleanup(rest->transfer->handle);
    free(rest->transfer);
    dialler_free(&rest->dialler);
    json_decref(rest->headers);
    vec_free(&rest->body);
}
