/* The payloads of `perf produce --verify`, every byte of which a consumer can check:
 *
 *     stamp (12) | mark (4) | number (8) | check (8) | letters
 *
 * The check depends on the topic, the producer, the stamp, the number and the size. It also chooses
 * the letters, so that bytes from another message do not pass. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

#define PROOF_SIZE 32

/* Payloads take their letters from this one text, which grows to fit. Zeroed memory is ready. */
struct letters {
    VEC(uint8_t) text;
};

/* An origin stands for one producer on one topic or partition. */
uint64_t proof_origin(const char *topic, const char *producer);

/* `size` is PROOF_SIZE or more. */
void proof_write(struct letters *letters, uint64_t origin, int64_t number, int64_t wall_us,
                 uint8_t *out, size_t size);

/* Tells whether a payload has the mark, and if so gives the number that it claims. */
bool proof_number(struct slice payload, int64_t *number);

/* Tells whether a payload that has the mark is just as proof_write() made it. */
bool proof_holds(struct letters *letters, uint64_t origin, struct slice payload);
