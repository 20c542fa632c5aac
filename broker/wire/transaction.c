/* The coordinator's commands. Java routes each reply by the transaction id in it, so failures
 * carry the id too, and are answered here and not by the command table. */
#include "broker/wire/connection.h"

#define REPLY(connection, RESPONSE, Response, request, id, err, failure) \
    do {                                                                 \
        Command##Response reply = COMMAND_##RESPONSE##__INIT;            \
        reply.request_id = (request)->request_id;                        \
        SET(reply, txnid_most_bits, (id).most_bits);                     \
        SET(reply, txnid_least_bits, (id).least_bits);                   \
        if (err) {                                                       \
            SET(reply, error, server_error_of(err));                     \
            reply.message = (failure)->message;                          \
        }                                                                \
        connection_reply(connection, COMMAND_TYPE__##RESPONSE, &reply);  \
    } while (0)

enum err connection_find_transaction(struct connection *connection, struct txn_id id,
                                     struct transaction **txn, struct error *error)
{
    TRY(transaction_find(&connection->broker->topics.coordinator, id, txn, error));
    const char *role = session_role(connection);
    if (role && (*txn)->owner && !text_equal(role, (*txn)->owner) &&
        session_authorize(connection, FOR_SUPER_USER, (struct resource){0}, error) != OK)
        return error_set(error, ERR_FORBIDDEN, "The transaction belongs to another role");
    return OK;
}

/* The coordinators never move, so one answer is all. Those that are added later are for clients
 * that connect later, as with the classic clients' count. */
enum err handle_watch_coordinators(struct connection *connection, const struct frame *frame,
                                   struct error *error)
{
    struct broker *broker = connection->broker;
    TRY(scalables_check_enabled(broker->scalables, error));
    if (!broker->settings->scalable.transactions)
        return error_set(error, ERR_NOT_ALLOWED,
                         "Scalable-topics transaction coordinator is disabled on this broker");
    TRY(coordinator_check(&broker->topics.coordinator, 0, error));
    const struct advertised *address =
        connection->listener ? listeners_find(&broker->listeners, connection->listener)
                             : broker->listeners.internal;
    TcAssignmentsSnapshot snapshot = TC_ASSIGNMENTS_SNAPSHOT__INIT;
    snapshot.n_assignments = snapshot.parallelism = broker->topics.coordinator.count;
    snapshot.assignments =
        arena_allocate(connection->arena, snapshot.n_assignments * sizeof(void *));
    for (size_t i = 0; i < snapshot.n_assignments; i++) {
        TcAssignment *assignment = arena_allocate(connection->arena, sizeof(*assignment));
        *assignment = (TcAssignment)TC_ASSIGNMENT__INIT;
        assignment->tc_id = i;
        assignment->broker_service_url = address->urls[SCHEME_PULSAR];
        assignment->broker_service_url_tls = address->urls[SCHEME_PULSAR_TLS];
        snapshot.assignments[i] = assignment;
    }
    CommandWatchTcAssignmentsUpdate update = COMMAND_WATCH_TC_ASSIGNMENTS_UPDATE__INIT;
    update.watch_id = ((const CommandWatchTcAssignments *)frame->command)->watch_id;
    update.snapshot = &snapshot;
    connection_reply(connection, COMMAND_TYPE__WATCH_TC_ASSIGNMENTS_UPDATE, &update);
    return OK;
}

enum err handle_close_tc_watch(UNUSED struct connection *connection,
                               UNUSED const struct frame *frame, UNUSED struct error *error)
{
    return OK;
}

enum err handle_coordinator_connect(struct connection *connection, const struct frame *frame,
                                    struct error *error)
{
    const CommandTcClientConnectRequest *command = frame->command;
    CommandTcClientConnectResponse reply = COMMAND_TC_CLIENT_CONNECT_RESPONSE__INIT;
    reply.request_id = command->request_id;
    enum err err =
        coordinator_check(&connection->broker->topics.coordinator, command->tc_id, error);
    /* Go notices that transactions are off only in a plain ERROR, which is what Pulsar sends. */
    if (err == ERR_NOT_ALLOWED) {
        connection_reply_error(connection, command->request_id, error);
        return OK;
    }
    if (err) {
        SET(reply, error, server_error_of(error->code));
        reply.message = error->message;
    }
    connection_reply(connection, COMMAND_TYPE__TC_CLIENT_CONNECT_RESPONSE, &reply);
    return OK;
}

enum err handle_new_txn(struct connection *connection, const struct frame *frame,
                        struct error *error)
{
    const CommandNewTxn *command = frame->command;
    struct transaction *txn;
    enum err err = transaction_begin(&connection->broker->topics.coordinator, command->tc_id,
                                     (int64_t)(command->txn_ttl_millis & INT64_MAX),
                                     session_role(connection), &txn, error);
    struct txn_id id = {command->tc_id, err ? 0 : txn->id};
    REPLY(connection, NEW_TXN_RESPONSE, NewTxnResponse, command, id, err, error);
    return OK;
}

enum err handle_add_partition(struct connection *connection, const struct frame *frame,
                              struct error *error)
{
    const CommandAddPartitionToTxn *command = frame->command;
    struct transaction *txn;
    enum err err = connection_find_transaction(connection, TXN_ID_OF(command), &txn, error);
    for (size_t i = 0; i < command->n_partitions && !err; i++)
        err = transaction_announce(txn, command->partitions[i], NULL, error);
    REPLY(connection, ADD_PARTITION_TO_TXN_RESPONSE, AddPartitionToTxnResponse, command,
          TXN_ID_OF(command), err, error);
    return OK;
}

enum err handle_add_subscription(struct connection *connection, const struct frame *frame,
                                 struct error *error)
{
    const CommandAddSubscriptionToTxn *command = frame->command;
    struct transaction *txn;
    enum err err = connection_find_transaction(connection, TXN_ID_OF(command), &txn, error);
    for (size_t i = 0; i < command->n_subscription && !err; i++)
        err = transaction_announce(txn, command->subscription[i]->topic,
                                   command->subscription[i]->subscription, error);
    REPLY(connection, ADD_SUBSCRIPTION_TO_TXN_RESPONSE, AddSubscriptionToTxnResponse, command,
          TXN_ID_OF(command), err, error);
    return OK;
}

/* A connection cannot lose a reply and live on, so only a repeat on another one succeeds. Otherwise
 * the transaction is not found, as in Pulsar. */
static enum err end_again(const struct connection *connection, int64_t id, enum txn_state wanted,
                          struct error *error)
{
    enum txn_state outcome = outcome_of(&connection->broker->topics.coordinator.outcomes, id);
    const char *ended = outcome == TXN_COMMITTED ? "has committed" : "was aborted";
    if (outcome == TXN_NONE)
        return error->code;
    if (outcome != wanted)
        return error_set(error, ERR_TXN_ENDED_OTHERWISE, "The transaction %s", ended);
    if (id == connection->last_ended_txn)
        return error_set(error, ERR_TXN_NOT_FOUND, "The transaction %s already", ended);
    return OK;
}

static enum err end(struct connection *connection, const CommandEndTxn *command,
                    struct error *error)
{
    if (!command->has_txn_action || (unsigned)command->txn_action > TXN_ACTION__ABORT)
        return error_set(error, ERR_BAD_REQUEST, "A transaction ends by COMMIT or ABORT");
    enum txn_state wanted = command->txn_action == TXN_ACTION__COMMIT ? TXN_COMMITTED : TXN_ABORTED;
    int64_t id = (int64_t)command->txnid_least_bits;
    struct transaction *txn;
    enum err err = connection_find_transaction(connection, TXN_ID_OF(command), &txn, error);
    if (err)
        return err == ERR_TXN_NOT_FOUND ? end_again(connection, id, wanted, error) : err;
    outcomes_add(&connection->broker->topics.coordinator.outcomes, id, wanted);
    connection->last_ended_txn = id;
    transaction_end(txn, wanted);
    return OK;
}

enum err handle_end_txn(struct connection *connection, const struct frame *frame,
                        struct error *error)
{
    const CommandEndTxn *command = frame->command;
    enum err err = end(connection, command, error);
    REPLY(connection, END_TXN_RESPONSE, EndTxnResponse, command, TXN_ID_OF(command), err, error);
    return OK;
}
