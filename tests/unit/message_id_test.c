#include "proto/chunks.h"
#include "proto/message_id.h"
#include "tests/support/world.h"

Test(message_id, is_read_as_it_is_printed)
{
    static const char *const texts[] = {"12:3:-1", "12:3:4:7", "-1:-1:-1"};
    struct message_id id;
    for (size_t i = 0; i < LENGTH(texts); i++) {
        cr_assert(message_id_from_text(texts[i], &id), "%s", texts[i]);
        cr_assert_str_eq(message_id_text(id).text, texts[i]);
    }
    cr_assert(message_id_from_text("12:3", &id));
    cr_assert_str_eq(message_id_text(id).text, "12:3:-1");

    static const char *const wrong[] = {"", "12", "12:", ":3", "1:2:3:4:5", "1:x", "latest"};
    for (size_t i = 0; i < LENGTH(wrong); i++)
        cr_assert(!message_id_from_text(wrong[i], &id), "%s", wrong[i]);
}

Test(message_id, a_flag_names_an_entry_or_an_end)
{
    struct position at;
    cr_assert(position_from_flag("12:3", &at) && position_equal(at, (struct position){12, 3}));
    cr_assert(position_from_flag("earliest", &at) && at.ledger_id == -1 && at.entry_id == -1);
    cr_assert(position_from_flag("latest", &at) && at.ledger_id == INT64_MAX);
    cr_assert(!position_from_flag("12", &at) && !position_from_flag("12:3:0", &at));
}

static struct assembly *add_chunk(struct assemblies *all, int32_t chunk_id, const char *piece)
{
    MessageMetadata metadata = MESSAGE_METADATA__INIT;
    metadata.uuid = "p-0";
    metadata.chunk_id = chunk_id;
    metadata.num_chunks_from_msg = 3;
    return assemblies_add(all, &metadata, slice_of_text(piece), (struct position){1, chunk_id});
}

Test(chunks, a_message_that_starts_over_has_nothing_of_the_one_given_up)
{
    struct assemblies all = {0};
    cr_assert_null(add_chunk(&all, 1, "orphan"));
    add_chunk(&all, 0, "old");
    add_chunk(&all, 0, "a");
    add_chunk(&all, 1, "b");
    cr_assert(!add_chunk(&all, 1, "b")->is_whole);
    const struct assembly *whole = add_chunk(&all, 2, "c");
    cr_assert(whole->is_whole);
    expect_int(all.bytes, 3);
    cr_assert_arr_eq(whole->payload.items, "abc", 3);
    expect_int(whole->chunks.count, 5);
    assemblies_clear(&all);
    expect_int(all.bytes, 0);
}
