#include "tests/support/guest.h"

#include "broker/wire/wire.h"

#include <stdio.h>

static char *requote(char *text)
{
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return text;
}

struct token_text token_taking(char *text)
{
    struct token_text result;
    json_t *claims = json_loads(requote(text), 0, NULL);
    free(text);
    struct key *key;
    struct error error;
    char *token;
    INVARIANT(claims &&
              key_read(strchr(TEST_KEY_SETTING, '=') + 1, KEY_SECRET, &key, &error) == OK &&
              token_sign(key, NULL, claims, &token, &error) == OK);
    snprintf(result.text, sizeof(result.text), "%s", token);
    free(token);
    key_free(key);
    json_decref(claims);
    return result;
}

int sim_admin_as(struct sim *sim, const char *role, const char *method, const char *path,
                 const char *body)
{
    body = body ? body : "";
    char *request =
        text_format("%s %s HTTP/1.1\r\nAuthorization: Bearer %s\r\nContent-Length: %zu\r\n\r\n%s",
                    method, path, token_of(role).text, strlen(body), body);
    const char *response = sim_http(sim, requote(request));
    free(request);
    json_decref(sim->reply);
    sim->reply = json_loads(strstr(response, "\r\n\r\n"), JSON_DECODE_ANY, NULL);
    return (int)strtol(strchr(response, ' '), NULL, 10);
}

static enum err on_frame(void *owner, const struct frame *frame, UNUSED struct error *error)
{
    struct guest *guest = owner;
    guest->connected |= frame->type == COMMAND_TYPE__CONNECTED;
    guest->peer.evicted |=
        frame->type == COMMAND_TYPE__CLOSE_PRODUCER || frame->type == COMMAND_TYPE__CLOSE_CONSUMER;
    return OK;
}

static enum err on_challenge(void *owner, struct client *client, UNUSED struct error *error)
{
    struct guest *guest = owner;
    guest->challenges++;
    if (*guest->next_token.text)
        client_refresh_login(client, (struct client_login){"token", guest->next_token.text});
    return OK;
}

static void on_closed(void *owner, const char *reason)
{
    struct guest *guest = owner;
    guest->connected = false;
    guest->peer.client = NULL;
    error_format(&guest->peer.refusal, ERR_INVALID, "%s", reason);
}

struct guest *sim_guest(struct sim *sim, const char *token)
{
    static const struct client_handler handler = {on_frame, NULL, on_closed, on_challenge};
    struct guest *guest = allocate(sizeof(*guest));
    *guest = (struct guest){.peer = {.sim = sim, .topic_epoch = -1}};
    guest->peer.client =
        client_open_as(world_dial(&sim->world, wire_accept, sim->broker),
                       (struct client_login){token ? "token" : NULL, token}, &handler, guest);
    vec_push(&sim->peers, &guest->peer);
    sim_settle(sim);
    return guest;
}
