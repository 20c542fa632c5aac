/* Telling a send from a repeat of one. */
#pragma once

#include "broker/topic/producer.h"

/* Fills in what the send is deduplicated by. */
void send_identify(const struct producer *producer, const struct message *message,
                   struct send *send);

/* Whether all of the send is stored already, by its producer's sequence. */
bool send_is_repeat(const struct producer *producer, const struct send *send);

/* False for a repeat. Anything else is noted as stored, and must be. Its `data` and `info` may be
 * replaced, as where part of it is a repeat, and the caller then releases the new `data`. */
bool send_deduplicate(struct producer *producer, struct send *send);
