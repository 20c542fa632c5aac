/* Where consumers share entries, the chunks of one message must all go to one of them. They have
 * the same key slot, so a slot's chunks go to whoever has begun a message of it and not finished.
 */
#pragma once

#include "broker/dispatch/internal.h"

/* The consumer that must have this entry, or NULL if any may. */
struct consumer *chunks_assembler(const struct subscription *subscription,
                                  const struct entry_info *info);

void chunks_delivered(struct consumer *consumer, const struct entry *entry);
void chunks_released(struct consumer *consumer, int64_t seq, const struct entry_info *info);
void chunks_released_all(struct consumer *consumer);
