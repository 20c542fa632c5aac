#include "admin/http/relay.h"

#include <llhttp.h>
#include <strings.h>

struct relay {
    llhttp_t parser;
    VEC(char) line; /* the header that is being read */
    char *content_type, *location;
    VEC(char) received;
    bool has_head, complete;
};

static struct relay *relay_of(llhttp_t *parser)
{
    return container_of(parser, struct relay, parser);
}

static int on_header_text(llhttp_t *parser, const char *text, size_t size)
{
    struct relay *relay = relay_of(parser);
    vec_append(&relay->line, text, size);
    return relay->line.count > HTTP_LARGEST_HEAD ? -1 : HPE_OK;
}

static int on_header_name_end(llhttp_t *parser)
{
    return on_header_text(parser, "", 1);
}

static int on_header_end(llhttp_t *parser)
{
    struct relay *relay = relay_of(parser);
    vec_push(&relay->line, '\0');
    const char *name = relay->line.items, *value = name + strlen(name) + 1;
    if (strcasecmp(name, "Content-Type") == 0 && !relay->content_type)
        relay->content_type = text_copy(value);
    if (strcasecmp(name, "Location") == 0 && !relay->location)
        relay->location = text_format("Location: %s\r\n", value);
    relay->line.count = 0;
    return HPE_OK;
}

static int on_head_end(llhttp_t *parser)
{
    relay_of(parser)->has_head = parser->status_code >= 200;
    return HPE_OK;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
    vec_append(&relay_of(parser)->received, bytes, size);
    return HPE_OK;
}

static int on_response_end(llhttp_t *parser)
{
    struct relay *relay = relay_of(parser);
    relay->complete = relay->has_head;
    return relay->complete ? HPE_PAUSED : HPE_OK;
}

struct relay *relay_new(void)
{
    static const llhttp_settings_t callbacks = {
        .on_header_field = on_header_text,
        .on_header_field_complete = on_header_name_end,
        .on_header_value = on_header_text,
        .on_header_value_complete = on_header_end,
        .on_headers_complete = on_head_end,
        .on_body = on_body,
        .on_message_complete = on_response_end,
    };
    struct relay *relay = allocate(sizeof(*relay));
    *relay = (struct relay){0};
    llhttp_init(&relay->parser, HTTP_RESPONSE, &callbacks);
    return relay;
}

void relay_free(struct relay *relay)
{
    vec_free(&relay->line);
    vec_free(&relay->received);
    free(relay->content_type);
    free(relay->location);
    free(relay);
}

bool relay_feed(struct relay *relay, struct slice input)
{
    return llhttp_execute(&relay->parser, (const char *)input.data, input.size) == HPE_OK;
}

void relay_finish(struct relay *relay)
{
    llhttp_finish(&relay->parser);
}

bool relay_is_complete(const struct relay *relay)
{
    return relay->complete;
}

size_t relay_held(const struct relay *relay)
{
    return relay->received.count;
}

struct http_response relay_take(struct relay *relay)
{
    struct http_response part = {
        relay->parser.status_code, relay->content_type ?: "application/octet-stream",
        relay->received.items, relay->received.count, .headers = text_copy(relay->location)};
    relay->received.items = NULL;
    vec_free(&relay->received);
    return part;
}
