/* What command handlers ask before they serve a client. Each is authorize() for whoever has logged
 * in on the connection, and passes everybody while authentication is off. */
#pragma once

#include "broker/wire/connection.h"

enum err session_authorize(const struct connection *connection, enum permission permission,
                           struct resource resource, struct error *error);

/* Authorizes the use of a topic, in any of its spellings. `subscription` may be NULL. */
enum err session_authorize_topic(const struct connection *connection, enum permission permission,
                                 const char *topic, const char *subscription, struct error *error);

/* The role that has logged in, or NULL while authentication is off. */
const char *session_role(const struct connection *connection);
