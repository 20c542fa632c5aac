#include "admin/routes/routes.h"

const struct route overview_routes[] = {{0}};
