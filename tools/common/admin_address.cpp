#include "common/admin_address.hpp"

#include <algorithm>

#include "common/options.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "net/io/resolver.hpp"

namespace hivekad::tools {

Result<std::string> parse_admin_address(std::string_view text) {
  constexpr std::string_view kScheme = "http://";
  std::string address = lower_case(trim(text));
  if (address.starts_with(kScheme)) address.erase(0, kScheme.size());
  if (address.ends_with('/')) address.pop_back();
  if (address.find_first_not_of("0123456789") == address.npos) address.insert(0, ":");
  if (address.starts_with(':') && address.rfind(':') == 0) address.insert(0, "127.0.0.1");
  if (address.find('/') != address.npos || !net::Multiaddr::parse(address)) {
    return fail(ErrorCode::invalid_argument, "{} is not PORT, HOST:PORT or http://HOST:PORT",
                in_quotes(text));
  }
  return address;
}

Result<std::vector<net::TcpTarget>> resolve_admin_address(const std::string& address) {
  const auto parsed = net::Multiaddr::parse(address);
  if (!parsed) return parsed.error();
  const net::TcpTarget target = parsed->tcp().value();
  if (!target.is_name()) return std::vector{target};
  auto found = net::resolve(target);
  if (found) std::ranges::stable_sort(*found, {}, &net::TcpTarget::kind);
  return found;
}

}  // namespace hivekad::tools
