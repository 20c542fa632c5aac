#include "cli/perf/hdr_log.h"

#include "base/base64.h"
#include "base/bytes.h"

#include <zlib.h>

#define PLAIN_COOKIE 0x1c849313
#define COMPRESSED_COOKIE 0x1c849314
#define PLAIN_HEAD_SIZE 40
#define COMPRESSED_HEAD_SIZE 8
#define LONGEST_VARINT 9
#define ONE_AS_DOUBLE UINT64_C(0x3ff0000000000000)

/* At this precision HdrHistogram's buckets are ours, index for index. */
#define SIGNIFICANT_DIGITS 2
_Static_assert(HISTOGRAM_STEP_BITS == 7, "two digits take 128 steps to each power of two");

/* ZigZag LEB128. The format departs from it only from 2^55 on, which no count reaches. */
static void put_varint(uint8_t **at, int64_t value)
{
    uint64_t bits = value < 0 ? 2 * (uint64_t)-value - 1 : 2 * (uint64_t)value;
    for (; bits >= 0x80; bits >>= 7)
        *(*at)++ = (uint8_t)(bits | 0x80);
    *(*at)++ = (uint8_t)bits;
}

/* The counts follow in order, with a run of empty buckets as its negated length. */
static struct slice encode(const struct histogram *histogram, struct arena *arena)
{
    uint8_t *start =
        arena_allocate(arena, PLAIN_HEAD_SIZE + LENGTH(histogram->buckets) * LONGEST_VARINT);
    uint8_t *end = start + PLAIN_HEAD_SIZE;
    int64_t empty = 0;
    for (size_t i = 0; i < LENGTH(histogram->buckets); i++) {
        if (histogram->buckets[i] == 0) {
            empty++;
            continue;
        }
        if (empty > 0)
            put_varint(&end, -empty);
        put_varint(&end, histogram->buckets[i]);
        empty = 0;
    }
    uint8_t *at = start;
    bytes_put(&at, PLAIN_COOKIE, 4);
    bytes_put(&at, end - start - PLAIN_HEAD_SIZE, 4);
    bytes_put(&at, 0, 4); /* the offset of the indexes */
    bytes_put(&at, SIGNIFICANT_DIGITS, 4);
    bytes_put(&at, 1, 8);                      /* the lowest value that it tells from 0 */
    bytes_put(&at, max(histogram->max, 2), 8); /* the highest, at least twice that */
    bytes_put(&at, ONE_AS_DOUBLE, 8);          /* the scale of the values */
    return slice_of(start, end - start);
}

static struct slice deflated(struct slice plain, struct arena *arena)
{
    uLongf size = compressBound(plain.size);
    uint8_t *start = arena_allocate(arena, COMPRESSED_HEAD_SIZE + size), *at = start;
    INVARIANT(compress(start + COMPRESSED_HEAD_SIZE, &size, plain.data, plain.size) == Z_OK);
    bytes_put(&at, COMPRESSED_COOKIE, 4);
    bytes_put(&at, size, 4);
    return slice_of(start, COMPRESSED_HEAD_SIZE + size);
}

void hdr_log_begin(FILE *log, int64_t wall_us)
{
    fprintf(log,
            "#[Histogram log format version 1.3]\n"
            "#[StartTime: %.3f (seconds since epoch)]\n"
            "\"StartTimestamp\",\"Interval_Length\",\"Interval_Max\","
            "\"Interval_Compressed_Histogram\"\n",
            (double)wall_us / 1e6);
}

void hdr_log_add(FILE *log, int64_t from_us, int64_t length_us, const struct histogram *histogram)
{
    SCRATCH_ARENA(arena);
    fprintf(log, "%.3f,%.3f,%.3f,%s\n", (double)from_us / 1e6, (double)length_us / 1e6,
            (double)histogram->max / 1e6,
            base64_encode(deflated(encode(histogram, &arena), &arena), &arena));
    fflush(log);
}
