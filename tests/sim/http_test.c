/* What llhttp hands over as it came, and leaves to its user. */
#include "tests/support/sim.h"

Test(http, a_target_may_be_a_whole_url_whose_host_counts)
{
    struct sim *sim = sim_start();
    expect_contains(sim_http(sim, "GET http://localhost:8080/admin/v2/clusters?a=b HTTP/1.1\r\n"
                                  "Host: evil.example\r\n\r\n"),
                    "[\"standalone\"]");
    expect_contains(sim_http(sim, "GET http://localhost HTTP/1.1\r\n\r\n"), "Location: /console/");
    expect_contains(sim_http(sim, "GET http://evil.example/status.html HTTP/1.1\r\n"
                                  "Host: localhost\r\n\r\n"),
                    "HTTP/1.1 403");
    sim_stop(sim);
}

Test(http, an_old_client_is_not_told_to_continue)
{
    struct sim *sim = sim_start();
    expect_text(sim_http(sim, "POST " NAMESPACE "/messageTTL HTTP/1.0\r\nExpect: 100-continue\r\n"
                              "Content-Length: 1\r\n\r\n5"),
                "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
    sim_stop(sim);
}

Test(http, chunks_are_held_to_the_limit_of_their_route)
{
    static const char *const cases[][2] = {{NAMESPACE "/messageTTL", "HTTP/1.1 413"},
                                           {"/geminga/v1/setup", "HTTP/1.1 20"}};
    struct sim *sim = sim_start();
    for (size_t i = 0; i < LENGTH(cases); i++) {
        char *request = text_format("POST %s HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
                                    "100000\r\n%*s\r\n2\r\n{}\r\n0\r\n\r\n",
                                    cases[i][0], (int)MIB, "");
        expect_contains(sim_http(sim, request), cases[i][1]);
        free(request);
    }
    sim_stop(sim);
}
