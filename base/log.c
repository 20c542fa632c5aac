#include "base/log.h"

#include "base/text.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

static void PRINTF(2, 0) log_line(const char *level, const char *format, va_list arguments)
{
    char message[32 * KIB];
    vsnprintf(message, sizeof(message), format, arguments);
    /* Clients choose names, and a name must not forge a line. */
    for (char *at = message; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = '?';

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct short_text time = text_of_time(SECONDS(now.tv_sec) + now.tv_nsec / 1000000);
    fprintf(stderr, "%s %-5s %s\n", time.text, level, message);
}

#define LOG_LINE(level)                     \
    do {                                    \
        va_list arguments;                  \
        va_start(arguments, format);        \
        log_line(level, format, arguments); \
        va_end(arguments);                  \
    } while (0)

void log_info(const char *format, ...)
{
    LOG_LINE("INFO");
}

void log_warn(const char *format, ...)
{
    LOG_LINE("WARN");
}

void log_error(const char *format, ...)
{
    LOG_LINE("ERROR");
}

void log_fatal(const char *format, ...)
{
    LOG_LINE("FATAL");
    _exit(EXIT_FAILURE);
}
