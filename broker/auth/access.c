#include "broker/auth/access.h"

enum err access_open(UNUSED struct registry *registry, struct access **opened,
                     UNUSED struct error *error)
{
    *opened = NULL;
    return OK;
}

void access_close(UNUSED struct access *access)
{
}
