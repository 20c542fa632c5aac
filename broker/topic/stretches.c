#include "broker/topic/stretches.h"

/* Past this many, the oldest stretch is forgotten. That can double a message, but not lose one. */
#define MOST_STRETCHES 32

/* Whether another position could lie between the two. */
static bool is_well_before(struct position a, struct position b)
{
    return position_is_before(a, b) && (a.ledger_id != b.ledger_id || a.entry_id + 1 < b.entry_id);
}

bool stretches_have(const struct stretches *stretches, struct position position)
{
    for (size_t i = stretches->list.count; i-- > 0;)
        if (!position_is_before(position, stretches->list.items[i].first))
            return !position_is_before(stretches->list.items[i].last, position);
    return false;
}

void stretches_add(struct stretches *stretches, struct stretch stretch)
{
    size_t place = stretches->list.count;
    while (place > 0 && is_well_before(stretch.last, stretches->list.items[place - 1].first))
        place--;
    while (place > 0 && !is_well_before(stretches->list.items[place - 1].last, stretch.first)) {
        struct stretch joined = stretches->list.items[--place];
        if (position_is_before(joined.first, stretch.first))
            stretch.first = joined.first;
        if (position_is_before(stretch.last, joined.last))
            stretch.last = joined.last;
        vec_remove(&stretches->list, place, 1);
    }
    vec_insert(&stretches->list, place, stretch);
    if (stretches->list.count > MOST_STRETCHES)
        vec_remove(&stretches->list, 0, 1);
}

json_t *json_of_stretches(const struct stretches *stretches)
{
    json_t *list = json_array();
    vec_each(stretch, &stretches->list)
        json_array_append_new(list, json_pack("[IIII]", (json_int_t)stretch->first.ledger_id,
                                              (json_int_t)stretch->first.entry_id,
                                              (json_int_t)stretch->last.ledger_id,
                                              (json_int_t)stretch->last.entry_id));
    return list;
}

static struct position position_at(const json_t *fields, size_t place)
{
    return (struct position){json_integer_value(json_array_get(fields, place)),
                             json_integer_value(json_array_get(fields, place + 1))};
}

void stretches_load(struct stretches *stretches, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *fields = json_array_get(list, i);
        stretches_add(stretches, (struct stretch){position_at(fields, 0), position_at(fields, 2)});
    }
}
