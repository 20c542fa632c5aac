#pragma once

#include "cli/admin/call.h"

/* Sends a request, and streams its reply into the file at `path`. That is replaced only once the
 * whole reply has come. A device or a pipe is written to directly. */
enum err download(struct call *call, const char *request, const char *path);
