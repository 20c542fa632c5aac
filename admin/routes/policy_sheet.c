#include "admin/routes/routes.h"

const struct route policy_sheet_routes[] = {{0}};
