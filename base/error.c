#include "base/error.h"

#include "base/text.h"

#include <stdio.h>

void error_format(struct error *error, enum err code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
    /* A message may quote bad input or be cut short, and it goes out as JSON or protobuf text. */
    text_mend_utf8(error->message);
    error->code = code;
}

enum err error_prefix(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    char context[sizeof(error->message)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof(context), format, arguments);
    va_end(arguments);
    return error_set(error, cause.code, "%s: %s", context, cause.message);
}
