#include "tests/support/world.h"

#include "base/url.h"

Test(url, each_turn_takes_the_next_host_with_its_own_or_the_usual_port)
{
    static const char text[] = "https://me:word@a:8443,[::1],b/path?x=1,2";
    static const char *const taken[] = {"https://me:word@a:8443/path?x=1,2",
                                        "https://me:word@[::1]:443/path?x=1,2",
                                        "https://me:word@b:443/path?x=1,2"};
    for (size_t turn = 0; turn < 4; turn++) {
        struct url url;
        cr_assert(url_parse(text, turn, &url, &(struct error){0}) == OK && url.host_count == 3);
        char *one = url_with_one_host(text, &url);
        cr_assert_str_eq(one, taken[turn % 3]);
        free(one);
    }
}

Test(url, a_bad_scheme_host_or_port_anywhere_is_refused)
{
    static const char *const bad[] = {"a:6650",       "ftp://a",          "pulsar://",
                                      "pulsar://a:0", "pulsar://a:65536", "pulsar://a:x",
                                      "pulsar://a,:1"};
    for (size_t i = 0; i < LENGTH(bad); i++)
        cr_assert(url_parse(bad[i], 0, &(struct url){0}, &(struct error){0}) == ERR_INVALID, "%s",
                  bad[i]);
}
