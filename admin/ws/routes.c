#include "admin/routes/routes.h"

const struct route ws_routes[] = {{0}};
