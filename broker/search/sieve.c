#include "broker/search/sieve.h"

#include "proto/chunks.h"

/* A run ends after so many bytes of lines or messages, or of work. A message counts as some work,
 * however short it is. */
#define MOST_FOUND_BYTES (256 * KIB)
#define MOST_WORK (8 * MIB)
#define MESSAGE_WORK 128

/* The copies of schemas are all forgotten when they come to this size. */
#define MOST_SCHEMA_BYTES (4 * MIB)

/* Schemas */

struct schema_copy {
    struct arena arena;
    const char *family;
    int64_t version, id; /* the id of its record, or 0 if there is no such version */
    struct definition definition;
    bool tried;
    const char *problem;
    struct parsed_schema parsed;
};

static void schema_copy_free(void *memory)
{
    struct schema_copy *copy = memory;
    schema_free(&copy->parsed);
    json_decref(copy->definition.properties);
    arena_free(&copy->arena);
    free(copy);
}

static const struct pick *current_pick(const struct sieve *sieve)
{
    return &sieve->lot->picks.items[sieve->at];
}

static int64_t current_version(const struct sieve *sieve)
{
    return sieve->unpacking.metadata ? schema_version_of(sieve->unpacking.metadata) : -1;
}

/* Returns the key of the current pick's schema. */
static struct slice schema_key(struct sieve *sieve)
{
    const char *family = current_pick(sieve)->origin->family;
    int64_t version = current_version(sieve);
    size_t size = strlen(family) + 1;
    uint8_t *key = arena_allocate(&sieve->unpacking.arena, sizeof(version) + size);
    memcpy(mempcpy(key, &version, sizeof(version)), family, size);
    return slice_of(key, sizeof(version) + size);
}

static void forget_schemas(struct sieve *sieve)
{
    map_clear(&sieve->schemas, schema_copy_free);
    sieve->schema_bytes = 0;
}

void sieve_supply_schema(struct sieve *sieve, const struct schemas *schemas)
{
    if (sieve->schema_bytes >= MOST_SCHEMA_BYTES)
        forget_schemas(sieve);
    struct schema_copy *copy = NEW(struct schema_copy);
    copy->family = arena_copy(&copy->arena, current_pick(sieve)->origin->family);
    copy->version = current_version(sieve);
    const struct schema_version *version =
        history_version(schemas_history(schemas, copy->family), copy->version);
    if (version) {
        copy->id = version->id;
        copy->definition = definition_copy(&version->definition, &copy->arena);
    }
    struct slice key = schema_key(sieve);
    map_set_bytes(&sieve->schemas, key.data, key.size, copy);
    sieve->schema_bytes += KIB + definition_size(&copy->definition);
    sieve->lacks_schema = false;
}

void sieve_review_schemas(struct sieve *sieve, const struct schemas *schemas)
{
    bool stale = false;
    map_each(struct schema_copy, copy, &sieve->schemas) {
        const struct schema_version *version =
            history_version(schemas_history(schemas, copy->family), copy->version);
        stale |= copy->id != (version ? version->id : 0);
    }
    if (stale)
        forget_schemas(sieve);
}

static const char *parse_copy(struct schema_copy *copy)
{
    struct error error;
    if (copy->id == 0)
        return arena_format(&copy->arena, "The topic has no version %" PRId64 " of its schema",
                            copy->version);
    if (schema_parse(&copy->definition, &copy->parsed, &error) != OK)
        return arena_copy(&copy->arena, error.message);
    return NULL;
}

/* Gives the view the current pick's schema. Returns false if the sieve has no copy of it. */
static bool find_schema(struct sieve *sieve)
{
    static const struct parsed_schema none;
    sieve->view.schema = &none;
    if (current_version(sieve) < 0)
        return true;
    struct slice key = schema_key(sieve);
    struct schema_copy *copy = map_get_bytes(&sieve->schemas, key.data, key.size);
    if (!copy)
        return false;
    if (!copy->tried)
        copy->problem = parse_copy(copy);
    copy->tried = true;
    sieve->view.schema = copy->problem ? NULL : &copy->parsed;
    sieve->view.no_schema = copy->problem;
    return true;
}

/* Taking an entry apart */

/* Returns a chunked message as if it had been sent in one piece. */
static enum err assemble(struct sieve *sieve, const struct pick *pick, struct error *error)
{
    SCRATCH_ARENA(arena);
    struct message last;
    TRY(message_parse(pick->data, &arena, &last, error));
    VEC(uint8_t) payload = {0};
    for (size_t i = pick->earlier_chunks.count; i-- > 0;) {
        struct slice chunk = pick->earlier_chunks.items[i].payload;
        vec_append(&payload, chunk.data, chunk.size);
    }
    vec_append(&payload, last.payload.data, last.payload.size);
    sieve->assembled = chunks_seal(slice_of(payload.items, payload.count), *last.metadata);
    vec_free(&payload);
    return OK;
}

static enum err unpack(struct sieve *sieve, const struct pick *pick, struct error *error)
{
    if (pick->info.flags & ENTRY_CHUNK && !pick->problem)
        TRY(assemble(sieve, pick, error));
    return unpack_begin(&sieve->unpacking, sieve->assembled.data ? sieve->assembled : pick->data,
                        (struct message_id){pick->position, pick->origin->partition, -1, 0},
                        LARGEST_SHOWN, error);
}

/* Notes where each member begins, up to one that is malformed. */
static void list_members(struct sieve *sieve)
{
    struct unpacking ahead = sieve->unpacking;
    struct plain_message message;
    struct error error;
    sieve->members = ahead.rest;
    for (enum err err = OK; !err && ahead.left > 0; view_reset(&sieve->view)) {
        vec_push(&sieve->member_offsets, sieve->members.size - ahead.rest.size);
        err = unpack_next(&ahead, &sieve->view.arena, &message, &error);
    }
    sieve->unpacking.left = (int32_t)sieve->member_offsets.count;
}

static void open_pick(struct sieve *sieve)
{
    const struct pick *pick = current_pick(sieve);
    struct unpacking *unpacking = &sieve->unpacking;
    struct error error;
    sieve->opened = true;
    sieve->view.pick = pick;
    sieve->unreadable = pick->problem;
    if (pick->gone)
        return;
    if (pick->data.data && unpack(sieve, pick, &error) != OK)
        sieve->unreadable = arena_copy(&unpacking->arena, error.message);
    if (!sieve->unreadable && unpacking->metadata && unpacking->metadata->n_encryption_keys > 0)
        sieve->unreadable = "It is encrypted";
    if (sieve->unreadable)
        unpacking->left = 1;
    else if (sieve->course->newest_first && unpacking->left > 1)
        list_members(sieve);
}

static void close_pick(struct sieve *sieve)
{
    arena_free(&sieve->unpacking.arena);
    sieve->unpacking = (struct unpacking){0};
    slice_release(sieve->assembled);
    sieve->assembled = (struct slice){0};
    sieve->member_offsets.count = 0;
    sieve->opened = false;
}

/* Puts the next of the entry's messages into the view. */
static void take_message(struct sieve *sieve)
{
    struct unpacking *unpacking = &sieve->unpacking;
    struct view *view = &sieve->view;
    bool backwards = sieve->member_offsets.count > 0;
    struct error error;
    view_reset(view);
    if (sieve->unreadable) {
        view->unreadable = sieve->unreadable;
        view->message = (struct plain_message){
            unpacking->metadata ? *unpacking->metadata : (MessageMetadata)MESSAGE_METADATA__INIT,
            view->pick->problem ? (struct slice){0} : unpacking->rest,
            {view->pick->position, view->pick->origin->partition, -1, 0},
            .encrypted = unpacking->metadata && unpacking->metadata->n_encryption_keys > 0};
        unpacking->left = 0;
        return;
    }
    if (backwards) {
        unpacking->next.batch_index = unpacking->left - 1;
        unpacking->rest =
            slice_from(sieve->members, sieve->member_offsets.items[unpacking->left - 1]);
    }
    if (unpack_next(unpacking, &view->arena, &view->message, &error) != OK) {
        view->unreadable = arena_copy(&view->arena, error.message);
        unpacking->left = backwards ? unpacking->left : 0;
    }
}

/* Judging its messages */

/* Compaction may leave a batch's payload as it was, and only list the members that it keeps. */
static bool is_compacted_out(const struct view *view)
{
    const MessageMetadata *batch = &view->message.metadata;
    int32_t member = view->message.id.batch_index;
    int64_t count = (int64_t)batch->n_compacted_batch_indexes;
    int64_t place = bisect(at, 0, count, batch->compacted_batch_indexes[at] < member);
    return view->message.compacted_out ||
           (count > 0 && member >= 0 &&
            (place == count || batch->compacted_batch_indexes[place] != member));
}

static bool is_behind(const struct course *course, const struct place *place)
{
    const struct place *after = &course->after;
    return course->resumes && place->ml_id == after->ml_id && place->seq == after->seq &&
           (course->newest_first ? place->member >= after->member : place->member <= after->member);
}

static struct slice seal_alone(const struct plain_message *message)
{
    MessageMetadata metadata = message->metadata;
    if (!message->encrypted) {
        metadata.has_num_messages_in_batch = metadata.has_compression = false;
        metadata.has_uncompressed_size = false;
        metadata.n_compacted_batch_indexes = 0;
    }
    return message_encode(&metadata, message->payload.data ? message->payload : slice_of_text(""));
}

/* Returns the bytes that the match takes. */
static int64_t keep(struct sieve *sieve, const struct place *place)
{
    struct findings *findings = &sieve->findings;
    struct view *view = &sieve->view;
    struct match match = {view->pick, *place, view->message.id, current_version(sieve),
                          .line_at = findings->lines.text.count};
    if (!sieve->wants_messages)
        view_write(view, &sieve->style, &findings->lines);
    else if (!view->unreadable || (view->message.encrypted && !view->pick->problem))
        match.sealed = seal_alone(&view->message);
    match.unreadable = arena_copy(&findings->arena, view->unreadable);
    match.line_size = findings->lines.text.count - match.line_at;
    vec_push(&findings->matches, match);
    return (int64_t)(sizeof(match) + match.line_size + match.sealed.size);
}

/* Returns the bytes that it has added to the findings. */
static int64_t judge(struct sieve *sieve)
{
    struct view *view = &sieve->view;
    struct sieve_counts *counts = &sieve->counts;
    struct place place = view->pick->place;
    place.member = max(view->message.id.batch_index, 0);
    /* A batch that cannot be taken apart stands for all its members, and has its last one's place.
     */
    if (sieve->unreadable)
        place.member = max(view->pick->info.messages, 1) - 1;
    if (is_behind(sieve->course, &place) || is_compacted_out(view))
        return 0;
    int64_t messages = sieve->unreadable ? max(view->pick->info.messages, 1) : 1;
    enum query_verdict verdict = query_judge(&sieve->query, view);
    counts->has_reached = true;
    counts->reached = place;
    counts->scanned += messages;
    counts->unreadable += verdict == QUERY_UNKNOWN ? messages : 0;
    if (verdict != QUERY_HOLDS)
        return 0;
    counts->matched++;
    if (sieve->room == 0) {
        counts->left_out++;
        return 0;
    }
    sieve->room--;
    return keep(sieve, &place);
}

void sieve_run(struct sieve *sieve)
{
    struct view *view = &sieve->view;
    int64_t found = 0;
    for (view->work = 0; sieve->at < sieve->lot->picks.count; sieve->at++) {
        if (!sieve->opened)
            open_pick(sieve);
        sieve->lacks_schema = !find_schema(sieve);
        while (sieve->unpacking.left > 0) {
            if (sieve->lacks_schema || view->work >= MOST_WORK || found >= MOST_FOUND_BYTES ||
                (sieve->room == 0 && !sieve->counts_rest))
                return;
            take_message(sieve);
            found += judge(sieve);
            view->work += MESSAGE_WORK + (int64_t)view->message.payload.size;
            job_give_way();
        }
        view->work += sieve->unpacking.expanded;
        close_pick(sieve);
    }
    sieve->lacks_schema = false;
    sieve->lot = NULL;
}

/* Between runs */

void sieve_take(struct sieve *sieve, const struct lot *lot)
{
    close_pick(sieve);
    sieve->lacks_schema = false;
    sieve->lot = lot;
    sieve->at = 0;
}

/* The memory that one large message has needed does not stay. */
static void empty(struct json_writer *writer)
{
    writer->text.count = 0;
    if (writer->text.capacity > MIB)
        json_writer_free(writer);
}

void sieve_clear_findings(struct sieve *sieve)
{
    vec_each(match, &sieve->findings.matches)
        slice_release(match->sealed);
    sieve->findings.matches.count = 0;
    arena_reset(&sieve->findings.arena);
    view_reset(&sieve->view);
    empty(&sieve->findings.lines);
    empty(&sieve->view.value);
}

void sieve_free(struct sieve *sieve)
{
    close_pick(sieve);
    sieve_clear_findings(sieve);
    vec_free(&sieve->findings.matches);
    json_writer_free(&sieve->findings.lines);
    arena_free(&sieve->findings.arena);
    vec_free(&sieve->member_offsets);
    view_free(&sieve->view);
    forget_schemas(sieve);
    query_free(&sieve->query);
}
