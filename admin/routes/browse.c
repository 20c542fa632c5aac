#include "admin/routes/routes.h"

const struct route browse_routes[] = {{0}};
