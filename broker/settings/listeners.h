/* Where the broker can be reached. Pulsar calls one network's view of that a listener. */
#pragma once

#include "base/url.h"
#include "broker/settings/settings.h"

/* One `listener:scheme://host:port` of advertisedListeners or bindAddresses. */
struct endpoint {
    char *listener, *host;
    enum scheme scheme;
    int64_t port;
};

struct endpoints {
    VEC(struct endpoint) list;
};

/* `text` must have passed its setting's check. */
struct endpoints endpoints_of(const char *text);
void endpoints_free(struct endpoints *endpoints);

bool host_is_every_interface(const char *host);

/* The checks of the setting table, and the one that spans several settings. */
enum err check_host(const char *key, const char *text, struct error *error);
enum err check_bind_addresses(const char *key, const char *text, struct error *error);
enum err check_advertised_listeners(const char *key, const char *text, struct error *error);
enum err listeners_check(const struct settings *settings, struct error *error);

struct advertised {
    char *listener;      /* NULL for the broker's own ports */
    char *urls[SCHEMES]; /* NULL for what is not served */
    /* Clients should ignore the URLs, and keep the address that they dialled. This is what makes
     * mapped ports and compose service names work. */
    bool keep_dialled_address;
};

struct listeners {
    char *broker_id;                   /* host and web port, as Pulsar names a broker */
    struct advertised own;             /* the advertised address, with the ports that were taken */
    VEC(struct advertised) named;      /* each has `own`'s URL for a scheme that it leaves out */
    const struct advertised *internal; /* for whoever names no listener */
};

/* `settings` must have passed listeners_check(). */
void listeners_init(struct listeners *listeners, const struct settings *settings);
void listeners_free(struct listeners *listeners);

/* Finds a listener by its name, or returns NULL. */
struct advertised *listeners_find(const struct listeners *listeners, const char *name);
