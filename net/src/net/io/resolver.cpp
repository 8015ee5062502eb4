#include "net/io/resolver.hpp"

#include <atomic>
#include <system_error>
#include <thread>

#include <netdb.h>

#include <hivekad/errors.hpp>

#include "net/io/descriptor_watcher.hpp"
#include "net/io/socket.hpp"

namespace hivekad::net {
namespace {

/// In the whole process, so that peers who name slow hosts cannot pile up threads.
constexpr int kMaxLookups = 256;
constexpr std::size_t kMaxAddressesOfName = 8;

std::atomic<int> lookups{0};

Error lookup_failed(ErrorCode code, const TcpTarget& name, std::string_view why) {
  return fail(code, "cannot look up the name '{}': {}", name.host, why);
}

}  // namespace

Result<std::vector<TcpTarget>> resolve(const TcpTarget& name) {
  addrinfo hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  if (name.kind == TcpTarget::Kind::dns4) hints.ai_family = AF_INET;
  if (name.kind == TcpTarget::Kind::dns6) hints.ai_family = AF_INET6;
  addrinfo* list = nullptr;
  if (const int error = ::getaddrinfo(name.host.c_str(), nullptr, &hints, &list); error != 0) {
    return lookup_failed(ErrorCode::unreachable, name, ::gai_strerror(error));
  }
  std::vector<TcpTarget> found;
  for (const addrinfo* next = list; next != nullptr; next = next->ai_next) {
    auto target = to_target(next->ai_addr);
    if (!target || found.size() == kMaxAddressesOfName) continue;
    target->port = name.port;
    found.push_back(std::move(*target));
  }
  ::freeaddrinfo(list);
  if (found.empty()) return lookup_failed(ErrorCode::unreachable, name, "it has no IP address");
  return found;
}

NameLookup::NameLookup(Loop& loop, const TcpTarget& name, Done done)
    : done_(std::make_shared<Done>(std::move(done))) {
  const auto answer = [post = make_poster(loop),
                       waiting = std::weak_ptr(done_)](Result<std::vector<TcpTarget>> result) {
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
    std::thread([name, answer] {
      answer(resolve(name));
      --lookups;
    }).detach();
  } catch (const std::system_error& error) {
    --lookups;
    answer(lookup_failed(ErrorCode::local_failure, name, error.what()));
  }
}

}  // namespace hivekad::net
