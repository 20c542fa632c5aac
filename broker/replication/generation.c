/* A subscription's record lists its generations in order, each as [first, token]. */
#include "broker/replication/generation.h"

#include "broker/topic/topic.h"

#include <sys/random.h>

/* Past this many generations, the oldest joins the next. That can double a message, and cannot lose
 * one. */
#define MOST_GENERATIONS 64

static int64_t random_token(void)
{
    uint64_t bits;
    INVARIANT(getentropy(&bits, sizeof(bits)) == 0);
    /* The high bit sets it apart from every ledger id. */
    return (int64_t)(bits >> 2 | UINT64_C(1) << 62);
}

static int64_t field_of(const json_t *list, size_t place, size_t field)
{
    return json_integer_value(json_array_get(json_array_get(list, place), field));
}

static struct generation generation_of(const json_t *list, size_t place)
{
    return (struct generation){
        .token = field_of(list, place, 1),
        .first = place > 0 ? field_of(list, place, 0) : 0,
        .end = place + 1 < json_array_size(list) ? field_of(list, place + 1, 0) : SEQ_NONE,
    };
}

static size_t place_of(const json_t *list, int64_t seq)
{
    size_t place = 0;
    while (generation_of(list, place).end <= seq)
        place++;
    return place;
}

void generation_split(struct subscription *subscription, int64_t seq)
{
    json_t *list = subscription_generations(subscription);
    list = json_is_array(list) ? json_incref(list) : json_pack("[[ii]]", 0, 0);
    size_t place = place_of(list, seq);
    json_array_insert_new(list, place + 1,
                          json_pack("[II]", (json_int_t)seq, (json_int_t)random_token()));
    if (generation_of(list, place).first == seq)
        json_array_remove(list, place);
    while (json_array_size(list) > MOST_GENERATIONS ||
           generation_of(list, 0).end < managed_ledger_first(topic_ml(topic_of(subscription))))
        json_array_remove(list, 0);
    subscription_set_generations(subscription, list);
}

void generation_begin(struct subscription *subscription, bool is_new)
{
    if (!subscription_is_durable(subscription))
        return;
    /* The entries that a new subscription starts behind are sent later than the rest, if its cursor
     * is ever reset. */
    if (is_new)
        generation_split(subscription, 0);
    generation_split(subscription, is_new ? subscription_cursor(subscription)->floor
                                          : managed_ledger_end(topic_ml(topic_of(subscription))));
}

struct generation generation_at(const struct subscription *subscription, int64_t seq)
{
    return generation_of(subscription_generations(subscription),
                         place_of(subscription_generations(subscription), seq));
}

bool generation_find(const struct subscription *subscription, int64_t token,
                     struct generation *found)
{
    for (size_t place = 0; place < json_array_size(subscription_generations(subscription));
         place++) {
        *found = generation_of(subscription_generations(subscription), place);
        if (token != 0 && found->token == token)
            return true;
    }
    return false;
}

struct short_text generation_suffix(struct generation generation)
{
    return generation.token ? text_short("@%" PRIx64, generation.token) : (struct short_text){0};
}
