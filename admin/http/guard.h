/* Keeps web pages elsewhere from driving the broker through their visitor's browser. */
#pragma once

#include "admin/http/http.h"

/* ERR_FORBIDDEN for a foreign Origin or Host. Clients other than browsers send no Origin. */
enum err guard_request(const struct broker *broker, const struct http_request *request,
                       struct error *error);
