/* The verbs of transactions. */
#include "cli/admin/call.h"
#include "cli/common/java_text.h"

#define ROOT "/admin/v3/transactions/"

/* Without --coordinator-id, the reply has the stats of each one by its id. */
static enum err coordinator_stats(struct call *call)
{
    TRY(call_send(call, call->verb->request));
    if (json_object_get(call->query, "coordinatorId")) {
        print_jackson(call->reply, stdout);
        putchar('\n');
    } else {
        call_print(call, call->reply);
    }
    return OK;
}

static enum err list_coordinators(struct call *call)
{
    TRY(call_send(call, call->verb->request));
    for (size_t i = 0; i < json_array_size(call->reply); i++)
        call_say(call, "{id}    {brokerServiceUrl}", json_array_get(call->reply, i));
    return OK;
}

/* clang-format off */
#define TXN NEED("--most-sig-bits -m", INT, "most", "0", "The first half of the transaction's id"), \
           NEED("--least-sig-bits -l", INT, "least", "1", "The second half")
#define ON_TOPIC NEED("--topic -t", TOPIC, "topic", "my-topic", "The topic")
#define SUB NEED("--sub-name -s --subscription-name", TEXT, "sub", "my-sub", "The subscription")
#define ONE_COORDINATOR MAY("--coordinator-id -c", INT, "?coordinatorId", "Only this coordinator")
#define METADATA MAY("--metadata -m", ON, "?metadata", "Include the ledgers' metadata")
#define LOW_WATER MAY("--low-water-mark -l", ON, "?lowWaterMarks", "Include the low water marks")

const struct verb transaction_verbs[] = {
    VERB("coordinators-list", "", "GET " ROOT "coordinators", "List the coordinators", .run = list_coordinators),
    VERB("coordinator-stats", "", "GET " ROOT "coordinatorStats", "Show the coordinators' state", FLAGS(ONE_COORDINATOR),
         .output = PRINT_MAP, .class = "TransactionCoordinatorStats", .run = coordinator_stats),
    VERB("slow-transactions", "", "GET " ROOT "slowTransactions/{age}", "List the transactions that have been open for long",
         .output = PRINT_MAP, .class = "TransactionMetadata", FLAGS(NEED("--time -t", MILLIS, "age", "10s", "How long"), ONE_COORDINATOR)),
    VERB("transaction-metadata", "", "GET " ROOT "transactionMetadata/{most}/{least}", "Show a transaction", FLAGS(TXN)),
    VERB("abort-transaction", "", "POST " ROOT "abortTransaction/{most}/{least}", "Abort a transaction", FLAGS(TXN)),
    VERB("coordinator-internal-stats", "", "GET " ROOT "coordinatorInternalStats/{id}", "Show a coordinator's log",
         FLAGS(NEED("--coordinator-id -c", INT, "id", "0", "The coordinator"), METADATA)),
    VERB("scale-transactionCoordinators", "", "POST " ROOT "transactionCoordinator/replicas", "Add coordinators",
         FLAGS(NEED("--replicas -r", INT, ".", "32", "How many there will be"))),

    VERB("transaction-buffer-stats", "", "GET " ROOT "transactionBufferStats/{local}", "Show a topic's open and aborted transactions",
         FLAGS(ON_TOPIC, LOW_WATER, MAY("--segment-stats -s", ON, "?segmentStats", "Include the snapshot's segments"))),
    VERB("transaction-in-buffer-stats", "", "GET " ROOT "transactionInBufferStats/{local}/{most}/{least}",
         "Show what a transaction has published to a topic", FLAGS(TXN, ON_TOPIC)),
    VERB("buffer-snapshot-internal-stats", "", "GET " ROOT "transactionBufferInternalStats/{local}",
         "Show where a topic's transactions are stored", FLAGS(ON_TOPIC, METADATA)),

    VERB("pending-ack-stats", "", "GET " ROOT "pendingAckStats/{local}/{sub}", "Show a subscription's pending acknowledgements",
         FLAGS(ON_TOPIC, SUB, LOW_WATER)),
    VERB("transaction-in-pending-ack-stats", "", "GET " ROOT "transactionInPendingAckStats/{local}/{sub}/{most}/{least}",
         "Show what a transaction has acknowledged", FLAGS(TXN, ON_TOPIC, SUB)),
    VERB("pending-ack-internal-stats", "", "GET " ROOT "pendingAckInternalStats/{local}/{sub}",
         "Show where pending acknowledgements are stored", FLAGS(ON_TOPIC, SUB, METADATA)),
    VERB("position-stats-in-pending-ack", "", "GET " ROOT "positionStatsInPendingAck/{local}/{sub}/{ledger}/{entry}",
         "Show whether a message's acknowledgement is pending",
         FLAGS(ON_TOPIC, SUB, NEED("--ledger-id -l", INT, "ledger", "1", "Its ledger"), NEED("--entry-id -e", INT, "entry", "0", "Its entry"),
               MAY("--batch-index -b", INT, "?batchIndex", "Its place in the batch"))),
    {0},
};
/* clang-format on */
