#include "admin/routes/routes.h"

const struct route clock_routes[] = {{0}};
