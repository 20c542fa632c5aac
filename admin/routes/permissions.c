#include "admin/routes/routes.h"

const struct route permission_routes[] = {
    {0},
};
