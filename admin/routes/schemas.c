#include "admin/routes/routes.h"

const struct route schema_routes[] = {
    {0},
};
