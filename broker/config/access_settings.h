/* The settings of TLS, authentication and authorization, and their rows in the setting table. */
#pragma once

#include "base/option.h"

struct access_settings {
    int authentication;
    int64_t broker_port_tls, web_port_tls; /* -1 for none */
};

/* clang-format off */
#define ACCESS_SETTING_ROWS                                                                       \
    {SETTING("authenticationEnabled", CHOICE, access.authentication, "false"),                    \
     .choices = (const char *const[]){"false", NULL},                                             \
     .summary = "There is no authentication, so true stops the start and leaves nothing open"},   \
    {SETTING("brokerServicePortTls", INT, access.broker_port_tls, "-1"), .min = -1, .max = 65535, \
     .summary = "The port of the binary protocol over TLS. -1 is none, and 0 picks a free one"},  \
    {SETTING("webServicePortTls", INT, access.web_port_tls, "-1"), .min = -1, .max = 65535,       \
     .summary = "The port of the admin API over TLS. -1 is none, and 0 picks a free one"}
/* clang-format on */
