/* Expected failures. Each code has one meaning on the wire and one over HTTP. */
#pragma once

#include "base/core.h"

/* clang-format off */
#define ERRORS(X)                                                                 \
    /* code                    ServerError                              HTTP */   \
    X(BAD_REQUEST,             NotAllowedError,                         400)      \
    X(UNAUTHENTICATED,         AuthenticationError,                     401)      \
    X(UNAUTHORIZED,            AuthorizationError,                      401)      \
    X(FORBIDDEN,               AuthorizationError,                      403)      \
    X(NOT_FOUND,               TopicNotFound,                           404)      \
    X(SUBSCRIPTION_NOT_FOUND,  SubscriptionNotFound,                    404)      \
    X(CONSUMER_NOT_FOUND,      ConsumerNotFound,                        404)      \
    X(TXN_NOT_FOUND,           TransactionNotFound,                     404)      \
    X(COORDINATOR_NOT_FOUND,   TransactionCoordinatorNotFound,          404)      \
    X(NOT_ALLOWED,             NotAllowedError,                         405)      \
    X(NOT_ACCEPTABLE,          NotAllowedError,                         406)      \
    X(CONFLICT,                NotAllowedError,                         409)      \
    X(INCOMPATIBLE_SCHEMA,     IncompatibleSchema,                      409)      \
    X(TXN_CONFLICT,            TransactionConflict,                     409)      \
    X(TXN_ENDED_OTHERWISE,     InvalidTxnStatus,                        409)      \
    X(INVALID,                 NotAllowedError,                         412)      \
    X(INVALID_NAME,            InvalidTopicName,                        412)      \
    X(CHECKSUM,                ChecksumError,                           412)      \
    X(PRODUCER_BUSY,           ProducerBusy,                            412)      \
    X(PRODUCER_FENCED,         ProducerFenced,                          412)      \
    X(TERMINATED,              TopicTerminatedError,                    412)      \
    X(CONSUMER_BUSY,           ConsumerBusy,                            412)      \
    X(CONSUMER_ASSIGN,         ConsumerAssignError,                     412)      \
    X(QUOTA_HOLD,              ProducerBlockedQuotaExceededError,       412)      \
    X(QUOTA_EXCEPTION,         ProducerBlockedQuotaExceededException,   412)      \
    X(NOT_ENCRYPTED,           MetadataError,                           412)      \
    X(TOO_LARGE,               NotAllowedError,                         413)      \
    X(UNPROCESSABLE,           NotAllowedError,                         422)      \
    X(INVALID_SCHEMA,          IncompatibleSchema,                      422)      \
    X(TOO_MANY_REQUESTS,       TooManyRequests,                         429)      \
    X(HEADERS_TOO_LARGE,       NotAllowedError,                         431)      \
    X(UNAVAILABLE,             ServiceNotReady,                         503)      \
    X(SYSTEM,                  UnknownError,                            500)      \
    X(STORAGE,                 PersistenceError,                        500)      \
    X(DAMAGED,                 NotAllowedError,                         500)      \
    X(DISK_FULL,               PersistenceError,                        500)      \
    X(UNSUPPORTED,             NotAllowedError,                         501)

enum err {
    OK,
#define X(code, server_error, status) ERR_##code,
    ERRORS(X)
#undef X
};
/* clang-format on */

struct error {
    enum err code;
    char message[1024];
};

void error_format(struct error *error, enum err code, const char *format, ...) PRINTF(3, 4);

/* Fills `error` and yields `code`, so that a failure is one return statement. */
#define error_set(error, code, ...) (error_format(error, code, __VA_ARGS__), (code))

/* Puts context in front of the message, and returns the error's code. */
enum err error_prefix(struct error *error, const char *format, ...) PRINTF(2, 3);

/* Returns from the calling function if `call` fails. */
#define TRY(call)                 \
    do {                          \
        enum err tried_ = (call); \
        if (tried_ != OK)         \
            return tried_;        \
    } while (0)
