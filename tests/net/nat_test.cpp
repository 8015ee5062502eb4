#include <optional>

#include "net/hosts.hpp"
#include "net/nat/autonat.hpp"
#include "net/nat/observer_scope.hpp"
#include "net/nat/petals_check.hpp"
#include "net/rpc/unary.hpp"
#include "net/wire/fields.hpp"

namespace hivekad::test {
namespace {

using namespace net;
using namespace std::chrono_literals;
using Outcome = DialReport::Outcome;

Multiaddr at(std::string_view text) {
  return Multiaddr::parse(text).value();
}

class DialBack : public Hosts {
 protected:
  ~DialBack() override {
    loop.run([&] { dial_backs_.clear(); });
  }

  Node& add_server(DialBackLimits limits = {.timeout = 1min}) {
    Node& node = add();
    loop.run([&] {
      DialBacks& dial_backs = dial_backs_.emplace_back(loop, limits);
      serve_autonat(loop, *node.host, dial_backs, "echo").value();
      serve_petals_check(loop, *node.host, routers_.emplace_back(loop, *node.host), dial_backs)
          .value();
    });
    return node;
  }

  DialReport ask(Node& asker, Node& server, const Multiaddr& address) {
    join(asker, server);
    return *await<DialReport>(loop, [&](const auto& done) {
      ask_for_dial_back(loop, *asker.host, server.id, {&address, 1}, done);
    });
  }

  Result<bool> petals_check(Node& asker, Node& server, std::string_view subject) {
    join(asker, server);
    std::optional<UnaryCall> call;
    return await<bool>(loop, [&](const auto& done) {
      const auto on_reply = [&call, done](const Result<std::string_view>& reply) {
        reply ? done(Fields(*reply).number(5) == 1U) : done(reply.error());
        call.reset();
      };
      call.emplace(loop, *asker.host, server.id, kPetalsCheck,
                   bytes_field(2, bytes_field(1, subject)), 1min, on_reply);
    });
  }

 private:
  std::list<DialBacks> dial_backs_;
  std::list<Router> routers_;
};

TEST_F(DialBack, ComesFromAnotherIdentity) {
  Node &server = add_server(), &asker = add();
  const DialReport report = ask(asker, server, asker.address);
  EXPECT_EQ(report.outcome, Outcome::reached);
  EXPECT_EQ(report.address, asker.address.without_peer());
  until([&] { return !asker.lost.empty(); });
  loop.run([&] { EXPECT_FALSE(asker.lost.contains(server.id)); });
}

TEST_F(DialBack, FailsWhereAnotherPeerAnswers) {
  EXPECT_EQ(ask(add(), add_server(), add().address).outcome, Outcome::failed);
}

TEST_F(DialBack, GoesOnlyToTheObservedIp) {
  Node &server = add_server(), &asker = add();
  Multiaddr elsewhere;
  loop.run([&] { elsewhere = asker.host->listen(at("127.0.0.2:0")).value(); });
  // The asker's first port, named on its other address, is still dialled on the observed one.
  TcpTarget named = *elsewhere.tcp();
  named.port = asker.address.tcp()->port;
  EXPECT_EQ(ask(asker, server, Multiaddr(named)).address, asker.address.without_peer());
  EXPECT_EQ(ask(asker, server, server.address.circuit()).outcome, Outcome::untried);
}

TEST_F(DialBack, IsRefusedPastItsRates) {
  Node& server = add_server({.per_peer = 1, .in_all = 2, .timeout = 1min});
  Node &first = add(), &second = add(), &third = add();
  EXPECT_EQ(ask(first, server, first.address).outcome, Outcome::reached);
  EXPECT_EQ(ask(first, server, first.address).outcome, Outcome::untried);
  EXPECT_TRUE(
      fails(petals_check(second, server, first.id.bytes()), ErrorCode::handler_failed, "too many"));
  EXPECT_EQ(ask(second, server, second.address).outcome, Outcome::reached);
  EXPECT_EQ(ask(third, server, third.address).outcome, Outcome::untried);
}

TEST_F(DialBack, RefusesMalformedRequestsAndThoseForOthers) {
  Node &server = add_server(), &asker = add(), &other = add();
  join(asker, server);
  const std::string them = bytes_field(1, other.id.bytes()) + bytes_field(2, other.address.bytes());
  for (const std::string& request : {std::string("\xff"), bytes_field(2, bytes_field(1, them))}) {
    Call& call = open(asker, server, kAutoNatProtocol);
    loop.run([&] { call.stream.write_message(request).value(); });
    ASSERT_TRUE(succeeds(finished(call)));
    EXPECT_EQ(Fields(std::string_view(call.data).substr(1)).message(3).number(1), 200U);
  }
}

TEST_F(DialBack, NoSoundAnswerTellsNothing) {
  Node &server = add(), &asker = add();
  EXPECT_EQ(ask(asker, server, asker.address).outcome, Outcome::untried);
  loop.run([&] { server.host->add_handler(std::string(kAutoNatProtocol), echo).value(); });
  EXPECT_EQ(ask(asker, server, asker.address).outcome, Outcome::untried);
}

TEST_F(DialBack, PetalsCheckSaysYesAndNo) {
  Node &server = add_server(), &visible = add_server(), &hidden = add_server();
  loop.run([&] { hidden.host->own_addresses().set_announced({visible.address}); });
  EXPECT_TRUE(*petals_check(visible, server, server.id.bytes()));
  EXPECT_TRUE(*petals_check(visible, server, visible.id.bytes()));
  EXPECT_FALSE(*petals_check(hidden, server, hidden.id.bytes()));
  EXPECT_FALSE(*petals_check(visible, server, add().id.bytes()));
  EXPECT_TRUE(
      fails(petals_check(visible, server, "junk"), ErrorCode::handler_failed, "names no peer"));
}

TEST(ObserverScope, RanksPeersByWhatTheyCanTell) {
  const std::vector interfaces{at("10.0.0.5:0")};
  const auto scope = [&](std::string_view remote, std::string_view observed) {
    return scope_of({.remote_address = at(remote), .identity = {.observed_address = at(observed)}},
                    interfaces);
  };
  EXPECT_EQ(scope("10.0.0.5:1", "10.0.0.5:2"), ObserverScope::none);
  EXPECT_EQ(scope("/ip4/192.0.2.1/tcp/1/p2p-circuit", "10.0.0.5:2"), ObserverScope::none);
  EXPECT_EQ(scope("10.0.0.6:1", "10.0.0.5:2"), ObserverScope::neighbour);
  EXPECT_EQ(scope("192.0.2.1:1", "10.0.0.5:2"), ObserverScope::neighbour);
  EXPECT_EQ(scope("10.1.0.6:1", "10.1.0.1:2"), ObserverScope::beyond_nat);
  EXPECT_EQ(scope("192.0.2.1:1", "192.0.2.9:2"), ObserverScope::internet);
}

TEST(ObserverScope, AFailureCountsOnlyWhereWeCouldHaveBeenReached) {
  const std::vector interfaces{at("10.0.0.5:0"), at("10.1.0.5:0")};
  const std::vector ours{at("10.0.0.5:4001")};
  EXPECT_TRUE(failure_counts(at("10.0.0.5:9"), ours, false, interfaces));
  EXPECT_TRUE(failure_counts(at("192.0.2.9:9"), ours, false, interfaces));
  EXPECT_FALSE(failure_counts(at("10.1.0.5:9"), ours, false, interfaces));
  EXPECT_FALSE(failure_counts(at("192.0.2.9:9"), ours, true, interfaces));
}

}  // namespace
}  // namespace hivekad::test
