#include "broker/schema/schemas.h"

enum err schemas_open(UNUSED struct registry *registry, struct schemas **opened,
                      UNUSED struct error *error)
{
    *opened = NULL;
    return OK;
}

void schemas_close(UNUSED struct schemas *schemas)
{
}
