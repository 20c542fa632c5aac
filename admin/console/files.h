/* The files of the console, which the build makes a part of the program. */
#pragma once

#include <stddef.h>

struct console_file {
    const char *path; /* under admin/console/web */
    const unsigned char *bytes;
    size_t size;
};

/* The table ends with a row that has no path. */
extern const struct console_file console_files[];
