#include "hivemind/handlers.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>
#include <vector>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "hivemind/relay.hpp"
#include "hivemind/session.hpp"
#include "hivemind/unix_sockets.hpp"
#include "net/limits.hpp"

namespace hivekad::hivemind {
namespace {

using namespace std::chrono_literals;

/// Over all names and clients. One more is refused.
constexpr std::size_t kMaxHandlers = 16384;
constexpr std::size_t kLongestNameShown = 200;
/// The system has no event for room in a listener's backlog, so a stream polls for it.
constexpr Duration kBetweenTries = 10ms;
constexpr Duration kLongestWaitForClient = 30s;

}  // namespace

Result<> Handlers::add(const std::string& name, const Target& target, bool is_balanced) {
  const auto found = targets_.find(name);
  if (found != targets_.end() &&
      (!is_balanced || found->second.front().index() != target.index())) {
    return fail(ErrorCode::refused, "handler for protocol {} already set",
                printable(name, kLongestNameShown));
  }
  if (count_ == kMaxHandlers) {
    return fail(ErrorCode::refused, "the clients have {} handlers, which is the limit", count_);
  }
  if (found == targets_.end()) {
    if (auto served = serve(name, target); !served) return served;
  }
  targets_[name].push_back(target);
  ++count_;
  return {};
}

Result<> Handlers::remove(const std::string& name, const Target& target) {
  const auto found = targets_.find(name);
  const std::size_t removed = found == targets_.end() ? 0 : found->second.remove(target);
  if (removed == 0) {
    return fail(ErrorCode::not_found, "this client has no handler for protocol {}",
                printable(name, kLongestNameShown));
  }
  count_ -= removed;
  if (found->second.empty()) {
    server_.endpoint.remove_handler(name);
    targets_.erase(found);
  }
  return {};
}

void Handlers::remove_all(const Target& target) {
  std::vector<std::string> names;
  for (const auto& [name, targets] : targets_) {
    if (std::ranges::count(targets, target) > 0) names.push_back(name);
  }
  for (const std::string& name : names) remove(name, target).value();
}

Result<> Handlers::serve(const std::string& name, const Target& first) {
  if (std::holds_alternative<Session*>(first)) {
    return server_.endpoint.add_async_unary_handler(
        name, std::bind_front(&Handlers::pass_call, this, name));
  }
  const auto on_stream = [this, name](const Caller& /*caller*/, Stream& stream) {
    const Instant deadline = Instant::clock::now() + kLongestWaitForClient;
    pass_stream(std::make_shared<Arrival>(Arrival{name, std::move(stream), deadline}));
  };
  return server_.endpoint.add_async_stream_handler(name, on_stream);
}

template <class T>
bool Handlers::offer(const std::string& name, const auto& accept) {
  const auto found = targets_.find(name);
  if (found == targets_.end()) return false;
  std::list<Target>& targets = found->second;
  for (std::size_t left = targets.size(); left > 0; --left) {
    targets.splice(targets.end(), targets, targets.begin());
    const T* target = std::get_if<T>(&targets.back());
    if (target != nullptr && accept(*target)) return true;
  }
  return false;
}

void Handlers::pass_call(const std::string& name, const Caller& caller, const std::string& request,
                         const Responder<std::string>& respond) {
  const auto accept = [&](Session* session) {
    return session->pass_call(name, caller, request, respond);
  };
  if (offer<Session*>(name, accept)) return;
  respond(fail(ErrorCode::refused, "the process that handles {} is not taking calls", name));
}

/// A stream that no client takes is closed, which its caller sees as an empty one.
void Handlers::pass_stream(const std::shared_ptr<Arrival>& arrival) {
  // Each stream takes a descriptor, and peers must not be able to use those up.
  if (server_.conversations.size() >= net::default_max_connections()) return;
  bool may_work_later = false;
  const auto accept = [&](const std::string& listener) {
    auto socket = connect_to(listener);
    if (!socket) {
      may_work_later = may_work_later || socket.error().code == ErrorCode::refused;
      return false;
    }
    auto client = std::make_unique<ClientSocket>(server_.node, std::move(*socket));
    client->send(describe(arrival->stream, arrival->name));
    server_.add<Relay>(std::move(client), std::move(arrival->stream)).start();
    return true;
  };
  if (offer<std::string>(arrival->name, accept) || !may_work_later ||
      Instant::clock::now() > arrival->deadline) {
    return;
  }
  const std::stop_token closing = server_.closing.get_token();
  server_.node.async_sleep({kBetweenTries, closing},
                           [this, closing, arrival](const Result<>& slept) {
                             if (slept && !closing.stop_requested()) pass_stream(arrival);
                           });
}

}  // namespace hivekad::hivemind
