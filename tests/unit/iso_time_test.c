#include "base/iso_time.h"
#include "tests/support/world.h"

Test(iso_time, takes_an_offset_with_or_without_its_colon)
{
    static const char *const texts[] = {"1970-01-02T00:00:00Z", "1970-01-02T01:30:00+01:30",
                                        "1970-01-01T22:30:00-0130"};
    struct iso_time time;
    for (size_t i = 0; i < LENGTH(texts); i++) {
        cr_assert(iso_time_parse(texts[i], &time), "%s", texts[i]);
        expect_int(iso_time_ms(&time), HOURS(24));
    }
    cr_assert(!iso_time_parse("1970-01-02T0000", &time));
    cr_assert(!iso_time_parse("1970-02-30T00:00:00Z", &time));
}
