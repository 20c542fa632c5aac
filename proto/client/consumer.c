#include "proto/client/consumer.h"

static enum err on_frame(struct client_endpoint *endpoint, const struct frame *frame,
                         struct error *error)
{
    struct client_consumer *consumer = container_of(endpoint, struct client_consumer, endpoint);
    return frame->type == COMMAND_TYPE__MESSAGE
               ? consumer->handler->on_message(consumer, frame->command, frame->message, error)
               : consumer->handler->on_closed(consumer, error);
}

void client_consumer_subscribe(struct client_consumer *consumer, struct client *client,
                               const struct client_consumer_options *options,
                               client_reply_fn *reply, void *context)
{
    consumer->endpoint.on_frame = on_frame;
    consumer->owed = consumer->queue_size = options->queue_size;
    if (!consumer->endpoint.client)
        client_join(client, &consumer->endpoint);
    CommandSubscribe command = COMMAND_SUBSCRIBE__INIT;
    command.topic = (char *)options->topic;
    command.subscription = (char *)options->subscription;
    command.sub_type = options->type;
    command.consumer_id = consumer->endpoint.id;
    command.consumer_name = (char *)options->name;
    command.start_message_id = (MessageIdData *)options->start;
    SET(command, durable, !options->start && !options->non_durable);
    SET(command, initial_position, options->position);
    SET(command, force_topic_creation, !options->existing_topic);
    if (options->replicated)
        SET(command, replicate_subscription_state, true);
    client_ask(client, COMMAND_TYPE__SUBSCRIBE, &command, COMMAND_TYPE__SUCCESS, reply, context);
}

void client_consumer_close(struct client_consumer *consumer, client_reply_fn *reply, void *context)
{
    CommandCloseConsumer close = COMMAND_CLOSE_CONSUMER__INIT;
    close.consumer_id = consumer->endpoint.id;
    client_ask(consumer->endpoint.client, COMMAND_TYPE__CLOSE_CONSUMER, &close,
               COMMAND_TYPE__SUCCESS, reply, context);
}

void client_consumer_free(struct client_consumer *consumer)
{
    client_leave(&consumer->endpoint);
    vec_free(&consumer->acks);
}

void client_consumer_seek(struct client_consumer *consumer, int64_t wall_ms, client_reply_fn *reply,
                          void *context)
{
    CommandSeek seek = COMMAND_SEEK__INIT;
    seek.consumer_id = consumer->endpoint.id;
    SET(seek, message_publish_time, wall_ms);
    client_ask(consumer->endpoint.client, COMMAND_TYPE__SEEK, &seek, COMMAND_TYPE__SUCCESS, reply,
               context);
}

void client_consumer_ask_last_id(struct client_consumer *consumer, client_reply_fn *reply,
                                 void *context)
{
    CommandGetLastMessageId query = COMMAND_GET_LAST_MESSAGE_ID__INIT;
    query.consumer_id = consumer->endpoint.id;
    client_ask(consumer->endpoint.client, COMMAND_TYPE__GET_LAST_MESSAGE_ID, &query,
               COMMAND_TYPE__GET_LAST_MESSAGE_ID_RESPONSE, reply, context);
}

int64_t client_consumer_flow(struct client_consumer *consumer, int64_t most)
{
    CommandFlow flow = COMMAND_FLOW__INIT;
    flow.consumer_id = consumer->endpoint.id;
    flow.message_permits = min(most, min(consumer->owed, INT32_MAX));
    frame_write(consumer->endpoint.client->stream, COMMAND_TYPE__FLOW, &flow);
    consumer->owed -= flow.message_permits;
    return flow.message_permits;
}

void client_consumer_send_acks(struct client_consumer *consumer, bool cumulative)
{
    struct client *client = consumer->endpoint.client;
    CommandAck ack = COMMAND_ACK__INIT;
    ack.consumer_id = consumer->endpoint.id;
    if (cumulative)
        ack.ack_type = COMMAND_ACK__ACK_TYPE__Cumulative;
    arena_reset(&client->scratch);
    ack.message_id = arena_allocate(&client->scratch, consumer->acks.count * sizeof(void *));
    vec_each(id, &consumer->acks)
        ack.message_id[ack.n_message_id++] = id;
    frame_write(client->stream, COMMAND_TYPE__ACK, &ack);
    consumer->acks.count = 0;
}
