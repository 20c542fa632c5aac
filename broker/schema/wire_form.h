#pragma once

#include "broker/schema/definition.h"

/* As the binary protocol carries it. It points into its arguments. */
Schema definition_to_wire(const struct definition *definition, char *name, struct arena *arena);

/* Borrows the data. The caller releases the properties. */
struct definition definition_from_wire(const Schema *schema);
