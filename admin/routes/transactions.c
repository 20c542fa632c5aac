#include "admin/routes/routes.h"

const struct route transaction_routes[] = {
    {0},
};
