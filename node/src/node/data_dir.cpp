#include "node/data_dir.hpp"

#include <sstream>
#include <string>

#include <hivekad/files.hpp>
#include <hivekad/text.hpp>

namespace hivekad::node {

std::vector<net::Multiaddr> DataDir::load(std::string_view name) const {
  constexpr std::size_t kMaxFileBytes = 4 << 20;
  if (!exists()) return {};
  const auto content = read_file(path_ / name, kMaxFileBytes);
  if (!content) return {};
  std::vector<net::Multiaddr> addresses;
  std::istringstream lines{std::string(without_byte_order_mark(*content))};
  for (std::string line; lines >> line;) {
    if (auto address = net::Multiaddr::parse(line)) addresses.push_back(std::move(*address));
  }
  return addresses;
}

Result<> DataDir::save(std::string_view name, const std::vector<net::Multiaddr>& addresses) const {
  if (!exists() || addresses == load(name)) return {};
  std::string content;
  for (const net::Multiaddr& address : addresses) content += address.to_string() + '\n';
  return write_file(path_ / name, content);
}

}  // namespace hivekad::node
