// The call command.

#include <hivekad/endpoint.hpp>
#include <hivekad/errors.hpp>

#include "common/console.hpp"
#include "common/node_flags.hpp"
#include "dhttool/arguments.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

struct CallHandler {
  std::string peer;
  std::string handler;
  ValueArgument value;
  bool unary = false;
  Swarm swarm;

  Options options() {
    const auto as_typed = [](std::string_view text) {
      return Result<std::string>(std::string(text));
    };
    const Options names = {
        {"PEER", "", "A peer id, or the address of a peer that need not run a DHT",
         into(peer, as_typed)},
        {"HANDLER", "", "The handler's name", into(handler, as_typed)},
    };
    const Option unary_option = {"--unary", "",
                                 "Make hivemind's unary call, with the value's bytes as they are",
                                 into(unary, parse_bool)};
    return concat({names, value.options(), {unary_option}, swarm.options()});
  }

  Result<Value> call(Endpoint& endpoint, const Value& request) const {
    const RpcOptions options{.timeout = swarm.time_left()};
    if (!unary) return endpoint.call(peer, handler, request, options);
    const auto* bytes = request.get_if<Bytes>();
    auto reply = endpoint.call_unary(
        peer, handler, bytes != nullptr ? bytes->str() : request.as<std::string>(), options);
    if (!reply) return reply.error();
    return Bytes(std::move(*reply));
  }

  Result<> run(Report& report) {
    const bool is_address = peer.find_first_of("/:") != peer.npos;
    if (is_address) {
      if (const auto address = parse_address(peer); !address) return address.error();
    } else if (const auto id = PeerId::parse(peer); !id) {
      return id.error();
    }
    const auto request = value.read();
    if (!request) return request.error();
    if (unary && request->get_if<Bytes>() == nullptr && request->get_if<std::string>() == nullptr) {
      return fail(ErrorCode::invalid_argument,
                  "a unary call carries text or bytes, and no other value");
    }

    auto node = is_address ? swarm.stay_outside() : swarm.join();
    if (!node) return node.error();
    Endpoint endpoint(*node);
    const auto reply = call(endpoint, *request);
    if (!reply && reply.error().code == ErrorCode::handler_failed) {
      return reply.error().within("the handler failed");
    }
    if (!reply) return reply.error();
    report.is_json() ? report.add({{"reply", *reply}}) : print_value(*reply);
    return {};
  }
};

}  // namespace

Command call_command(Report& report) {
  return command_of<CallHandler>(
      "call", "Send a value to a peer's handler, and print the reply",
      R"x(  dhttool call 12D3KooW... square 10 --value-as literal --peer 127.0.0.1:4001
  dhttool call 127.0.0.1:4002 add "(1, 2)" --value-as literal
  dhttool call 127.0.0.1:4001 DHTProtocol.rpc_ping "" --unary)x",
      report);
}

}  // namespace hivekad::tools
