/* Small jobs on C strings. */
#pragma once

#include "base/core.h"

#include <stdio.h>

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

/* A short text is returned by value, so it needs no buffer from the caller. */
struct short_text {
    char text[64];
};

struct short_text text_short(const char *format, ...) PRINTF(1, 2);

/* Writes a time in ISO 8601, in UTC and to the millisecond. */
struct short_text text_of_time(int64_t wall_ms);

/* Writes any time that a client has given, held to the years that others can parse. */
static inline struct short_text text_of_client_time(int64_t wall_ms)
{
    const int64_t end_of_9999_ms = 253402300799999;
    return text_of_time(clamp(wall_ms, 0, end_of_9999_ms));
}

/* Writes a finite double, or a `single` float, with the fewest digits that read back as the same
 * number. */
struct short_text text_of_real(double real, bool single);

static inline void text_free_at(char **text)
{
    free(*text);
}

/* Declares a text that is freed when its block is left. */
#define SCRATCH_TEXT(name) char *name __attribute__((cleanup(text_free_at)))

/* These return memory that the caller frees. text_copy() passes NULL through. */
char *text_copy(const char *text);
char *text_format(const char *format, ...) PRINTF(1, 2);

/* These serve a function that takes `format, ...`. The first writes its text into an array, cut to
 * fit. The second returns the text, which the caller frees. */
#define FORMAT_INTO(array, format)                           \
    do {                                                     \
        va_list arguments_;                                  \
        va_start(arguments_, format);                        \
        vsnprintf(array, sizeof(array), format, arguments_); \
        va_end(arguments_);                                  \
    } while (0)
#define FORMATTED(format)                                      \
    __extension__({                                            \
        char *text_;                                           \
        va_list arguments_;                                    \
        va_start(arguments_, format);                          \
        INVARIANT(vasprintf(&text_, format, arguments_) >= 0); \
        va_end(arguments_);                                    \
        text_;                                                 \
    })

/* Opens a stream into memory. After fclose(), `*text` has what was written, and the caller frees
 * it. */
FILE *text_open(char **text, size_t *size);

static inline bool text_ends_with(const char *text, const char *ending)
{
    size_t size = strlen(text), wanted = strlen(ending);
    return size >= wanted && text_equal(text + size - wanted, ending);
}

/* Cuts white space from both ends, in place. */
char *text_trim(char *text);

/* Each parser takes the whole text or fails. Booleans are true or false in any letter case. */
bool text_to_int(const char *text, int64_t *value);
bool text_to_real(const char *text, double *value);
bool text_to_bool(const char *text, bool *value);

/* Returns the place of `text` in a NULL-terminated list, ignoring letter case, or -1. */
int text_choice(const char *text, const char *const *choices);

/* These join texts as "a, b and c", where `last_separator` is " and ", and as "a, b or c". The
 * caller frees the result. */
char *text_joined(const char *const *items, size_t count, const char *last_separator);
char *text_of_choices(const char *const *choices);

/* True if a couple of slips of the finger could have turned `meant` into `typed`. */
bool text_resembles(const char *typed, const char *meant);

/* Reads the character that `size` bytes start with, and returns its length. That is 0 if it is
 * overlong, a surrogate or cut short. */
size_t utf8_take(const uint8_t *at, size_t size, uint32_t *point);

bool bytes_are_utf8(const uint8_t *bytes, size_t size);
bool text_is_utf8(const char *text);

/* Replaces each byte that is not part of valid UTF-8 with a question mark. */
void text_mend_utf8(char *text);

/* True for a character that a terminal would act on: a control, a separator of lines or paragraphs,
 * or a mark of direction. */
static inline bool character_is_active(uint32_t point)
{
    return point < ' ' || (point >= 0x7f && point <= 0x9f) || point == 0x61c || point == 0x200e ||
           point == 0x200f || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

/* Mends the text, and puts question marks for such characters too, except for line feeds and
 * tabs. */
void text_defuse(char *text);
