/* The ports of a running broker: the four that have a setting each, and bindAddresses. */
#pragma once

#include "admin/admin.h"
#include "base/io/loop.h"
#include "broker/settings/listeners.h"

/* Zero it, and set `broker` and `admin` before the loop runs. */
struct ports {
    struct broker *broker;
    struct admin *admin;
    struct endpoints extra;
    struct connection_limit clients, web_clients;
    VEC(struct port *) list;
};

/* Replaces each port 0 in `settings` with the one that was taken. */
enum err ports_open(struct ports *ports, struct loop *loop, struct settings *settings,
                    struct error *error);

/* Closes the ports once the loop has stopped, and after a failure to open them too. */
void ports_close(struct ports *ports);
