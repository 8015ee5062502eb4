#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "net/harness.hpp"
#include "support/results.hpp"

namespace hivekad::test {

/// Hosts on loopback. They share one loop, so a test can look at all of them in one turn.
class Hosts : public testing::Test {
 protected:
  struct Node {
    std::unique_ptr<net::Host> host;
    PeerId id;
    net::Multiaddr address;  // with the id
    std::map<PeerId, net::Disconnect> lost;
    std::string log;
    std::deque<net::Stream> held;  // what peers opened as "hold", unread
  };
  struct Call : Transcript {
    net::Stream stream;
  };

  ~Hosts() override {
    loop.run([&] {
      calls_.clear();
      for (Node& node : nodes_) node.host.reset();
      nodes_.clear();
    });
  }

  /// A host that listens, and serves "echo" and "hold".
  Node& add(net::HostOptions options = {}, KeyType type = KeyType::ed25519) {
    Node& node = nodes_.emplace_back();
    options.events.on_disconnected = [&node](const PeerId& peer, net::Disconnect how) {
      node.lost[peer] = how;
    };
    options.log = {[&node](LogLevel, std::string_view line) { node.log += line; }, LogLevel::debug};
    loop.run([&] {
      node.host = std::make_unique<net::Host>(loop, PrivateKey::generate(type), options);
      node.id = node.host->id();
      node.address = node.host->listen(*net::Multiaddr::parse("127.0.0.1:0"))->with_peer(node.id);
      node.host->add_handler("echo", echo).value();
      node.host->add_handler("hold", [&node](net::Stream s) { node.held.push_back(std::move(s)); })
          .value();
    });
    return node;
  }

  template <class Target>
  Result<PeerId> connect(Node& from, const Target& target) {
    return await<PeerId>(loop, [&](const auto& done) { from.host->connect(target, done); });
  }

  /// Connects them, and waits until each has identified the other.
  void join(Node& from, Node& to) {
    connect(from, to.address).value();
    until([&] { return to.host->peer(from.id) != nullptr && to.host->peer(from.id)->identified; });
  }

  Call& open(Node& from, Node& to, std::string_view protocol, std::string_view data = {}) {
    Call& call = calls_.emplace_back();
    loop.run([&] {
      call.stream = from.host->open(to.id, protocol, call.events());
      if (!data.empty()) call.stream.write(data).value();
    });
    return call;
  }

  /// What comes back from "echo", or the error's message.
  std::string echoed(Node& from, Node& to, std::string_view data) {
    Call& call = open(from, to, "echo", data);
    loop.run([&] { call.stream.close(); });
    return finished(call) ? call.data : call.outcome.error().message;
  }

  Result<> finished(const Transcript& call) {
    until([&] { return call.over(); });
    return call.outcome;
  }

  void until(const std::function<bool()>& condition) { wait_until(loop, condition); }

  net::Loop loop;

 private:
  std::deque<Node> nodes_;
  std::deque<Call> calls_;
};

}  // namespace hivekad::test
