#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <variant>

#include <hivekad/endpoint.hpp>

namespace hivekad::hivemind {

struct Server;
class Session;

/// The clients' handlers. Each name is one handler of the node, which passes its calls or streams
/// to the clients that have added that name, in turn. On the loop only.
class Handlers {
 public:
  /// The session that takes unary calls, or the path of the socket that takes streams.
  using Target = std::variant<Session*, std::string>;

  explicit Handlers(Server& server) : server_(server) {}

  /// A name that has a handler takes another only if the new one is balanced.
  Result<> add(const std::string& name, const Target& target, bool is_balanced);
  Result<> remove(const std::string& name, const Target& target);
  void remove_all(const Target& target);

 private:
  /// A stream that has yet to get its connection to a client.
  struct Arrival {
    std::string name;
    Stream stream;
    Instant deadline;
  };

  Result<> serve(const std::string& name, const Target& first);
  void pass_call(const std::string& name, const Caller& caller, const std::string& request,
                 const Responder<std::string>& respond);
  void pass_stream(const std::shared_ptr<Arrival>& arrival);
  /// Offers each of the name's targets of the kind T to `accept`, starting with the one whose turn
  /// it is, until that returns true. Returns whether it did.
  template <class T>
  bool offer(const std::string& name, const auto& accept);

  Server& server_;
  std::map<std::string, std::list<Target>> targets_;
  std::size_t count_ = 0;
};

}  // namespace hivekad::hivemind
