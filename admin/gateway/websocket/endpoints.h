/* The handlers of the WebSocket API's routes, and what they share. */
#pragma once

#include "admin/gateway/websocket/socket.h"

enum err ws_open_producer(struct request *request);
enum err ws_open_consumer(struct request *request);
enum err ws_open_reader(struct request *request);

/* As request_query_int(), from `lowest` to INT32_MAX. */
enum err ws_query_count(struct request *request, const char *name, int64_t lowest, int64_t *value);

/* As request_query(), but with each plus kept that the client has not escaped. */
const char *ws_query_base64(struct request *request, const char *name);
