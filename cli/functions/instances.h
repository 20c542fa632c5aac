/* A worker accepts a component before it starts its instances, and calls an instance running before
 * that has subscribed. So a client must look at both the worker and the input topics. */
#pragma once

#include "cli/functions/component.h"

/* What has just been done to a component. */
enum component_change {
    COMPONENT_LEFT,
    COMPONENT_UPDATED,
    COMPONENT_CREATED,
};

/* Blocks until each instance runs and each input has its consumer, or else fails with the reason.
 * It does not wait for one that a user has stopped. */
enum err instances_await(struct rest *rest, const struct component_kind *kind, json_t *config,
                         enum component_change change, struct error *error);

/* Whether it reads no topic, or some input has its subscription, which then keeps its messages. */
bool instances_have_begun(struct rest *rest, const struct component_kind *kind, json_t *config);
