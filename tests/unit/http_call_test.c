/* libcurl against a server that takes its time. */
#include "tests/support/world.h"

#include "base/http_call.h"

#include <netinet/in.h>
#include <pthread.h>
#include <unistd.h>

struct server {
    int listener;
    int spaces; /* that it sends of the four it promises, at less than one a second */
};

static void *serve(void *argument)
{
    static const char head[] = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n";
    const struct server *server = argument;
    int client = accept(server->listener, NULL, NULL);
    char request[KIB];
    INVARIANT(recv(client, request, sizeof(request), 0) > 0);
    send(client, head, strlen(head), MSG_NOSIGNAL);
    for (int i = 0; i < server->spaces; i++) {
        usleep(1300000);
        send(client, " ", 1, MSG_NOSIGNAL);
    }
    while (recv(client, request, sizeof(request), 0) > 0)
        continue;
    close(client);
    return NULL;
}

static enum err call_server(int spaces, int64_t silence_ms, int64_t timeout_ms, struct error *error)
{
    struct server server = {socket(AF_INET, SOCK_STREAM, 0), spaces};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    pthread_t thread;
    INVARIANT(server.listener >= 0 && !bind(server.listener, (void *)&address, size) &&
              !getsockname(server.listener, (void *)&address, &size) &&
              !listen(server.listener, 1) && !pthread_create(&thread, NULL, serve, &server));

    struct short_text url = text_short("http://127.0.0.1:%d/", ntohs(address.sin_port));
    struct http_call call = {"GET",
                             url.text,
                             .to_pulsar = true,
                             .silence_ms = silence_ms,
                             .timeout_ms = timeout_ms,
                             .largest_reply = KIB};
    enum err err = http_call(&call, error);
    buffer_release(call.reply);
    pthread_join(thread, NULL);
    close(server.listener);
    return err;
}

Test(http_call, waits_for_a_server_that_gives_signs_of_life)
{
    struct error error = {0};
    cr_assert(call_server(4, SECONDS(3), 0, &error) == OK, "%s", error.message);
}

Test(http_call, gives_up_on_a_silent_server)
{
    struct error error;
    expect_int(call_server(0, 100, 0, &error), ERR_UNAVAILABLE);
    expect_contains(error.message, "silent");
}

Test(http_call, signs_of_life_do_not_extend_a_timeout)
{
    struct error error;
    expect_int(call_server(4, 0, SECONDS(2), &error), ERR_UNAVAILABLE);
    expect_contains(error.message, "timed out");
}
