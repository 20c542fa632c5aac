#include "tests/support/world.h"

#include "broker/schema/descriptor.h"

#include <openssl/evp.h>

static struct error error;

/* A set that lists the file "f" `files` times, each with the message "M" `messages` times. */
static const char *parse_fault(int files, int messages)
{
    static const uint8_t name[] = {0x0a, 1, 'f'}, message[] = {0x22, 3, 0x0a, 1, 'M'};
    VEC(uint8_t) set = {0};
    for (int i = 0; i < files; i++) {
        size_t size = sizeof(name) + messages * sizeof(message);
        uint8_t head[] = {0x0a, size | 0x80, size >> 7 | 0x80, size >> 14};
        vec_append(&set, head, LENGTH(head));
        vec_append(&set, name, LENGTH(name));
        for (int j = 0; j < messages; j++)
            vec_append(&set, message, LENGTH(message));
    }
    char *encoded = allocate(2 * set.count);
    EVP_EncodeBlock((uint8_t *)encoded, set.items, (int)set.count);
    char *text = text_format("{\"fileDescriptorSet\":\"%s\",\"rootMessageTypeName\":\"M\","
                             "\"rootFileDescriptorName\":\"f\"}",
                             encoded);
    struct descriptor descriptor = {0};
    enum err err = descriptor_parse(slice_of(text, strlen(text)), &descriptor, &error);
    descriptor_free(&descriptor);
    free(text);
    free(encoded);
    vec_free(&set);
    return err ? error.message : "";
}

Test(descriptor, a_repeated_message_counts_towards_the_bound)
{
    expect_text(parse_fault(1, 20000), "");
    expect_contains(parse_fault(1, 20001), "at most 20000 messages");
}

Test(descriptor, a_file_that_is_listed_again_does_not_count)
{
    expect_text(parse_fault(300, 100), "");
}
