#include "base/log.h"

#include "base/text.h"

#include <stdio.h>
#include <time.h>

void log_line(const char *level, const char *format, ...)
{
    char message[32 * KIB];
    FORMAT_INTO(message, format);
    /* Clients choose names, and a name must not forge a line. */
    for (char *at = message; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = '?';

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct short_text time = text_of_time(SECONDS(now.tv_sec) + now.tv_nsec / 1000000);
    fprintf(stderr, "%s %-5s %s\n", time.text, level, message);
}
