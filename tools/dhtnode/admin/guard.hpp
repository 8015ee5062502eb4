#pragma once

#include <string>
#include <vector>

#include "dhtnode/admin/http_server.hpp"

namespace hivekad::tools::admin {

/// Refuses what another site's page could have made the operator's browser send. `names` are those
/// that the server may be called by, beside "localhost" and any IP address, in lower case.
Result<> check_origin(const HttpRequest& request, const std::vector<std::string>& names);

}  // namespace hivekad::tools::admin
