#include "admin/routes/routes.h"

const struct route explain_routes[] = {{0}};
