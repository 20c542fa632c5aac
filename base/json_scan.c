#include "base/json_scan.h"

#include "base/text.h"

#include <ctype.h>

/* An exponent counts as no more than this, which is far beyond the length of any text. */
#define LARGEST_EXPONENT (INT64_MAX / 32)

static inline bool is_space(uint8_t byte)
{
    return byte <= ' ' && (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t');
}

static inline bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

/* The text counts as going on with NULs. */
static inline uint8_t byte_at(struct slice text, size_t at)
{
    return at < text.size ? text.data[at] : 0;
}

/* Each skip_ function returns the place after what it has passed. */

static inline size_t skip_space(struct slice text, size_t at)
{
    while (is_space(byte_at(text, at)))
        at++;
    return at;
}

static inline size_t skip_digits(struct slice text, size_t at)
{
    while (is_digit(byte_at(text, at)))
        at++;
    return at;
}

struct slice json_scan_trim(struct slice text)
{
    text = slice_from(text, skip_space(text, 0));
    while (text.size > 0 && is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* Strings */

/* A stride is eight bytes that are looked at together. Its marks have a 1 in each byte that passes
 * a test, the first byte lowest. */
typedef uint8_t stride __attribute__((vector_size(8)));

#define ONES (UINT64_MAX / 0xff)
#define MARKS(test) ((uint64_t)(test)&ONES)

static inline stride stride_at(struct slice text, size_t at)
{
    stride bytes;
    memcpy(&bytes, text.data + at, sizeof(bytes));
    return bytes;
}

static inline int64_t count_marks(uint64_t marks)
{
    return (int64_t)(marks * ONES >> 56);
}

/* Finds the next quote or backslash. */
static inline size_t skip_plain(struct slice text, size_t at)
{
    for (; at + sizeof(stride) <= text.size; at += sizeof(stride)) {
        stride bytes = stride_at(text, at);
        uint64_t marks = MARKS((bytes == '"') | (bytes == '\\'));
        if (marks)
            return at + __builtin_ctzll(marks) / 8;
    }
    while (at < text.size && text.data[at] != '"' && text.data[at] != '\\')
        at++;
    return at;
}

/* Goes beyond the text's end if the string has none. */
static inline size_t skip_string(struct slice text, size_t at)
{
    for (at = skip_plain(text, at + 1); byte_at(text, at) == '\\';)
        at = skip_plain(text, at + 2);
    return at + 1;
}

size_t json_scan_string_size(struct slice text)
{
    size_t size = skip_string(text, 0);
    return size <= text.size ? size : 0;
}

/* Returns the number of the \uXXXX at `at`, or -1. */
static int32_t read_unit(struct slice text, size_t at)
{
    int32_t unit = byte_at(text, at) == '\\' && byte_at(text, at + 1) == 'u' ? 0 : -1;
    for (size_t i = at + 2; unit >= 0 && i < at + 6; i++) {
        uint8_t digit = byte_at(text, i);
        unit = !isxdigit(digit) ? -1 : unit * 16 + (digit & 0xf) + (digit > '9' ? 9 : 0);
    }
    return unit;
}

/* Reads the escape at `at`, and returns its size, or 0 if it is none. */
static size_t read_escape(struct slice text, size_t at, uint32_t *point)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, byte_at(text, at + 1), sizeof(letters) - 1);
    int32_t unit = read_unit(text, at), low = read_unit(text, at + 6);
    bool pair = unit >= 0xd800 && unit < 0xdc00 && low >= 0xdc00 && low < 0xe000;
    *point = letter ? meanings[letter - letters]
             : pair ? 0x10000 + (unit - 0xd800) * 0x400 + (low - 0xdc00)
                    : unit;
    return letter ? 2 : pair ? 12 : unit >= 0 ? 6 : 0;
}

static uint8_t *put_utf8(uint8_t *out, uint32_t point)
{
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = more == 0 ? point : (0xff80 >> more & 0xff) | point >> 6 * more;
    while (more-- > 0)
        *out++ = 0x80 | (point >> 6 * more & 0x3f);
    return out;
}

struct slice json_scan_unescape(struct slice text, struct arena *arena)
{
    if (text.size == 0 || !memchr(text.data, '\\', text.size))
        return text;
    uint8_t *start = arena_allocate(arena, text.size), *out = start;
    for (const uint8_t *escape; (escape = memchr(text.data, '\\', text.size));) {
        uint32_t point;
        size_t plain = escape - text.data, size = read_escape(text, plain, &point);
        out = put_utf8(mempcpy(out, text.data, plain), size > 0 ? point : '\\');
        text = slice_from(text, plain + (size ?: 1));
    }
    out = mempcpy(out, text.data, text.size);
    return slice_of(start, out - start);
}

/* Numbers */

size_t json_scan_number_size(struct slice text)
{
    size_t start = byte_at(text, 0) == '-';
    size_t at = byte_at(text, start) == '0' ? start + 1 : skip_digits(text, start);
    if (at == start)
        return 0;
    if (byte_at(text, at) == '.' && is_digit(byte_at(text, at + 1)))
        at = skip_digits(text, at + 1);
    size_t exponent = at + 1 + (byte_at(text, at + 1) == '+' || byte_at(text, at + 1) == '-');
    bool scaled = (byte_at(text, at) | 0x20) == 'e' && is_digit(byte_at(text, exponent));
    return scaled ? skip_digits(text, exponent) : at;
}

/* A number is sign * 0.DIGITS * 10^exponent. Its digits start with no 0, and may have a point among
 * them. */
struct decimal {
    int sign;
    int64_t exponent;
    struct slice digits;
};

static struct decimal read_decimal(struct slice text)
{
    size_t first = byte_at(text, 0) == '-', point = skip_digits(text, first);
    size_t end = byte_at(text, point) == '.' ? skip_digits(text, point + 1) : point;
    int sign = first ? -1 : 1;
    while (first < end && (text.data[first] == '0' || first == point))
        first++;
    int64_t exponent = 0;
    for (size_t at = end; at < text.size; at++)
        if (is_digit(text.data[at]))
            exponent = min(exponent * 10 + (text.data[at] - '0'), LARGEST_EXPONENT);
    exponent *= byte_at(text, end + 1) == '-' ? -1 : 1;
    return (struct decimal){first < end ? sign : 0,
                            exponent + (int64_t)point - (int64_t)first + (first > point),
                            slice_part(text, first, end - first)};
}

static int take_digit(struct slice *digits)
{
    size_t at = byte_at(*digits, 0) == '.';
    int digit = byte_at(*digits, at) ?: '0';
    *digits = slice_from(*digits, min(at + 1, digits->size));
    return digit;
}

int json_scan_compare_numbers(struct slice a, struct slice b)
{
    struct decimal first = read_decimal(a), second = read_decimal(b);
    if (first.sign != second.sign)
        return order_of(first.sign, second.sign);
    int order = order_of(first.exponent, second.exponent);
    while (order == 0 && first.digits.size + second.digits.size > 0)
        order = order_of(take_digit(&first.digits), take_digit(&second.digits));
    return first.sign * order;
}

/* Members */

struct nesting {
    int64_t depth;
    bool quoted;
};

/* Takes in a stride at once, unless it may end the container, or escape a quote or a backslash. */
static inline bool pass_stride(struct slice text, size_t at, struct nesting *nesting)
{
    if (at + sizeof(stride) >= text.size)
        return false;
    stride bytes = stride_at(text, at), next = stride_at(text, at + 1);
    stride braces = bytes | 0x20; /* This turns each square bracket into its brace. */
    uint64_t quoted = (MARKS(bytes == '"') + nesting->quoted) * ONES & ONES;
    int64_t closed = count_marks(MARKS(braces == '}') & ~quoted);
    if (closed >= nesting->depth || MARKS((bytes == '\\') & ((next == '"') | (next == '\\'))))
        return false;
    nesting->depth += count_marks(MARKS(braces == '{') & ~quoted) - closed;
    nesting->quoted = quoted >> 56;
    return true;
}

static size_t skip_container(struct slice text, size_t at)
{
    struct nesting nesting = {.depth = 1};
    for (at++; at < text.size;) {
        while (pass_stride(text, at, &nesting))
            at += sizeof(stride);
        for (size_t end = min(at + sizeof(stride), text.size); at < end; at++) {
            uint8_t byte = text.data[at], brace = byte | 0x20;
            nesting.quoted ^= byte == '"';
            if (nesting.quoted)
                at += byte == '\\';
            else if ((nesting.depth += (brace == '{') - (brace == '}')) == 0)
                return at + 1;
        }
    }
    return text.size;
}

static size_t skip_value(struct slice text, size_t at)
{
    uint8_t byte = byte_at(text, at);
    if (byte == '"')
        return min(skip_string(text, at), text.size);
    if (byte == '{' || byte == '[')
        return skip_container(text, at);
    while (byte && byte != ',' && byte != '}' && byte != ']' && !is_space(byte))
        byte = byte_at(text, ++at);
    return at;
}

bool json_scan_next(struct slice container, struct json_member *member)
{
    /* `next` is at the opening bracket, or at what follows the last member. */
    size_t at = skip_space(container, member->next + 1);
    if (member->next > 0 && byte_at(container, member->next) != ',')
        return false;
    if (json_scan_first(container) == '{') {
        size_t end = byte_at(container, at) == '"' ? skip_string(container, at) : SIZE_MAX;
        if (end > container.size)
            return false;
        member->name = slice_part(container, at, end - at);
        at = skip_space(container, skip_space(container, end) + 1);
    }
    size_t end = skip_value(container, at);
    if (end <= at || !json_scan_is_container(container))
        return false;
    member->value = slice_part(container, at, end - at);
    member->next = skip_space(container, end);
    /* Whoever is given a string may count on its two quotes. */
    return json_scan_first(member->value) != '"' || member->value.size >= 2;
}

struct slice json_scan_get(struct slice value, struct slice name, struct arena *arena)
{
    if (json_scan_first(value) == '{')
        json_scan_each(member, value)
            if (member.name.size >= name.size + 2 &&
                slice_equal(json_scan_string(member.name, arena), name))
                return member.value;
    return (struct slice){0};
}

/* Checking. Each check_ function steps past what is sound, and returns what it has expected
 * instead of the rest, or NULL. */

static const char *check_string(struct slice text, size_t *at)
{
    uint32_t point;
    size_t end = *at + 1;
    for (size_t size = 1; size > 0; end += size) {
        uint8_t byte = byte_at(text, end);
        size = byte == '\\'                ? read_escape(text, end, &point)
               : byte >= 0x80              ? utf8_take(text.data + end, text.size - end, &point)
               : byte < ' ' || byte == '"' ? 0
                                           : 1;
    }
    uint8_t last = byte_at(text, end);
    *at = end + (last == '"');
    return last == '"' ? NULL : last == '\\' ? "an escape" : last >= 0x80 ? "UTF-8" : "a quote";
}

static const char *check_value(struct slice text, size_t *at, int depth);

static const char *check_name(struct slice text, size_t *at)
{
    const char *expected = byte_at(text, *at) == '"' ? check_string(text, at) : "a name in quotes";
    if (expected)
        return expected;
    *at = skip_space(text, *at);
    if (byte_at(text, *at) != ':')
        return "a colon";
    ++*at;
    return NULL;
}

static const char *check_members(struct slice text, size_t *at, int depth)
{
    uint8_t closing = text.data[*at] == '{' ? '}' : ']';
    if (depth == DEEPEST_SCANNED)
        return "less nesting";
    *at = skip_space(text, *at + 1);
    for (bool more = byte_at(text, *at) != closing; more;) {
        const char *expected =
            (closing == '}' ? check_name(text, at) : NULL) ?: check_value(text, at, depth + 1);
        if (expected)
            return expected;
        *at = skip_space(text, *at);
        more = byte_at(text, *at) == ',';
        *at = skip_space(text, *at + more);
    }
    if (byte_at(text, *at) != closing)
        return "a comma or a closing bracket";
    ++*at;
    return NULL;
}

static const char *check_value(struct slice text, size_t *at, int depth)
{
    *at = skip_space(text, *at);
    struct slice rest = slice_from(text, *at);
    char first = json_scan_first(rest);
    if (first == '"')
        return check_string(text, at);
    if (json_scan_is_container(rest))
        return check_members(text, at, depth);
    const char *word = first == 't' ? "true" : first == 'f' ? "false" : "null";
    size_t size = json_scan_number_size(rest);
    if (size == 0 && slice_is(slice_part(rest, 0, min(rest.size, strlen(word))), word))
        size = strlen(word);
    *at += size;
    return size > 0 ? NULL : "a value";
}

enum err json_scan_check(struct slice text, struct error *error)
{
    size_t at = 0;
    const char *expected = check_value(text, &at, 0);
    if (!expected && (at = skip_space(text, at)) == text.size)
        return OK;
    return error_set(error, ERR_BAD_REQUEST, "expected %s at byte %zu", expected ?: "the end",
                     at + 1);
}
