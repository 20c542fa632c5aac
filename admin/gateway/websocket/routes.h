/* The handlers of the WebSocket API's routes, and what they share. */
#pragma once

#include "admin/gateway/websocket/socket.h"
#include "base/version.h"
#include "broker/stats/description.h"
#include "proto/properties.h"

#define WS_CLIENT_VERSION "WebSocket-Geminga-" GEMINGA_VERSION

extern const struct route ws_routes[];

enum err ws_open_producer(struct request *request);

/* Opens a consumer or, if the path has no subscription, a reader. */
enum err ws_open_consumer(struct request *request);

/* Reads a number of the query that must be from `lowest` to INT32_MAX, if it is there. */
enum err ws_query_count(struct request *request, const char *name, int64_t lowest, int64_t *value);
#define TRY_COUNT(request, name, usual) TRY_READ(int64_t, usual, ws_query_count, request, name, 0)

/* Returns a parameter of the query, with each plus kept that the client has not escaped. */
const char *ws_query_base64(struct request *request, const char *name);
