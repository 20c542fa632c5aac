#include "admin/routes/routes.h"

const struct route compaction_routes[] = {
    {0},
};
