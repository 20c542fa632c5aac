/* A condition on the fields of a message's line.
 *
 *     condition = all ("or" all)*
 *     all       = one ("and" one)*
 *     one       = "not" one | "(" condition ")" | path "exists" | path operator literal
 *     path      = field ("." name | "[" string "]" | "[" number "]" | "[*]")*
 *     operator  = "=" | "==" | "!=" | "<" | "<=" | ">" | ">=" | "contains"
 *     literal   = string | number | "true" | "false" | "null" */
#pragma once

#include "broker/search/view.h"

#define LONGEST_WHERE 4096

struct where;

/* The condition lives in `arena`. A refusal is ERR_BAD_REQUEST, and has two more lines: the text,
 * and a mark under the mistake. */
enum err where_parse(const char *text, struct arena *arena, const struct where **where,
                     struct error *error);

bool where_holds(const struct where *where, struct view *view);
