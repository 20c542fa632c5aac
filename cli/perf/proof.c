#include "cli/perf/proof.h"

#include "cli/perf/stamp.h"

/* The mark is no letter, so that a payload made without --verify never has it. */
#define PROOF_MARK UINT32_C(0x3f3d3f21)
#define NUMBER_AT (STAMP_SIZE + 4)
#define CHECK_AT (NUMBER_AT + 8)

/* Letters start at one of so many places, which keeps their text in the processor's cache. */
#define STARTS 4096

/* Every bit of the result depends on every bit of `value`, and no two values share a result. */
static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static uint64_t check_of(uint64_t origin, uint64_t number, uint64_t wall_us, size_t size)
{
    return mix(mix(mix(origin ^ size) ^ number) ^ wall_us);
}

static const uint8_t *letters_for(struct letters *letters, uint64_t check, size_t size)
{
    while (letters->text.count < STARTS + size)
        vec_push(&letters->text, 'A' + mix(letters->text.count) % 26);
    return letters->text.items + check % STARTS;
}

uint64_t proof_origin(const char *topic, const char *producer)
{
    return (uint64_t)crc32c(0, topic, strlen(topic)) << 32 | crc32c(0, producer, strlen(producer));
}

void proof_write(struct letters *letters, uint64_t origin, int64_t number, int64_t wall_us,
                 uint8_t *out, size_t size)
{
    uint64_t check = check_of(origin, number, wall_us, size);
    stamp_write(out, wall_us);
    out += STAMP_SIZE;
    bytes_put(&out, PROOF_MARK, 4);
    bytes_put(&out, number, 8);
    bytes_put(&out, check, 8);
    memcpy(out, letters_for(letters, check, size), size - PROOF_SIZE);
}

bool proof_number(struct slice payload, int64_t *number)
{
    if (payload.size < PROOF_SIZE || bytes_peek(payload.data + STAMP_SIZE, 4) != PROOF_MARK)
        return false;
    *number = (int64_t)bytes_peek(payload.data + NUMBER_AT, 8);
    return true;
}

bool proof_holds(struct letters *letters, uint64_t origin, struct slice payload)
{
    uint64_t wall_us;
    if (!stamp_read(payload, &wall_us))
        return false;
    size_t size = payload.size;
    uint64_t check = check_of(origin, bytes_peek(payload.data + NUMBER_AT, 8), wall_us, size);
    return check == bytes_peek(payload.data + CHECK_AT, 8) &&
           memcmp(payload.data + PROOF_SIZE, letters_for(letters, check, size),
                  size - PROOF_SIZE) == 0;
}
