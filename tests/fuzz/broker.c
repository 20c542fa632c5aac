/* The parsers that only a whole broker reaches. Each input gets a simulated broker of its own,
 * which must still start and serve afterwards. */
#include "tests/fuzz/target.h"

#include "admin/router/request.h"
#include "admin/setup/setup.h"
#include "base/bytes.h"
#include "storage/bucket/bucket.h"
#include "tests/fuzz/samples.h"
#include "tests/support/sim.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

/* The simulator dials nobody. This keeps an input from choosing a folder to offload to. */
static bool buckets_allowed;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(bucket_new) __real_bucket_new, __wrap_bucket_new;

enum err __wrap_bucket_new(const struct env *env, const json_t *config, struct bucket **bucket,
                           struct error *error)
{
    *bucket = NULL;
    return buckets_allowed ? __real_bucket_new(env, config, bucket, error)
                           : error_set(error, ERR_UNSUPPORTED, "No bucket while fuzzing");
}
/* NOLINTEND(bugprone-reserved-identifier) */

static struct sim *start(void)
{
    struct sim *sim = sim_start("maxNumPartitionsPerPartitionedTopic=8");
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "a b");
    return sim;
}

static void finish(struct sim *sim)
{
    sim_advance(sim, SECONDS(2));
    sim_crash_and_restart(sim);
    expect_int(sim_admin(sim, "GET", "/geminga/v1/setup", NULL), 200);
    sim_stop(sim);
}

/* A client that takes no notice of replies. */
struct caller {
    struct sim *sim;
    void (*accept)(void *owner, struct stream *stream);
    void *owner;
    struct stream *stream;
};

static size_t on_input(UNUSED void *owner, struct slice input)
{
    return input.size;
}

static void on_closed(void *owner)
{
    struct caller *caller = owner;
    caller->stream = NULL;
}

static void say(struct caller *caller, struct slice bytes)
{
    static const struct stream_handler handler = {on_input, .on_closed = on_closed};
    if (!caller->stream) {
        caller->stream = world_dial(&caller->sim->world, caller->accept, caller->owner);
        stream_attach(caller->stream, &handler, caller);
    }
    if (bytes.size > 0)
        stream_write(caller->stream, bytes);
}

/* Frames: pieces in pairs, a command and its message. The sizes in front are made to fit. */

#define SIZES 8

static struct slice packed_command(CommandType type, struct arena *arena)
{
    struct frame_head head = frame_head(type, sample_message(command_descriptor(type), arena));
    uint8_t *frame = arena_allocate(arena, head.size);
    frame_head_encode(&head, 0, frame);
    return slice_of(frame + SIZES, head.size - SIZES);
}

static void say_frame(struct caller *caller, struct slice command, struct slice message)
{
    uint8_t sizes[SIZES], *at = sizes;
    bytes_put(&at, 4 + command.size + message.size, 4);
    bytes_put(&at, command.size, 4);
    say(caller, slice_of(sizes, SIZES));
    say(caller, command);
    say(caller, message);
    sim_settle(caller->sim);
}

static void greet(struct caller *caller)
{
    CommandConnect connect = COMMAND_CONNECT__INIT;
    CommandProducer producer = COMMAND_PRODUCER__INIT;
    CommandSubscribe subscribe = COMMAND_SUBSCRIBE__INIT;
    CommandFlow flow = COMMAND_FLOW__INIT;
    connect.client_version = producer.topic = subscribe.topic = "t";
    SET(connect, protocol_version, PROTOCOL_VERSION);
    subscribe.subscription = "s";
    producer.producer_id = subscribe.consumer_id = flow.consumer_id = 1;
    flow.message_permits = 10;
    say(caller, (struct slice){0});
    frame_write(caller->stream, COMMAND_TYPE__CONNECT, &connect);
    frame_write(caller->stream, COMMAND_TYPE__PRODUCER, &producer);
    frame_write(caller->stream, COMMAND_TYPE__SUBSCRIBE, &subscribe);
    frame_write(caller->stream, COMMAND_TYPE__FLOW, &flow);
}

static void run_frames(struct slice input)
{
    struct sim *sim = start();
    struct caller caller = {sim, sim_accept, sim->broker, NULL};
    while (input.size > 0) {
        struct slice command = take_piece(&input), message = take_piece(&input);
        /* An empty command stands for bytes as they are, on a connection that may be new. */
        if (command.size == 0) {
            say(&caller, message);
            sim_settle(sim);
            continue;
        }
        if (!caller.stream)
            greet(&caller);
        say_frame(&caller, command, message);
    }
    sim_admin(sim, "PUT", TOPIC("t/compaction"), NULL);
    sim_admin(sim, "GET", TOPIC("t/examinemessage"), NULL);
    sim_admin(sim, "GET", "/geminga/v1/topics/persistent/public/default/t/messages", NULL);
    sim_admin(sim, "GET", "/geminga/v1/namespaces/public/default/search?order=newest", NULL);
    sim_admin(sim, "GET", "/geminga/v1/topics/persistent/public/default/t/export?text=a", NULL);
    sim_admin(sim, "GET", "/admin/v2/broker-stats/topics", NULL);
    finish(sim);
}

static void seed_frames(seed_fn *take)
{
    struct arena arena = {0};
    for (CommandType type = 0; type < COMMAND_TYPE_LIMIT; type++) {
        if (!command_descriptor(type))
            continue;
        struct slice command = packed_command(type, &arena);
        struct slice message = type == COMMAND_TYPE__SEND
                                   ? sample_batch(COMPRESSION_TYPE__NONE, &arena)
                                   : slice_of_text("");
        uint8_t *seed = arena_allocate(&arena, command.size + message.size + 2 * strlen(BREAK));
        uint8_t *at = mempcpy(mempcpy(seed, command.data, command.size), BREAK, strlen(BREAK));
        at = mempcpy(mempcpy(at, message.data, message.size), BREAK, strlen(BREAK));
        take(slice_of(seed, at - seed));
    }
    arena_free(&arena);
}

/* Routes: each piece is "METHOD target\nbody", or ! and bytes as they are, or ~ and a text frame.
 */

static void say_text_frame(struct caller *caller, struct slice text)
{
    bool brief = text.size < 126;
    uint8_t head[8] = {0x81, 0x80 | (brief ? text.size : 126)};
    if (!brief)
        bytes_put(&(uint8_t *){head + 2}, text.size, 2);
    say(caller, slice_of(head, brief ? 6 : 8));
    say(caller, text);
}

static void say_request(struct caller *caller, struct slice piece)
{
    const uint8_t *end = memchr(piece.data, '\n', piece.size);
    size_t line = end ? (size_t)(end - piece.data) : piece.size;
    struct slice body = slice_from(piece, line + (end != NULL));
    say(caller, slice_part(piece, 0, line));
    say(caller, slice_of_text(" HTTP/1.1\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                              "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"));
    say(caller, slice_of_text(text_short("Content-Length: %zu\r\n\r\n", body.size).text));
    say(caller, body);
}

static void run_routes(struct slice input)
{
    struct sim *sim = start();
    struct caller caller = {sim, admin_accept, sim->admin, NULL};
    while (input.size > 0) {
        struct slice piece = take_piece(&input);
        if (piece.size > 0 && piece.data[0] == '!')
            say(&caller, slice_from(piece, 1));
        else if (piece.size > 0 && piece.data[0] == '~')
            say_text_frame(&caller, slice_from(piece, 1));
        else
            say_request(&caller, piece);
        sim_settle(sim);
    }
    finish(sim);
}

static void print_request(const struct route *route, FILE *out)
{
    static const char *const samples[][2] = {
        {"{domain}", "persistent"},
        {"{tenant}", "public"},
        {"{namespace}", "default"},
        {"{topic}", "t"},
        {"{subscription}", "s"},
        {"{cluster}", "standalone"},
        {"{policy}", "messageTTL"},
        {"{bundle}", "0x00000000_0x40000000"},
        {"{", "1"},
    };
    fprintf(out, "%s ", route->method);
    for (const char *at = route->path; *at; at++) {
        size_t i = 0;
        while (*at == '{' && !text_after(at, samples[i][0]))
            i++;
        if (*at != '{')
            fputc(*at, out);
        else if (fputs(samples[i][1], out) >= 0)
            at = strchr(at, '}');
    }
    for (const char *at = route->query; at && *(at += strspn(at, " ")); at += strcspn(at, " ")) {
        const char *type = strchr(at, ':') + 1;
        if (*type != 's')
            fprintf(out, "%c%.*s=%s", at == route->query + strspn(route->query, " ") ? '?' : '&',
                    (int)(type - at - 1), at, *type == 'b' ? "false" : "1");
    }
    fprintf(out, "\n%s", route->body ? route->body : "");
}

static void seed_routes(seed_fn *take)
{
    static const char *const more[] = {
        "!POST " NAMESPACE "/messageTTL HTTP/1.1\r\nHost: [::1]:80\r\nOrigin: http://[::1]\r\n"
        "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n4\r\n0\r\nA: b\r\n\r\n",
        "GET /ws/v2/producer/persistent/public/default/t?compressionType=LZ4" BREAK
        "~{\"payload\":\"YQ==\",\"key\":\"k\",\"context\":1,\"deliverAfterMs\":5}" BREAK
        "!\x89\x80....\x88\x80....",
        "GET /ws/v2/consumer/persistent/public/default/t/s?subscriptionType=Shared&"
        "ackTimeoutMillis=500&maxRedeliverCount=1" BREAK "~{\"messageId\":\"CAcQAA==\"}" BREAK
        "~{\"type\":\"isEndOfTopic\"}",
        "GET /ws/v3/consumer/s?topics=t,u" BREAK "~{\"messageId\":\"CAcQAA==\"}",
        "GET /ws/v3/consumer/s?topicsPattern=t.*" BREAK "~{\"type\":\"unsubscribe\"}",
        "GET /ws/v2/reader/persistent/public/default/t?messageId=CAcQAA==" BREAK "~{}",
        "POST /topics/persistent/public/default/u\n{\"keySchema\":{\"type\":\"INT8\"},"
        "\"valueSchema\":{\"type\":\"AVRO\",\"schema\":\"\\\"int\\\"\"},"
        "\"messages\":[{\"key\":\"1\",\"payload\":\"2\"}]}",
    };
    for (size_t i = 0; i < LENGTH(more); i++)
        take(slice_of_text(more[i]));
    struct sim *sim = sim_start();
    const struct route *route;
    for (size_t i = 0; (route = router_route(&sim->admin->router, i)); i++) {
        char *seed;
        size_t size;
        FILE *out = open_memstream(&seed, &size);
        print_request(route, out);
        fclose(out);
        take(slice_of(seed, size));
        free(seed);
    }
    sim_stop(sim);
}

/* Init files. One that passes its rehearsal must apply. */

static void run_init(struct slice input)
{
    struct setup *setup;
    struct error error;
    if (setup_parse(input, &setup, &error) != OK)
        return;
    struct sim *sim = start();
    if (setup_rehearse(setup, &sim->admin->router, sim->broker, NULL, &error) == OK)
        cr_assert(setup_apply(setup, &sim->admin->router, sim->broker, NULL, &error) == OK);
    setup_free(setup);
    finish(sim);
}

static void seed_init(seed_fn *take)
{
    char text[16 * KIB];
    FILE *example = fopen(EXAMPLE_INIT, "re");
    INVARIANT(example);
    take(slice_of(text, fread(text, 1, sizeof(text), example)));
    fclose(example);
    take(slice_of_text("topics:\n  a: &x {partitions: 2, subscriptions: [s]}\n  b: {<<: *x}\n"));
    policy_each(policy) {
        char *seed = text_format("{\"namespaces\":{\"public/default\":{\"policies\":{\"%s\":%s}}}}",
                                 policy->name, policy->example);
        take(slice_of_text(seed));
        free(seed);
    }
}

/* Offloaded objects: each three bytes are a place and a byte to put there, and one left over cuts
 * the object short. Whatever is delivered must be what was published. */

static void spoil(const char *path, struct slice edits)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    off_t size = lseek(file, 0, SEEK_END);
    INVARIANT(size > 0);
    for (; edits.size >= 3; edits = slice_from(edits, 3))
        INVARIANT(pwrite(file, edits.data + 2, 1, (off_t)bytes_peek(edits.data, 2) % size) == 1);
    INVARIANT(edits.size == 0 || ftruncate(file, size * edits.data[0] / 256) == 0);
    close(file);
}

static void run_objects(struct slice input)
{
    buckets_allowed = true;
    struct sim *sim = sim_start("managedLedgerMaxEntriesPerLedger=4",
                                "managedLedgerMinLedgerRolloverTimeMinutes=0");
    char *policy = text_format("{\"managedLedgerOffloadDriver\":\"filesystem\",\"fileSystemURI\":"
                               "\"file://%s/bucket\",\"managedLedgerOffloadThresholdInBytes\":0,"
                               "\"managedLedgerOffloadDeletionLagInMillis\":0}",
                               sim->world.folder);
    char *pattern = text_format("%s/bucket/*", sim->world.folder);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "0 1 2 3 4");
    sim_set(sim, NAMESPACE "/offloadPolicies", policy);
    sim_advance(sim, SECONDS(5));
    sim_restart(sim);

    glob_t found;
    INVARIANT(glob(pattern, 0, NULL, &found) == 0);
    spoil(found.gl_pathv[0], input);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    for (size_t i = 0; i < consumer->inbox.count; i++)
        expect_text(consumer->inbox.items[i].text.text, text_short("%zu", i).text);
    globfree(&found);
    free(pattern);
    free(policy);
    finish(sim);
}

static void seed_objects(seed_fn *take)
{
    take(slice_of("\0\x08x", 3));
    take(slice_of("\0\x70x\x01\x20y", 6));
    take(slice_of_text("\x50"));
}

const struct target broker_targets[] = {
    {"frames", run_frames, seed_frames},
    {"routes", run_routes, seed_routes},
    {"init", run_init, seed_init},
    {"objects", run_objects, seed_objects},
    {0},
};
