/* What must hold for every row of the command table. */
#include "tests/support/guest.h"

#include "broker/wire/connection.h"

static const char *sample_text(const char *field)
{
    return text_equal(field, "topic")       ? "persistent://public/default/t"
           : text_equal(field, "namespace") ? "public/default"
                                            : "s";
}

/* A message with only the fields that are required. */
static void *sample_of(const ProtobufCMessageDescriptor *descriptor, struct arena *arena)
{
    char *message = arena_allocate(arena, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    for (const ProtobufCFieldDescriptor *field = descriptor->fields;
         field < descriptor->fields + descriptor->n_fields; field++) {
        const void **place = (const void **)(message + field->offset);
        if (field->label == PROTOBUF_C_LABEL_REQUIRED && field->type == PROTOBUF_C_TYPE_STRING)
            *place = sample_text(field->name);
        if (field->label == PROTOBUF_C_LABEL_REQUIRED && field->type == PROTOBUF_C_TYPE_MESSAGE)
            *place = sample_of(field->descriptor, arena);
    }
    return message;
}

static void send_sample(struct sim *sim, struct stream *stream, CommandType type)
{
    struct arena arena = {0};
    frame_write(stream, type, sample_of(command_descriptor(type), &arena));
    arena_free(&arena);
    sim_settle(sim);
}

Test(command_table, every_row_admits_the_roles_that_it_names_and_no_others)
{
    struct sim *sim = sim_start_with_cast();
    for (CommandType type = 0; type < COMMAND_TYPE_LIMIT; type++) {
        const struct command *command = command_find(type);
        for (const struct character *who = cast + 1; command && who < cast + LENGTH(cast); who++) {
            struct peer *peer = sim_peer_as(sim, who->role);
            send_sample(sim, peer->client->stream, type);
            bool refused = text_equal(peer->refusal.message, "AuthorizationError");
            cr_assert(refused != character_has(who, command->permission), "%s as %s: '%s'",
                      command_type_name(type), who->role, peer->refusal.message);
            if (peer->client)
                peer_drop(peer);
        }
    }
    sim_stop(sim);
}

Test(command_table, a_row_that_names_a_topic_or_a_namespace_needs_a_grant)
{
    for (CommandType type = 0; type < COMMAND_TYPE_LIMIT; type++) {
        const struct command *command = command_find(type);
        if (!command)
            continue;
        const ProtobufCMessageDescriptor *fields = command_descriptor(type);
        bool names = protobuf_c_message_descriptor_get_field_by_name(fields, "topic") ||
                     protobuf_c_message_descriptor_get_field_by_name(fields, "namespace");
        enum permission widest = names                           ? FOR_CLIENT
                                 : type == COMMAND_TYPE__CONNECT ? FOR_ANYONE
                                                                 : FOR_ANY_ROLE;
        cr_assert(command->permission >= widest, "%s", command_type_name(type));
    }
}

struct intruder {
    size_t received;
    bool closed;
};

static size_t on_input(void *owner, struct slice input)
{
    ((struct intruder *)owner)->received += input.size;
    return input.size;
}

static void on_closed(void *owner)
{
    ((struct intruder *)owner)->closed = true;
}

Test(command_table, nothing_but_connect_is_answered_before_a_login)
{
    static const struct stream_handler handler = {.on_input = on_input, .on_closed = on_closed};
    struct sim *sim = sim_start_with_cast();
    for (CommandType type = 0; type < COMMAND_TYPE_LIMIT; type++) {
        if (!command_find(type))
            continue;
        struct intruder intruder = {0};
        struct stream *stream = world_dial(&sim->world, sim_accept, sim->broker);
        stream_attach(stream, &handler, &intruder);
        send_sample(sim, stream, type);
        cr_assert(intruder.closed && (intruder.received > 0) == (type == COMMAND_TYPE__CONNECT),
                  "%s", command_type_name(type));
    }
    sim_stop(sim);
}
