/* An intrusive circular list. The same struct is a list's head and a member's link. */
#pragma once

#include "base/core.h"

/* A head needs list_init(). A link needs nothing: zeroed memory is in no list. */
struct list {
    struct list *next, *previous;
};

static inline void list_init(struct list *head)
{
    head->next = head->previous = head;
}

static inline bool list_is_empty(const struct list *head)
{
    return head->next == head;
}

static inline bool list_is_linked(const struct list *link)
{
    return link->next != NULL;
}

static inline size_t list_length(const struct list *head)
{
    size_t length = 0;
    for (const struct list *link = head->next; link != head; link = link->next)
        length++;
    return length;
}

/* Takes a link out of its list, if it is in one. */
static inline void list_remove(struct list *link)
{
    if (!list_is_linked(link))
        return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    link->next = link->previous = NULL;
}

/* Appends `link`, unless it is in a list already. */
static inline void list_push(struct list *head, struct list *link)
{
    if (list_is_linked(link))
        return;
    *link = (struct list){.next = head, .previous = head->previous};
    head->previous->next = link;
    head->previous = link;
}

static inline void list_move_to_end(struct list *head, struct list *link)
{
    list_remove(link);
    list_push(head, link);
}

static inline void *list_owner(const struct list *head, struct list *link, size_t offset)
{
    return link == head ? NULL : (char *)link - offset;
}

static inline void *list_take_first(struct list *head, size_t offset)
{
    struct list *first = head->next;
    if (first == head)
        return NULL;
    head->next = first->next;
    head->next->previous = head;
    first->next = first->previous = NULL;
    return (char *)first - offset;
}

/* list_first() and list_pop() yield NULL for an empty list. */
#define list_first(head, type, member) \
    ((type *)list_owner(head, (head)->next, offsetof(type, member)))
#define list_pop(head, type, member) ((type *)list_take_first(head, offsetof(type, member)))

/* The loop's body may remove or free the current item, and no other. */
#define list_each(type, item, head, member)                                                 \
    for (type *item = list_first(head, type, member), *item##_next;                         \
         item &&                                                                            \
         (item##_next = list_owner(head, item->member.next, offsetof(type, member)), true); \
         item = item##_next)
