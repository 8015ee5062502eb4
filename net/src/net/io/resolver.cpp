#include "net/io/resolver.hpp"

#include <algorithm>
#include <atomic>
#include <string>
#include <system_error>
#include <thread>

#include <arpa/nameser.h>
#include <netdb.h>
#include <resolv.h>

#include <hivekad/errors.hpp>

#include "net/io/descriptor_watcher.hpp"
#include "net/io/socket.hpp"

namespace hivekad::net {
namespace {

/// In the whole process, so that peers who name slow hosts cannot pile up threads.
constexpr int kMaxLookups = 256;
constexpr std::size_t kMaxAddressesOfName = 8;

std::atomic<int> lookups{0};

/// A /dnsaddr may list others, and itself.
constexpr std::size_t kMaxNestedNames = 16;
constexpr std::size_t kMaxListedAddresses = 32;

Error lookup_failed(ErrorCode code, std::string_view name, std::string_view why) {
  return fail(code, "cannot look up the name '{}': {}", name, why);
}

std::vector<std::string> text_records(const std::string& name) {
  std::vector<unsigned char> answer(NS_MAXMSG);
  const int size = ::res_query(name.c_str(), ns_c_in, ns_t_txt, answer.data(), NS_MAXMSG);
  ns_msg message{};
  if (size < 0 || ::ns_initparse(answer.data(), size, &message) != 0) return {};
  std::vector<std::string> texts;
  ns_rr record{};
  for (int i = 0; ::ns_parserr(&message, ns_s_an, i, &record) == 0; ++i) {
    if (ns_rr_type(record) != ns_t_txt) continue;
    // A text comes in pieces, each after a byte with its length.
    std::string_view pieces(reinterpret_cast<const char*>(ns_rr_rdata(record)),
                            ns_rr_rdlen(record));
    std::string& text = texts.emplace_back();
    while (!pieces.empty()) {
      const std::string_view piece = pieces.substr(1, static_cast<unsigned char>(pieces[0]));
      text += piece;
      pieces.remove_prefix(piece.size() + 1);
    }
  }
  return texts;
}

Result<std::vector<Multiaddr>> resolve_dnsaddr(const Multiaddr& address) {
  constexpr std::string_view kPrefix = "dnsaddr=";
  std::vector<Multiaddr> names{address};
  std::vector<Multiaddr> found;
  for (std::size_t next = 0; next < std::min(names.size(), kMaxNestedNames); ++next) {
    const auto wanted = names[next].peer();
    for (const std::string& text : text_records("_dnsaddr." + *names[next].dnsaddr())) {
      if (!text.starts_with(kPrefix)) continue;
      const auto listed = Multiaddr::parse(std::string_view(text).substr(kPrefix.size()));
      if (!listed || (wanted && listed->peer().value_or(*wanted) != *wanted)) continue;
      const Multiaddr whole = wanted ? listed->with_peer(*wanted) : *listed;
      std::vector<Multiaddr>& list = whole.dnsaddr() ? names : found;
      const bool is_usable = whole.is_direct() || whole.relay();
      if (is_usable && list.size() < kMaxListedAddresses && std::ranges::count(list, whole) == 0) {
        list.push_back(whole);
      }
    }
  }
  if (!found.empty()) return found;
  return lookup_failed(ErrorCode::unreachable, "_dnsaddr." + *address.dnsaddr(),
                       address.peer() ? "no TXT record has a TCP address of that peer"
                                      : "no TXT record has a TCP address");
}

}  // namespace

Result<std::vector<TcpTarget>> resolve(const TcpTarget& name) {
  addrinfo hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  if (name.kind == TcpTarget::Kind::dns4) hints.ai_family = AF_INET;
  if (name.kind == TcpTarget::Kind::dns6) hints.ai_family = AF_INET6;
  addrinfo* list = nullptr;
  if (const int error = ::getaddrinfo(name.host.c_str(), nullptr, &hints, &list); error != 0) {
    return lookup_failed(ErrorCode::unreachable, name.host, ::gai_strerror(error));
  }
  std::vector<TcpTarget> found;
  for (const addrinfo* next = list; next != nullptr; next = next->ai_next) {
    auto target = to_target(next->ai_addr);
    if (!target || found.size() == kMaxAddressesOfName) continue;
    target->port = name.port;
    found.push_back(std::move(*target));
  }
  ::freeaddrinfo(list);
  if (found.empty())
    return lookup_failed(ErrorCode::unreachable, name.host, "it has no IP address");
  return found;
}

std::string name_in(const Multiaddr& address) {
  const auto target = address.tcp();
  return target && target->is_name() ? target->host : address.dnsaddr().value_or("");
}

Result<std::vector<Multiaddr>> resolve(const Multiaddr& address) {
  if (address.dnsaddr()) return resolve_dnsaddr(address);
  const auto targets = resolve(address.tcp().value());
  if (!targets) return targets.error();
  std::vector<Multiaddr> addresses;
  addresses.reserve(targets->size());
  for (const TcpTarget& target : *targets) {
    addresses.push_back(Multiaddr(target).with_peer(address.peer().value_or(PeerId())));
  }
  return addresses;
}

NameLookup::NameLookup(Loop& loop, const Multiaddr& address, Done done)
    : done_(std::make_shared<Done>(std::move(done))) {
  const std::string name = name_in(address);
  const auto answer = [post = make_poster(loop),
                       waiting = std::weak_ptr(done_)](Result<std::vector<Multiaddr>> result) {
    post([waiting, result = std::move(result)] {
      if (const auto callback = waiting.lock()) (*callback)(result);
    });
  };
  if (const int count = ++lookups; count > kMaxLookups) {
    --lookups;
    answer(lookup_failed(
        ErrorCode::refused, name,
        fmt::format("{} look-ups at once are over the limit of {}", count, kMaxLookups)));
    return;
  }
  try {
    std::thread([address, answer] {
      answer(resolve(address));
      --lookups;
    }).detach();
  } catch (const std::system_error& error) {
    --lookups;
    answer(lookup_failed(ErrorCode::local_failure, name, error.what()));
  }
}

}  // namespace hivekad::net
