/* Serving the console. Its files hold no secret, so they need no login. */
#include "admin/console/routes.h"

#include "admin/console/files.h"
#include "base/bytes.h"

#define SECURITY_HEADERS                                                                \
    "Content-Security-Policy: default-src 'self'; object-src 'none'; base-uri 'none'; " \
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "  \
    "trusted-types 'none'\r\n"                                                          \
    "Referrer-Policy: no-referrer\r\n"                                                  \
    "Cross-Origin-Opener-Policy: same-origin\r\n"

static const char *type_of(const char *path)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < LENGTH(types); i++)
        if (text_equal(strrchr(path, '.'), types[i][0]))
            return types[i][1];
    return "application/octet-stream";
}

static enum err reply_file(struct request *request, const char *path)
{
    const struct console_file *file = console_files;
    while (file->path && !text_equal(file->path, path))
        file++;
    if (!file->path)
        return request_fail(request, ERR_NOT_FOUND, "The console has no file %s", path);

    struct short_text tag = text_short("\"%08x\"", crc32c(0, file->bytes, file->size));
    const char *cached = http_header(request->http, "If-None-Match");
    struct http_response *response = &request->response;
    response->status = cached && strstr(cached, tag.text) ? 304 : 200;
    response->headers =
        text_format(SECURITY_HEADERS "Cache-Control: no-cache\r\nETag: %s\r\n", tag.text);
    if (response->status == 200) {
        response->content_type = type_of(path);
        response->body = memcpy(allocate(file->size), file->bytes, file->size);
        response->size = file->size;
    }
    return OK;
}

/* The page names its files relative to its own address, so any other address redirects to the one
 * that ends in a slash. */
static enum err get_page(struct request *request)
{
    if (text_after(request->http->target, "/console/"))
        return reply_file(request, "index.html");
    request->response =
        (struct http_response){.status = 302, .headers = text_copy("Location: /console/\r\n")};
    return OK;
}

static enum err get_file(struct request *request)
{
    const char *folder = request_path(request, "folder");
    const char *file = request_path(request, "file");
    return reply_file(request, folder ? request_join(request, folder, file) : file);
}

/* clang-format off */
const struct route console_routes[] = {
    {"GET", "/", OF_BROKER, FOR_ANYONE, get_page, .summary = "Redirects to the console"},
    {"GET", "/console/", OF_BROKER, FOR_ANYONE, get_page, .summary = "The console"},
    {"GET", "/console/{file}", OF_BROKER, FOR_ANYONE, get_file, .summary = "A file of the console"},
    {"GET", "/console/{folder}/{file}", OF_BROKER, FOR_ANYONE, get_file,
     .summary = "A file of the console"},
    {0},
};
/* clang-format on */
