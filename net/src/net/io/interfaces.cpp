#include "net/io/interfaces.hpp"

#include <cerrno>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <tuple>

#include <ifaddrs.h>
#include <net/if.h>

#include "net/io/socket.hpp"

namespace hivekad::net {
namespace {

/// Empty if there is none.
std::string interface_of_default_route() {
  std::ifstream routes("/proc/thread-self/net/route");
  for (std::string line; std::getline(routes, line);) {
    std::string name;
    std::string destination;
    std::istringstream(line) >> name >> destination;
    if (destination == "00000000") return name;
  }
  return {};
}

}  // namespace

Result<std::vector<Multiaddr>> list_interfaces() {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) return Error{ErrorCode::local_failure, describe_errno(errno)};
  const std::string main = interface_of_default_route();
  std::multimap<std::tuple<bool, bool, bool>, Multiaddr> ranked;
  for (const ifaddrs* next = list; next != nullptr; next = next->ifa_next) {
    const auto target = to_target(next->ifa_addr);
    // A link-local address cannot be dialled without naming the dialler's own interface.
    if (!target || !target->zone.empty() || (next->ifa_flags & IFF_UP) == 0) continue;
    const Multiaddr address(*target);
    ranked.emplace(std::tuple(address.is_loopback(), (next->ifa_flags & IFF_RUNNING) == 0,
                              next->ifa_name != main),
                   address);
  }
  ::freeifaddrs(list);
  std::vector<Multiaddr> addresses;
  addresses.reserve(ranked.size());
  for (const auto& [rank, address] : ranked) addresses.push_back(address);
  return addresses;
}

}  // namespace hivekad::net
