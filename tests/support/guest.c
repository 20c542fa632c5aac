#include "tests/support/guest.h"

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
    if (!role)
        return sim_admin(sim, method, path, body);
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

void sim_as_root(struct sim *sim, const char *method, const char *path, const char *body)
{
    int status = sim_admin_as(sim, "root", method, path, body);
    cr_assert(status == 200 || status == 204, "%s %s: %s", method, path, sim->http_input.items);
}

#define AS_ROLE (1U << FOR_ANYONE | 1U << FOR_ANY_ROLE)
#define AS_PRODUCER (AS_ROLE | 1U << FOR_CLIENT | 1U << FOR_PRODUCER)
#define AS_CONSUMER (AS_ROLE | 1U << FOR_CLIENT | 1U << FOR_CONSUMER)
#define AS_CODER (AS_ROLE | 1U << FOR_FUNCTIONS | 1U << FOR_SINKS)
#define AS_SHIPPER (AS_ROLE | 1U << FOR_SOURCES | 1U << FOR_PACKAGES)
#define AS_ADMIN ((1U << FOR_SUPER_USER) - (1U << FOR_ANYONE)) /* all but the last */

const struct character cast[] = {
    {NULL, 1U << FOR_ANYONE}, {"stranger", AS_ROLE},
    {"rival", AS_ROLE}, /* the admin of another tenant */
    {"writer", AS_PRODUCER},  {"reader", AS_CONSUMER},
    {"builder", AS_CODER},    {"shipper", AS_SHIPPER},
    {"boss", AS_ADMIN},       {"root", AS_ADMIN | 1U << FOR_SUPER_USER},
};

struct sim *sim_start_with_cast(void)
{
    struct sim *sim = sim_start_secured();
    sim_enable_test_controls(sim);
    sim_as_root(sim, "POST", "/admin/v2/tenants/public",
                "{'adminRoles':['boss'],'allowedClusters':['standalone']}");
    sim_as_root(sim, "PUT", "/admin/v2/tenants/other",
                "{'adminRoles':['rival'],'allowedClusters':['standalone']}");
    sim_as_root(sim, "POST", NAMESPACE "/permissions/writer", "['produce']");
    sim_as_root(sim, "POST", NAMESPACE "/permissions/reader", "['consume']");
    sim_as_root(sim, "POST", NAMESPACE "/permissions/builder", "['functions','sinks']");
    sim_as_root(sim, "POST", NAMESPACE "/permissions/shipper", "['sources','packages']");
    sim_as_root(sim, "PUT", TOPIC("t/subscription/s"), NULL);
    return sim;
}

/* Takes the replies that the small client does not know, each with its error in its own place. */
static void note_reply(struct peer *peer, const ProtobufCMessage *reply)
{
    const ProtobufCMessageDescriptor *descriptor = reply->descriptor;
    const char *bytes = (const char *)reply;
    for (const ProtobufCFieldDescriptor *field = descriptor->fields;
         field < descriptor->fields + descriptor->n_fields; field++) {
        peer->answered |= text_equal(field->name, "request_id");
        if (field->descriptor == &server_error__descriptor &&
            (field->label == PROTOBUF_C_LABEL_REQUIRED ||
             *(const protobuf_c_boolean *)(bytes + field->quantifier_offset)))
            error_format(&peer->refusal, ERR_INVALID, "%s",
                         server_error_name(*(const ServerError *)(bytes + field->offset)));
    }
}

static enum err on_frame(void *owner, const struct frame *frame, UNUSED struct error *error)
{
    struct guest *guest = owner;
    note_reply(&guest->peer, frame->command);
    if (frame->type == COMMAND_TYPE__NEW_TXN_RESPONSE)
        guest->peer.begun = ((const CommandNewTxnResponse *)frame->command)->txnid_least_bits;
    guest->messages += frame->type == COMMAND_TYPE__MESSAGE;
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
        client_refresh_login(
            client, (struct client_login){.method = "token", .data = guest->next_token.text});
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
    guest->peer.client = client_open(
        world_dial(&sim->world, sim_accept, sim->broker),
        (struct client_login){.method = token ? "token" : NULL, .data = token}, &handler, guest);
    vec_push(&sim->peers, &guest->peer);
    sim_settle(sim);
    return guest;
}
