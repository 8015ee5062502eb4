#include "dhttool/inspect/advice.hpp"

#include <cerrno>
#include <string_view>

#include <fmt/format.h>

namespace hivekad::tools {
namespace {

std::string advice_on_allow_list(const Probe& probe) {
  const std::string remedy =
      probe.options.identity_file.empty()
          ? "The seed probably has an allow list, so give --identity FILE with a key that is on "
            "it. 'dhttool identity FILE' makes one, and prints the id to add to the list."
          : fmt::format(
                "The seed's allow list probably lacks this identity. Add 'allow = {}' to "
                "the settings of every node, and restart them.",
                probe.node.peer_id().to_string());
  return remedy + " If the seed has no list, it has no room for another connection: see its log.";
}

std::string advice_on_swarm_key(const Probe& probe) {
  if (probe.options.swarm_key_file.empty()) {
    return "The swarm is probably private, so give --swarm-key. Otherwise the port is another "
           "program's.";
  }
  return "Compare the two key files, since the seed probably has another swarm key, or none. "
         "Otherwise the port is another program's.";
}

}  // namespace

std::string advice_on_connecting(int error, const Address& seed, const Probe& probe) {
  if (error == ECONNREFUSED) {
    return fmt::format(
        "The machine is there, but nothing listens on that port. Start the seed, or compare the "
        "address with those that it printed.{}",
        seed.is_loopback
            ? ""
            : " A seed that listens on 127.0.0.1 cannot be reached from other machines.");
  }
  if (error == ETIMEDOUT && probe.is_out_of_time()) {
    return "Raise --timeout, which ran out before the machine answered. If it still does not "
           "answer, it is down or a firewall drops the packets.";
  }
  if (error == ETIMEDOUT) {
    return "Nothing came back, so the machine is down or a firewall drops the packets. Open that "
           "TCP port for incoming connections, on the machine and in its cloud's rules.";
  }
  if (error == EHOSTUNREACH) {
    return "Check that the machine is up and that its firewall lets that TCP port in, since the "
           "network reported that it cannot be reached.";
  }
  if (error == EACCES || error == EPERM) {
    return "Allow outgoing connections to that port: a firewall or a sandbox forbids them.";
  }
  return "This machine has no way to that address. Check its network and any VPN, and that the "
         "address is not one that works only inside the seed's own network.";
}

std::string advice_on_talking(const Error& error, const Probe& probe) {
  // These causes share one error code, so only the node's words tell them apart.
  const auto says = [&](std::string_view words) {
    return error.message.find(words) != std::string::npos;
  };
  // A private peer's greeting is random bytes, which the message shows as escapes.
  if (says("does not speak libp2p") && !says("\\x")) {
    return "Give the port that the seed listens on, as in the addresses that it printed. This port "
           "is another program's, or the seed's --admin port.";
  }
  if (says("allow list that lacks")) return advice_on_allow_list(probe);
  if (says("is not on this node's allow list")) {
    return "Add that peer id to the --allow options of this command, or leave them all out.";
  }
  if (says("one with the same key")) {
    return "Give another --identity, or none: this one is the seed's own, and two nodes cannot "
           "share a key.";
  }
  if (says("the peer has no swarm key")) {
    return "Leave out --swarm-key and HIVEKAD_SWARM_KEY_FILE, or start the seed with that key.";
  }
  if (says("swarm may be private")) return advice_on_swarm_key(probe);
  if (says("no reservation")) {
    return "Start the seed with --relay and that relay's address, or take its present address from "
           "its log.";
  }
  if (says("the relay")) {
    return "Check the relay first: run doctor on the part of the address before /p2p-circuit.";
  }
  if (error.code == ErrorCode::timed_out) {
    return fmt::format(
        "Raise {} if the seed is busy or far away. If it never answers, it is stopped or hung, or "
        "the port is another program's.",
        probe.is_out_of_time() ? "--timeout" : "--request-timeout");
  }
  return "Read the seed's log, which says why it dropped the connection. If it has nothing on "
         "that, the port is another program's.";
}

std::string advice_on_dial_back(const Probe& probe) {
  const std::string_view remedy =
      probe.options.announce.empty()
          ? "Open or forward a TCP port and try it with --listen PORT"
          : "Check that the --announce address leads to the port of --listen";
  return fmt::format(
      "{}, or use --use-auto-relay. Until then a node here can store and read, but will hold no "
      "records and take no calls.",
      remedy);
}

}  // namespace hivekad::tools
