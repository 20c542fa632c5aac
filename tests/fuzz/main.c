/* With libFuzzer, FUZZ_TARGET names the target. Without it, this is a program that writes seeds,
 * and replays them with a few changes of its own. */
#include "tests/fuzz/target.h"

#include "base/text.h"
#include "tests/support/world.h"

struct slice take_piece(struct slice *input)
{
    const uint8_t *end =
        input->size ? memmem(input->data, input->size, BREAK, strlen(BREAK)) : NULL;
    struct slice piece = slice_part(*input, 0, end ? (size_t)(end - input->data) : input->size);
    *input = slice_from(*input, piece.size + (end ? strlen(BREAK) : 0));
    return piece;
}

char *text_of_piece(struct slice piece)
{
    return text_format("%.*s", (int)piece.size, (const char *)piece.data);
}

void assertion_failed(const char *file, int line, const char *condition, const char *format, ...)
{
    fprintf(stderr, "%s:%d: %s (%s)\n", file, line, condition, format);
    abort();
}

static const struct target *target;

static void choose_target(const char *name)
{
    const struct target *tables[] = {parser_targets, broker_targets};
    for (size_t i = 0; name && i < LENGTH(tables); i++)
        for (const struct target *row = tables[i]; row->name; row++)
            if (text_equal(row->name, name))
                target = row;
    INVARIANT(target);
}

#ifdef WITH_LIBFUZZER

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!target)
        choose_target(getenv("FUZZ_TARGET"));
    target->run(slice_of(data, size));
    return 0;
}

#else

static const char *folder;
static int64_t seeds, changes;
static struct world dice;

static void write_seed(struct slice seed)
{
    char *path = text_format("%s/seed-%" PRId64, folder, seeds++);
    FILE *file = fopen(path, "we");
    INVARIANT(file && fwrite(seed.data, 1, seed.size, file) == seed.size && fclose(file) == 0);
    free(path);
}

/* The copy has the input's exact size, so that ASan sees a read past its end. */
static void replay_seed(struct slice seed)
{
    seeds++;
    for (int64_t round = 0; round <= changes; round++) {
        size_t size =
            round % 4 == 3 ? 1 + (size_t)world_random(&dice, (int64_t)seed.size) : seed.size;
        uint8_t *copy = memcpy(allocate(size), seed.data, size);
        if (round > 0)
            copy[world_random(&dice, (int64_t)size)] = world_random(&dice, 256);
        target->run(slice_of(copy, size));
        free(copy);
    }
}

int main(int count, char **arguments)
{
    if (count != 4 || !(text_equal(arguments[1], "seeds") || text_to_int(arguments[3], &changes))) {
        fputs("Usage: fuzz_seeds seeds TARGET FOLDER | replay TARGET CHANGES\n", stderr);
        return 2;
    }
    choose_target(arguments[2]);
    folder = arguments[3];
    target->each_seed(text_equal(arguments[1], "seeds") ? write_seed : replay_seed);
    printf("%s: %" PRId64 " seeds, %" PRId64 " changes of each\n", target->name, seeds, changes);
    return seeds == 0;
}

#endif
