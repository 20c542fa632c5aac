#include "admin/routes/routes.h"

const struct route produce_routes[] = {{0}};
