#include "tests/support/world.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#define EPOCH_MS INT64_C(1800000000000)
#define LARGEST_PIECE (128 * KIB)

struct pipe_end {
    struct stream stream;
    struct pipe_end *other; /* NULL once that is closed */
    struct list link;
    bool reading;
};

static void submit(struct env *env, enum lane lane, struct job *job)
{
    env->jobs_in_flight++;
    list_push(&container_of(env, struct world, env)->jobs[lane], &job->link);
}

void world_init(struct world *world, uint64_t seed)
{
    *world = (struct world){.random = seed};
    env_init(&world->env, submit);
    env_init(&world->clients, NULL);
    world_set_clock(world, 1000);
    list_init(&world->pipes);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        list_init(&world->jobs[lane]);
    world->folder =
        text_format("%s/geminga-XXXXXX", access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp");
    cr_assert(mkdtemp(world->folder));
}

static int remove_one(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                      UNUSED struct FTW *place)
{
    return remove(path);
}

void world_destroy(struct world *world)
{
    env_destroy(&world->env);
    env_destroy(&world->clients);
    nftw(world->folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    free(world->folder);
}

/* SplitMix64 */
int64_t world_random(struct world *world, int64_t limit)
{
    uint64_t mixed = world->random += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (int64_t)((mixed ^ mixed >> 31) % (uint64_t)limit);
}

void world_set_clock(struct world *world, int64_t now_ms)
{
    world->env.now_ms = now_ms;
    world->env.wall_ms = EPOCH_MS + now_ms;
}

bool world_run_job(struct world *world, enum lane lane)
{
    struct job *job = list_pop(&world->jobs[lane], struct job, link);
    if (job) {
        job->run(job);
        world->env.jobs_in_flight--;
        job->done(job);
    }
    return job;
}

bool world_run_any_job(struct world *world)
{
    for (int lane = 0; lane < LANE_COUNT; lane++)
        if (world_run_job(world, lane))
            return true;
    return false;
}

/* world_pump() moves the bytes and finishes the closing. */
static void later(UNUSED struct stream *stream)
{
}

static void set_reading(struct stream *stream, bool reading)
{
    container_of(stream, struct pipe_end, stream)->reading = reading;
}

static struct pipe_end *end_new(struct world *world, struct env *env)
{
    static const struct stream_transport transport = {later, set_reading, stream_close, later,
                                                      NULL};
    struct pipe_end *end = NEW(struct pipe_end);
    stream_init(&end->stream, env, &transport);
    end->stream.peer = text_short("127.0.0.1:1");
    list_push(&world->pipes, &end->link);
    return end;
}

static struct stream *connect_ends(struct pipe_end *client, struct pipe_end *server,
                                   void (*accept)(void *, struct stream *), void *owner)
{
    server->other = client;
    client->other = server;
    accept(owner, &server->stream);
    return &client->stream;
}

struct stream *world_dial(struct world *world, void (*accept)(void *, struct stream *), void *owner)
{
    struct pipe_end *server = end_new(world, &world->env);
    return connect_ends(end_new(world, &world->clients), server, accept, owner);
}

struct stream *world_dial_other(struct world *world, struct world *other,
                                void (*accept)(void *, struct stream *), void *owner)
{
    return connect_ends(end_new(world, &world->env), end_new(other, &other->env), accept, owner);
}

static bool carry(struct world *world, struct pipe_end *from)
{
    struct pipe_end *to = from->other;
    if (from->stream.output.count == 0 || !to || !to->reading || to->stream.state != STREAM_OPEN)
        return false;
    struct slice bytes = from->stream.output.items[0];
    bool tiny = world_random(world, 8) == 0;
    bytes.size = min(bytes.size, 1 + world_random(world, tiny ? 8 : LARGEST_PIECE));

    uint8_t *space;
    size_t room = 0;
    if (stream_input_space(&to->stream, &space, &room)) {
        bytes.size = min(bytes.size, room);
        bytes.data = memcpy(space, bytes.data, bytes.size);
    }
    stream_received(&to->stream, bytes.data, bytes.size);
    stream_sent(&from->stream, bytes.size);
    return true;
}

bool world_pump(struct world *world)
{
    bool moved = !list_is_empty(&world->clients.resumed);
    env_begin_turn(&world->clients);
    env_end_turn(&world->clients);
    list_each(struct pipe_end, end, &world->pipes, link) {
        while (end->stream.state != STREAM_CLOSED && carry(world, end))
            moved = true;
        if (end->stream.state != STREAM_CLOSED)
            continue;
        if (end->other) {
            end->other->other = NULL;
            stream_close(&end->other->stream);
            end->other = NULL;
        }
        moved = true;
        if (!world->env.closing && !stream_wind_down(&end->stream))
            continue;
        stream_closed(&end->stream);
        list_remove(&end->link);
        free(end);
    }
    return moved;
}

void world_cut_power(struct world *world)
{
    world->env.closing = true;
    streams_close_all(&world->env);
    while (!list_is_empty(&world->pipes))
        world_pump(world);
    while (world_run_job(world, LANE_WORKERS) || world_run_job(world, LANE_REMOTE) ||
           world_run_job(world, LANE_SEARCH))
        continue;
    for (enum lane lane = LANE_WRITER; lane <= LANE_CHECKPOINTS; lane++)
        for (struct job *job; (job = list_pop(&world->jobs[lane], struct job, link));) {
            world->env.jobs_in_flight--;
            job->done(job);
        }
    while (world_run_job(world, LANE_WORKERS))
        continue;
    world->env.closing = false;
}

struct buffer *folder_read(const char *folder, const char *name)
{
    SCRATCH_TEXT(path) = text_format("%s/%s", folder, name);
    FILE *file = fopen(path, "rb");
    if (!file)
        return NULL;
    cr_assert(fseek(file, 0, SEEK_END) == 0);
    struct buffer *content = buffer_new(ftell(file));
    cr_assert(fseek(file, 0, SEEK_SET) == 0 &&
              fread(content->bytes, 1, content->capacity, file) == content->capacity &&
              fclose(file) == 0);
    return content;
}

void folder_write(const char *folder, const char *name, const struct buffer *content)
{
    SCRATCH_TEXT(path) = text_format("%s/%s", folder, name);
    remove(path);
    FILE *file = content ? fopen(path, "wb") : NULL;
    cr_assert(!content ||
              (file && fwrite(content->bytes, 1, content->capacity, file) == content->capacity &&
               fclose(file) == 0));
}

void folder_copy_store(const char *from, const char *to)
{
    static const char *const names[] = {"geminga.mdb", "geminga.journal"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        struct buffer *content = folder_read(from, names[i]);
        folder_write(to, names[i], content);
        buffer_release(content);
    }
}
