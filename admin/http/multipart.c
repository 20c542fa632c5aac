#include "admin/http/multipart.h"

#include <strings.h>

#define LONGEST_BOUNDARY 200
#define LARGEST_PART_HEAD (16 * KIB)

/* Finds a parameter's value in a header, as in `form-data; name="file"`. It is empty if absent. */
static struct slice parameter_of(const char *header, const char *name)
{
    for (const char *at = header; *(at += strcspn(at, ";\r")) == ';';) {
        at += 1 + strspn(at + 1, " \t");
        bool wanted = strncasecmp(at, name, strlen(name)) == 0 && at[strlen(name)] == '=';
        at += strcspn(at, "=;\r");
        at += *at == '=';
        bool quoted = *at == '"';
        struct slice value = slice_of(at + quoted, strcspn(at + quoted, quoted ? "\"\r" : "; \r"));
        if (wanted)
            return value;
        at += quoted + value.size;
    }
    return slice_of("", 0);
}

enum err multipart_init(struct multipart *multipart, const char *content_type,
                        const struct multipart_handler *handler, struct error *error)
{
    *multipart = (struct multipart){.handler = handler};
    struct slice boundary = parameter_of(content_type ?: "", "boundary");
    if (boundary.size == 0 || boundary.size > LONGEST_BOUNDARY)
        return error_set(error, ERR_BAD_REQUEST,
                         "The body must be multipart/form-data, with a boundary");
    multipart->delimiter = text_format("\r\n--%.*s", (int)boundary.size, boundary.data);
    /* The first delimiter need not follow a line. */
    vec_append(&multipart->unread, "\r\n", 2);
    return OK;
}

void multipart_free(struct multipart *multipart)
{
    free(multipart->delimiter);
    vec_free(&multipart->unread);
}

/* Each step cuts what it has read off `*input`, and changes the state unless it needs more. */

static enum err read_data(struct multipart *multipart, struct slice *input, struct error *error)
{
    size_t size = strlen(multipart->delimiter);
    const uint8_t *found = memmem(input->data, input->size, multipart->delimiter, size);
    /* The end of the input may be the start of a delimiter. */
    size_t data_size = found ? (size_t)(found - input->data) : input->size - min(input->size, size);
    if (multipart->state == IN_PART && data_size > 0)
        TRY(multipart->handler->on_data(multipart, slice_part(*input, 0, data_size), error));
    *input = slice_from(*input, data_size + (found ? size : 0));
    if (found)
        multipart->state = AFTER_DELIMITER;
    return OK;
}

static enum err read_head(struct multipart *multipart, struct slice *input, struct error *error)
{
    if (input->size >= 2 && memcmp(input->data, "--", 2) == 0) {
        multipart->state = AFTER_PARTS;
        return OK;
    }
    const uint8_t *end = memmem(input->data, min(input->size, LARGEST_PART_HEAD), "\r\n\r\n", 4);
    if (!end && input->size >= LARGEST_PART_HEAD)
        return error_set(error, ERR_BAD_REQUEST, "A part's headers exceed %" PRId64 " bytes",
                         LARGEST_PART_HEAD);
    if (!end)
        return OK;
    SCRATCH_TEXT(head) = text_format("%.*s", (int)(end - input->data), input->data);
    const char *disposition = strcasestr(head, "\r\nContent-Disposition:") ?: "\r\n";
    struct slice name = parameter_of(disposition + 2, "name");
    *input = slice_from(*input, end + 4 - input->data);
    multipart->state = IN_PART;
    return multipart->handler->on_part(multipart,
                                       text_short("%.*s", (int)name.size, name.data).text, error);
}

enum err multipart_take(struct multipart *multipart, struct slice piece, struct error *error)
{
    if (multipart->state == AFTER_PARTS)
        return OK;
    if (piece.size == 0)
        return error_set(error, ERR_BAD_REQUEST, "The body ends before its last boundary");
    vec_append(&multipart->unread, piece.data, piece.size);
    struct slice input = slice_of(multipart->unread.items, multipart->unread.count);
    for (unsigned before = AFTER_PARTS;
         multipart->state != before && multipart->state != AFTER_PARTS;) {
        before = multipart->state;
        TRY((before == AFTER_DELIMITER ? read_head : read_data)(multipart, &input, error));
    }
    vec_remove(&multipart->unread, 0, multipart->unread.count - input.size);
    return OK;
}
