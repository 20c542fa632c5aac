/* The routes that Pulsar does not have: the console's data, and the test controls. */
#pragma once

#include "admin/router/request.h"

extern const struct route overview_routes[], browse_routes[], policy_sheet_routes[],
    explain_routes[], openapi_routes[], clock_routes[], fault_routes[], reset_routes[];

/* True if a fault has struck this call, and has set its response. */
bool fault_answers(struct request *request);

/* True if the route is served while a reset is under way. */
bool reset_admits(const struct route *route);

/* Answers the callers of a reset that have waited for the router's late set-up. */
void reset_answer(struct list *callers, const struct error *outcome);
