#include "node/listening.hpp"

#include <algorithm>
#include <utility>

namespace hivekad::node {
namespace {

using net::Multiaddr;

const Multiaddr* find_host(const std::vector<Multiaddr>& addresses, const Multiaddr& wanted) {
  const auto found = std::ranges::find_if(addresses, [&](const Multiaddr& address) {
    return address.tcp() && address.tcp()->host == wanted.tcp()->host;
  });
  return found == addresses.end() ? nullptr : &*found;
}

/// `model` may be null.
Result<Multiaddr> listen_on_port_of(net::Host& host, const Multiaddr& address,
                                    const Multiaddr* model, const Logger& log) {
  net::TcpTarget target = *address.tcp();
  if (target.port != 0 || model == nullptr) return host.listen(address);
  target.port = model->tcp()->port;
  auto listening = host.listen(Multiaddr(target));
  if (listening || listening.error().code == ErrorCode::unsupported) return listening;
  log(LogLevel::info, "{}; taking a new port", listening.error().message);
  return host.listen(address);
}

}  // namespace

std::vector<Multiaddr> loopback_only() {
  return {Multiaddr::parse("127.0.0.1:0").value()};
}

std::vector<Multiaddr> everywhere() {
  return {Multiaddr::parse("0.0.0.0:0").value(), Multiaddr::parse("[::]:0").value()};
}

Result<> listen(net::Host& host, const std::vector<Multiaddr>& addresses, const DataDir& folder,
                const Logger& log) {
  const std::vector<Multiaddr> last_time = folder.load(DataDir::kListening);
  std::vector<Multiaddr> bound;
  for (const Multiaddr& address : addresses) {
    const bool is_any_ip6 =
        address.is_unspecified() && address.tcp()->kind == net::TcpTarget::Kind::ip6;
    const Multiaddr* twin = is_any_ip6 ? find_host(bound, everywhere().front()) : nullptr;
    auto listening = listen_on_port_of(host, address,
                                       twin != nullptr ? twin : find_host(last_time, address), log);
    if (!listening && twin != nullptr && listening.error().code == ErrorCode::unsupported) continue;
    if (!listening) return listening.error();
    bound.push_back(std::move(*listening));
  }
  // A node may listen in two steps.
  for (const Multiaddr& old : last_time) {
    if (old.tcp() && find_host(bound, old) == nullptr) bound.push_back(old);
  }
  // A node must be able to start on a full disk, if only to serve what it has.
  if (const auto saved = folder.save(DataDir::kListening, bound); !saved) {
    log(LogLevel::warning, "cannot save the port: {}", saved.error().message);
  }
  return {};
}

}  // namespace hivekad::node
