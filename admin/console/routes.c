#include "admin/routes/routes.h"

const struct route console_routes[] = {{0}};
