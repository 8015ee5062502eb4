#include "common/admin_address.hpp"

#include <algorithm>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/options.hpp"

namespace hivekad::tools {

Result<std::string> parse_admin_address(std::string_view text) {
  constexpr std::string_view kScheme = "http://";
  std::string address = lower_case(trim(text));
  if (address.starts_with(kScheme)) address.erase(0, kScheme.size());
  if (address.ends_with('/')) address.pop_back();
  if (address.find_first_not_of("0123456789") == address.npos) address.insert(0, ":");
  if (address.starts_with(':') && address.rfind(':') == 0) address.insert(0, "127.0.0.1");
  if (address.find('/') != address.npos || !Address::parse(address)) {
    return fail(ErrorCode::invalid_argument, "{} is not PORT, HOST:PORT or http://HOST:PORT",
                in_quotes(text));
  }
  return address;
}

Result<std::vector<Address>> resolve_admin_address(const std::string& address) {
  const auto parsed = Address::parse(address);
  auto found = parsed ? parsed->resolve() : parsed.error();
  // "/ip4" sorts before "/ip6".
  if (found) std::ranges::stable_sort(*found, {}, [](const Address& it) { return it.text[3]; });
  return found;
}

}  // namespace hivekad::tools
