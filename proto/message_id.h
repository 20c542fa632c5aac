/* A message's id, and its forms: on the wire, as text and in base64. */
#pragma once

#include "base/position.h"
#include "proto/frame.h"

struct message_id {
    struct position position;
    int partition;                   /* -1 if the topic has none */
    int32_t batch_index, batch_size; /* -1 and 0 outside a batch */
};

static inline MessageIdData message_id_of(struct position position, int partition)
{
    MessageIdData id = MESSAGE_ID_DATA__INIT;
    id.ledger_id = position.ledger_id;
    id.entry_id = position.entry_id;
    if (partition >= 0)
        SET(id, partition, partition);
    return id;
}

static inline struct position position_of(const MessageIdData *id)
{
    return (struct position){id->ledger_id, id->entry_id};
}

/* An id's text is as Java prints it: ledger:entry:partition, and then :index in a batch. The parser
 * also takes ledger:entry alone. */
struct short_text message_id_text(struct message_id id);
bool message_id_from_text(const char *text, struct message_id *id);

/* Reads a place to start from as Pulsar's tools take it: ledger:entry, earliest or latest. */
bool position_from_flag(const char *text, struct position *position);

/* An id in base64 has the bytes of Java's MessageId.toByteArray(). */
char *message_id_to_base64(struct message_id id, struct arena *arena);
bool message_id_from_base64(const char *text, struct message_id *id);
