/* Why a subscription is getting nothing, in words. */
#pragma once

#include "broker/dispatch/subscription.h"

#define CAUGHT_UP "caught_up"

struct topic_core;

struct reasons {
    json_t *list; /* of objects with a code, a message and these two */
    const char *about;
    const char *subscription; /* or NULL */
};

/* The one in `list` with the same code, about the same thing, or NULL. */
json_t *reasons_find(const json_t *list, const json_t *reason);

/* The first message for a code stands. */
void reasons_add(struct reasons *reasons, const char *code, const char *format, ...) PRINTF(3, 4);

/* "1 entry" or "2 entries". */
struct short_text text_of_entries(int64_t count);

/* Of the transaction that dispatch stops in front of. `effect` is what that does. */
void explain_open_transaction(const struct topic_core *core, const char *effect,
                              struct reasons *reasons);

/* Returns one reason at least. */
json_t *subscription_explain(struct subscription *subscription);
