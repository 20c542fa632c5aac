/* Where a consumer stands: moving it, and asking about it. */
#include "broker/wire/connection.h"

#include "broker/dispatch/stats.h"

/* Java waits longer than this before it subscribes again, so the wait delays no message. */
#define LATE_REPLY_MS 25

void connection_answer_seeks(struct connection *connection)
{
    vec_each(request_id, &connection->seeks)
        connection_reply_success(connection, *request_id);
    connection->seeks.count = 0;
}

static void on_seek_reply_due(struct timer *timer)
{
    connection_answer_seeks(container_of(timer, struct connection, seek_reply));
}

/* Only the answer waits, and the connection's other commands go on. */
static enum err answer_seek(struct connection *connection, uint64_t request_id)
{
    if (!connection->quirks->races_seek_replies)
        return connection_reply_success(connection, request_id);
    vec_push(&connection->seeks, request_id);
    connection->seek_reply.fire = on_seek_reply_due;
    timer_start(connection->broker->env, &connection->seek_reply, LATE_REPLY_MS);
    return OK;
}

enum err handle_seek(struct connection *connection, const struct frame *frame, struct error *error)
{
    const CommandSeek *seek = frame->command;
    struct consumer *consumer;
    TRY(connection_find_consumer(connection, seek->consumer_id, &consumer, error));
    struct subscription *subscription = consumer->subscription;
    struct managed_ledger *ml = topic_ml(topic_of(subscription));
    const MessageIdData *id = seek->message_id;
    if (!id && !seek->has_message_publish_time)
        return error_set(error, ERR_BAD_REQUEST, "A seek needs a message id or a publish time");

    /* Clients rely on the CLOSE_CONSUMER that this sends arriving before the reply. */
    subscription_seek(subscription, id ? managed_ledger_locate(ml, position_of(id))
                                       : topic_find_time(topic_of(subscription),
                                                         (int64_t)seek->message_publish_time));
    /* Java seeks into a batch by marking the members before its target as acknowledged. */
    int64_t target = id && id->n_ack_set > 0 ? managed_ledger_lookup(ml, position_of(id)) : -1;
    if (target >= 0)
        subscription_ack(subscription, NULL, target, id->ack_set, id->n_ack_set);
    return answer_seek(connection, seek->request_id);
}

enum err handle_get_last_message_id(struct connection *connection, const struct frame *frame,
                                    struct error *error)
{
    const CommandGetLastMessageId *query = frame->command;
    struct consumer *consumer;
    TRY(connection_find_consumer(connection, query->consumer_id, &consumer, error));
    const struct subscription *subscription = consumer->subscription;
    struct last_message last = subscription_last_readable(subscription);
    MessageIdData last_id = message_id_of(last.position, partition_index(topic_of(subscription)));
    SET(last_id, batch_index, last.batch_index);
    MessageIdData mark_delete = message_id_of(subscription_mark_delete_position(subscription), -1);

    CommandGetLastMessageIdResponse reply = COMMAND_GET_LAST_MESSAGE_ID_RESPONSE__INIT;
    reply.request_id = query->request_id;
    reply.last_message_id = &last_id;
    reply.consumer_mark_delete_position = &mark_delete;
    connection_reply(connection, COMMAND_TYPE__GET_LAST_MESSAGE_ID_RESPONSE, &reply);
    return OK;
}

enum err handle_consumer_stats(struct connection *connection, const struct frame *frame,
                               struct error *error)
{
    const CommandConsumerStats *query = frame->command;
    struct consumer *consumer;
    TRY(connection_find_consumer(connection, query->consumer_id, &consumer, error));
    const struct subscription *subscription = consumer->subscription;
    struct consumer_stats stats = consumer_get_stats(consumer);
    struct subscription_load load;
    subscription_get_load(subscription, &load);

    CommandConsumerStatsResponse reply = COMMAND_CONSUMER_STATS_RESPONSE__INIT;
    reply.request_id = query->request_id;
    reply.consumer_name = (char *)stats.name;
    reply.type = (char *)subscription_type_name(subscription);
    reply.address = (char *)stats.client.address;
    reply.connected_since = (char *)stats.client.since;
    SET(reply, msg_rate_out, stats.out.rate);
    SET(reply, msg_throughput_out, stats.out.throughput);
    SET(reply, msg_rate_redeliver, stats.redelivery_rate);
    SET(reply, message_ack_rate, stats.ack_rate);
    SET(reply, msg_rate_expired, load.expiry_rate);
    SET(reply, available_permits, max(stats.permits, 0));
    SET(reply, unacked_messages, stats.unacked);
    SET(reply, blocked_consumer_on_unacked_msgs, stats.blocked);
    SET(reply, msg_backlog, load.backlog);
    connection_reply(connection, COMMAND_TYPE__CONSUMER_STATS_RESPONSE, &reply);
    return OK;
}
