#include "proto/topic_pattern.h"

#include "base/bytes.h"
#include "base/text.h"
#include "proto/topic_name.h"

#include <stdio.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Work is counted in steps of PCRE2's matcher. Sensible patterns take a few for each letter of a
 * name. A name that needs more than USUAL_STEPS is tried again with ever more, which all come out
 * of EXTRA_STEPS. */
#define USUAL_STEPS 250
#define MOST_STEPS 256000
#define EXTRA_STEPS 2000000
#define MOST_DEPTH 10000
#define MOST_HEAP_KIB 4096

struct topic_pattern {
    pcre2_code *code;
    pcre2_match_data *data;
    pcre2_match_context *limits;
    int64_t extra_steps;
};

/* Keeps what comes before the scheme, which may be flags or a quoting mark. */
static char *without_scheme(const char *text)
{
    const char *scheme = strstr(text, "non-persistent://") ?: strstr(text, PERSISTENT_SCHEME) ?: strstr(text, SCALABLE_SCHEME) ?: strstr(text, SEGMENT_SCHEME);
    return scheme ? text_format("%.*s%s", (int)(scheme - text), text, strstr(scheme, "://") + 3)
                  : text_copy(text);
}

enum err topic_pattern_compile(const char *text, struct topic_pattern **pattern,
                               struct error *error)
{
    int problem;
    size_t offset;
    SCRATCH_TEXT(bare) = without_scheme(text);
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)bare, PCRE2_ZERO_TERMINATED,
                      PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C,
                      &problem, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR reason[256];
        pcre2_get_error_message(problem, reason, sizeof(reason));
        return error_set(error, ERR_INVALID_NAME, "Invalid topics pattern: %s",
                         (const char *)reason);
    }
    *pattern = allocate(sizeof(**pattern));
    **pattern = (struct topic_pattern){
        .code = code,
        .data = pcre2_match_data_create(1, NULL),
        .limits = pcre2_match_context_create(NULL),
    };
    INVARIANT((*pattern)->data && (*pattern)->limits);
    pcre2_set_depth_limit((*pattern)->limits, MOST_DEPTH);
    pcre2_set_heap_limit((*pattern)->limits, MOST_HEAP_KIB);
    return OK;
}

void topic_pattern_free(struct topic_pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_match_context_free(pattern->limits);
    pcre2_match_data_free(pattern->data);
    pcre2_code_free(pattern->code);
    free(pattern);
}

static int run(const struct topic_pattern *pattern, const char *subject, uint32_t steps)
{
    pcre2_set_match_limit(pattern->limits, steps);
    return pcre2_match(pattern->code, (PCRE2_SPTR)subject, PCRE2_ZERO_TERMINATED, 0, 0,
                       pattern->data, pattern->limits);
}

enum err topic_pattern_match(struct topic_pattern *pattern, const char *name, bool *matches,
                             struct error *error)
{
    const char *subject = strstr(name, "://") + 3;
    int result = run(pattern, subject, USUAL_STEPS);
    for (uint32_t steps = 2 * USUAL_STEPS;
         result == PCRE2_ERROR_MATCHLIMIT && steps <= MOST_STEPS &&
         (pattern->extra_steps += steps) <= EXTRA_STEPS;
         steps *= 2)
        result = run(pattern, subject, steps);
    *matches = result >= 0;
    if (result < 0 && result != PCRE2_ERROR_NOMATCH)
        return error_set(error, ERR_NOT_ALLOWED, "The topics pattern takes too much work to match");
    return OK;
}

void topic_pattern_renew(struct topic_pattern *pattern)
{
    pattern->extra_steps = 0;
}

struct topic_list_hash topic_list_hash(char *const *names, size_t count)
{
    uint32_t crc = 0;
    for (size_t i = 0; i < count; i++)
        crc = crc32c(crc32c(crc, ",", i > 0), names[i], strlen(names[i]));
    /* The lowest byte comes first. */
    struct topic_list_hash hash;
    snprintf(hash.text, sizeof(hash.text), "%08" PRIx32, __builtin_bswap32(crc));
    return hash;
}
