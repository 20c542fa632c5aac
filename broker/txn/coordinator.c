#include "broker/txn/coordinator.h"

enum err coordinator_open(UNUSED struct registry *registry, struct coordinator **opened,
                          UNUSED struct error *error)
{
    *opened = NULL;
    return OK;
}

void coordinator_close(UNUSED struct coordinator *coordinator)
{
}
