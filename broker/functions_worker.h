/* What the broker knows of the functions worker that runs beside it. Whoever supervises the worker
 * keeps this up, and admin/functions forwards requests by it. */
#pragma once

#include "base/text.h"

/* The worker runs uploaded code, so it serves only requests that have its key in this header. */
#define WORKER_KEY_HEADER "X-Geminga-Worker-Key"

#define HOW_TO_GET_A_WORKER                                                                      \
    "To get one, start the broker with `./dev run --functions` or `geminga serve --functions`, " \
    "use the image's target `functions`, or name a worker in functionWorkerWebServiceURL"

struct functions_worker {
    enum {
        WORKER_STARTING, /* requests wait for it */
        WORKER_READY,
        WORKER_DOWN, /* requests are refused, with `trouble` */
    } state;
    int64_t port; /* on 127.0.0.1, while it is ready */
    struct short_text key;
    char trouble[512]; /* a sentence that says how it last ended */
};
