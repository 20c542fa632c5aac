#include "cli/serve/stand_in.h"

#include "base/io/loop.h"
#include "base/log.h"
#include "cli/common/home.h"
#include "cli/serve/supervisor.h"

#include <stdio.h>

#define LARGEST_PROBE (32 * KIB)

/* A port that compose files probe, and what they look for in its answer. */
struct probed_port {
    const char *role;
    const char *conf_variable, *conf_name;
    const char *switch_key; /* NULL if the port is always open */
    const char *port_key;
    int64_t port;
    const char *end_of_request; /* NULL if to connect is enough */
    const char *answer;
};

/* clang-format off */
static const struct probed_port probed_ports[] = {
    {"zookeeper", "PULSAR_ZK_CONF", "zookeeper.conf", NULL, "clientPort", 2181, "ruok", "imok"},
    {"bookie", "PULSAR_BOOKKEEPER_CONF", "bookkeeper.conf", NULL, "bookiePort", 3181, NULL, NULL},
    {"bookie", "PULSAR_BOOKKEEPER_CONF", "bookkeeper.conf", "httpServerEnabled", "httpServerPort", 8000, "\r\n\r\n",
     "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 2\r\nConnection: close\r\n\r\nOK"},
};
/* clang-format on */

/* One key, from the role's conf file or the environment. */
struct lookup {
    const char *key;
    struct short_text value;
};

static enum err on_property(void *owner, const char *key, const char *value,
                            UNUSED struct error *error)
{
    struct lookup *lookup = owner;
    if (value && text_equal(key, lookup->key))
        lookup->value = text_short("%s", value);
    return OK;
}

static struct short_text look_up(const struct probed_port *probed, const char *key)
{
    struct lookup lookup = {.key = key};
    struct error error;
    if (pulsar_conf_read(probed->conf_variable, probed->conf_name, on_property, &lookup, &error) !=
        OK)
        log_warn("%s", error.message);
    on_property(&lookup, key, getenv(key), &error);
    on_property(&lookup, key, getenv(text_short("PULSAR_PREFIX_%s", key).text), &error);
    /* Lists of variables in compose files keep their quotes. */
    const char *value = lookup.value.text + strspn(lookup.value.text, "\"' ");
    return text_short("%.*s", (int)strcspn(value, "\"' "), value);
}

struct probe {
    const struct probed_port *probed;
    struct stream *stream;
};

static size_t on_input(void *owner, struct slice input)
{
    struct probe *probe = owner;
    const char *end = probe->probed->end_of_request;
    bool complete = end && memmem(input.data, input.size, end, strlen(end));
    if (!complete && end && input.size < LARGEST_PROBE)
        return 0;
    if (complete)
        stream_write(probe->stream, slice_of_text(probe->probed->answer));
    stream_end(probe->stream);
    return input.size;
}

static void on_end(void *owner)
{
    stream_end(((struct probe *)owner)->stream);
}

static void on_accept(void *probed, struct stream *stream)
{
    static const struct stream_handler handler = {
        .on_input = on_input, .on_end = on_end, .on_closed = free};
    struct probe *probe = allocate(sizeof(*probe));
    *probe = (struct probe){probed, stream};
    stream_attach(stream, &handler, probe);
}

/* A port that cannot be had stops nothing, since the broker does not need it. */
static void open_port(struct loop *loop, struct connection_limit *limit,
                      const struct probed_port *probed)
{
    bool enabled = !probed->switch_key;
    if (probed->switch_key)
        text_to_bool(look_up(probed, probed->switch_key).text, &enabled);
    struct short_text given = look_up(probed, probed->port_key);
    int64_t port = probed->port;
    struct error error;
    if (enabled && *given.text &&
        (!text_to_int(given.text, &port) || port < 0 || port > UINT16_MAX))
        log_warn("%s must be a port, not '%s'", probed->port_key, given.text);
    else if (enabled && loop_listen(loop, in_container() ? "0.0.0.0" : "127.0.0.1", &port, limit,
                                    on_accept, (void *)probed, &error) != OK)
        log_warn("%s", error.message);
}

static bool turn(void *loop)
{
    env_begin_turn(loop_env(loop));
    env_end_turn(loop_env(loop));
    return false;
}

static void on_interrupt(void *loop)
{
    loop_stop(loop);
}

int stand_in(const char *role)
{
    static const struct loop_handler handler = {turn, on_interrupt};
    struct connection_limit limit = {0};
    struct loop *loop = loop_new();
    for (size_t i = 0; i < LENGTH(probed_ports); i++)
        if (text_equal(probed_ports[i].role, role))
            open_port(loop, &limit, &probed_ports[i]);
    printf("Geminga does not need %s: `pulsar broker` does all the work, and its data folder holds "
           "all the messages. This process stores nothing, and only waits to be stopped.\n",
           role);
    fflush(stdout);
    loop_run(loop, &handler, loop);
    loop_free(loop);
    return EXIT_SUCCESS;
}
