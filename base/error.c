#include "base/error.h"

#include "base/text.h"

#include <stdio.h>

void error_format(struct error *error, enum err code, const char *format, ...)
{
    FORMAT_INTO(error->message, format);
    /* A message may quote bad input or be cut short, and it goes out as JSON or protobuf text. */
    text_mend_utf8(error->message);
    error->code = code;
}

enum err error_prefix(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    char context[sizeof(error->message)];
    FORMAT_INTO(context, format);
    return error_set(error, cause.code, "%s: %s", context, cause.message);
}
