#include "admin/routes/routes.h"

const struct route fault_routes[] = {{0}};
