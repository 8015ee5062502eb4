// Unary calls and the address search, between our own hosts.

#include <deque>
#include <optional>

#include "net/hosts.hpp"
#include "net/rpc/unary.hpp"
#include "net/search/peer_routing.hpp"

namespace hivekad::test {
namespace {

using namespace std::chrono_literals;
using namespace net;

class Unary : public Hosts {
 protected:
  Unary() {
    join(caller, callee);
    loop.run([&] {
      const auto serve = [&](const char* name, UnaryHandler handler) {
        add_unary_handler(*callee.host, name, std::move(handler)).value();
      };
      serve("twice", [](auto payload, const auto& reply) {
        reply.send(std::string(payload).append(payload));
      });
      serve("boom", [](auto /*payload*/, const auto& reply) { reply.fail("boom\n"); });
      serve("never", [&](auto /*payload*/, const auto& reply) { unanswered = reply; });
    });
  }
  ~Unary() override {
    loop.run([&] {
      under_way.reset();
      unanswered.reset();
    });
  }

  Result<std::string> call(std::string_view name, std::string_view payload, Duration limit = 1min) {
    return await<std::string>(loop, [&](const auto& done) {
      under_way.emplace(loop, *caller.host, callee.id, name, payload, limit,
                        [done](const auto& reply) {
                          done(reply ? Result<std::string>(std::string(*reply)) : reply.error());
                        });
    });
  }

  Node& caller = add();
  Node& callee = add();
  std::optional<UnaryCall> under_way;
  std::optional<UnaryReply> unanswered;
};

TEST_F(Unary, EachWayToEndIsToldApart) {
  EXPECT_EQ(call("twice", "ab").value(), "abab");
  EXPECT_EQ(call("twice", "").value(), "");
  EXPECT_TRUE(fails(call("boom", ""), ErrorCode::handler_failed, R"(boom\n)"));
  EXPECT_TRUE(fails(call("nobody", ""), ErrorCode::unsupported));
  EXPECT_TRUE(fails(call("echo", ""), ErrorCode::malformed, "no reply"));
  EXPECT_TRUE(fails(call("never", "", 10ms), ErrorCode::timed_out));
  until([&] { return unanswered && !unanswered->is_awaited(); });
  EXPECT_EQ(unanswered->caller(), caller.id);
}

TEST_F(Unary, NoMessagePassesFourMiB) {
  EXPECT_EQ(call("twice", std::string(kMaxUnaryPayloadBytes / 2, 'x'))->size(),
            kMaxUnaryPayloadBytes);
  EXPECT_TRUE(
      fails(call("twice", std::string(3 << 20, 'x')), ErrorCode::handler_failed, "6291456 bytes"));
  EXPECT_TRUE(fails(call("twice", std::string(5 << 20, 'x')), ErrorCode::refused, "5242880 bytes"));
}

TEST_F(Unary, AMalformedRequestGetsABareClose) {
  Call& raw = open(caller, callee, "twice", "\x03\x0a\x01x");
  EXPECT_TRUE(succeeds(finished(raw)));
  EXPECT_EQ(raw.data, "");
}

class Searching : public Hosts {
 protected:
  ~Searching() override {
    loop.run([&] {
      for (Node* node : nodes) node->host->close();
      searches.clear();
    });
  }

  /// Each knows only the one before it, and the one after.
  void make_chain(std::size_t length) {
    for (std::size_t i = 0; i < length; ++i) {
      auto& search = searches.emplace_back();
      HostOptions options;
      options.events.on_identified = [&](const PeerInfo& peer) { search->on_identified(peer); };
      nodes.push_back(&add(options));
      loop.run([&] { search.emplace(loop, *nodes.back()->host).serve(); });
      if (i > 0) join(*nodes[i], *nodes[i - 1]);
    }
  }

  std::vector<Multiaddr> find(const PeerId& peer) {
    return *await<std::vector<Multiaddr>>(loop,
                                          [&](const auto& done) { searches[0]->find(peer, done); });
  }

  std::vector<Node*> nodes;
  std::deque<std::optional<PeerRouting>> searches;
};

TEST_F(Searching, WalksToAPeerKnownOnlyByItsId) {
  make_chain(8);
  EXPECT_EQ(find(nodes[7]->id), std::vector{nodes[7]->address.without_peer()});
  EXPECT_TRUE(find(PrivateKey::generate().peer_id()).empty());
}

TEST_F(Searching, ALoneHostNamesItselfAndEndsAStreamOfJunk) {
  make_chain(1);
  Node& asker = add();
  join(asker, *nodes[0]);
  const std::string request = encode_kad({.key = std::string(nodes[0]->id.bytes())});
  Call& call = open(asker, *nodes[0], kKadProtocol, static_cast<char>(request.size()) + request);
  until([&] { return !call.data.empty(); });
  EXPECT_EQ(decode_kad(call.data.substr(1)).value().peers.at(0).id, nodes[0]->id);

  loop.run([&] { call.stream.write("\x01\xff").value(); });
  EXPECT_TRUE(fails(finished(call), ErrorCode::unreachable, "reset"));
}

}  // namespace
}  // namespace hivekad::test
