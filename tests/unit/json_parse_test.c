#include "tests/support/world.h"

#include "base/json.h"
#include "base/json_parse.h"

/* The copy has no terminator, so that the sanitizer sees a read past the end. */
static void expect_as_jansson(const char *text, size_t size)
{
    char *exact = memcpy(allocate(size), text, size);
    json_auto_t *wanted = json_loadb(exact, size, 0, NULL);
    json_auto_t *found = json_parse_record(exact, size);
    free(exact);
    SCRATCH_TEXT(wanted_text) = wanted ? json_to_text(wanted) : text_copy("nothing");
    SCRATCH_TEXT(found_text) = found ? json_to_text(found) : text_copy("nothing");
    if (!text_equal(found_text, wanted_text))
        cr_assert_fail("%.*s gives %s, and not %s", (int)size, text, found_text, wanted_text);
}

Test(json_parse, a_record_reads_as_in_jansson_with_any_byte_changed_or_the_end_missing)
{
    static const char *const records[] = {
        "{\"name\":\"a/b\",\"n\":-120,\"z\":0,\"e\":{},\"o\":{\"t\":true,\"f\":false},\"\":\"\"}",
        "{\"a\":999999999999999999,\"b\":9223372036854775807,\"a\":-9223372036854775808}",
        "{\"a\":{\"a\":{\"a\":{\"a\":{\"a\":{\"a\":{\"a\":{\"a\":{\"a\":{\"a\":1}}}}}}}}}}",
        "{\"é\":\"\\n\",\"list\":[1.5,null]}",
    };
    for (size_t i = 0; i < LENGTH(records); i++) {
        SCRATCH_TEXT(text) = text_copy(records[i]);
        size_t size = strlen(text);
        for (size_t at = 0; at < size; at++) {
            expect_as_jansson(text, at);
            for (int byte = 0; byte <= UINT8_MAX; byte++) {
                text[at] = (char)byte;
                expect_as_jansson(text, size);
            }
            text[at] = records[i][at];
        }
    }
}
