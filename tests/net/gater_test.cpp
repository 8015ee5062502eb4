#include <sodium.h>

#include "core/crypto.hpp"
#include "net/hosts.hpp"
#include "net/nat/dial_back.hpp"
#include "net/wire/noise.hpp"
#include "net/wire/swarm_cipher.hpp"

namespace hivekad::test {
namespace {

using namespace net;
using namespace std::chrono_literals;

auto list_of(std::initializer_list<PeerId> peers) {
  return std::make_shared<std::unordered_set<PeerId>>(peers);
}

TEST(SwarmCipher, IsOneKeyStreamHoweverTheBytesAreCut) {
  const SwarmKey key = SwarmKey::generate();
  const std::string text = random_bytes(1000);
  for (const std::size_t step : {1, 7, 63, 64, 65, 200}) {
    SwarmCipher sender(key);
    std::string scratch;
    std::string sent;
    for (std::size_t i = 0; i < text.size(); i += step) {
      sent += sender.seal(std::string_view(text).substr(i, step), scratch);
    }
    std::string whole(text.size(), '\0');
    crypto_stream_xsalsa20_xor(as_bytes(whole.data()), as_bytes(text.data()), text.size(),
                               as_bytes(sent.data()), key.secret().data());
    EXPECT_TRUE(sent.substr(SwarmCipher::kNonceBytes) == whole) << step;

    SwarmCipher receiver(key);
    std::string received;
    for (std::size_t i = 0; i < sent.size(); i += step) {
      std::string piece = sent.substr(i, step);
      const std::span<char> plain = *receiver.open(piece);
      received.append(plain.begin(), plain.end());
    }
    EXPECT_TRUE(received == text) << step;
  }
}

TEST(SwarmCipher, TellsAPeerWithoutAKey) {
  std::string greeting = "\x13/multistream/1.0.0\n";
  EXPECT_TRUE(fails(SwarmCipher(SwarmKey::generate()).open(greeting), ErrorCode::malformed,
                    "the peer has no swarm key"));
}

TEST(Voucher, HoldsOnlyForTheKeyThatItWasMadeFor) {
  const PrivateKey member = PrivateKey::generate();
  const auto sponsor_of = [](const NoiseIdentity& caller) {
    const NoiseIdentity called(PrivateKey::generate());
    NoiseHandshake sides[] = {{Role::dialler, caller}, {Role::listener, called}};
    std::string message;
    sides[0].start(message);
    for (const int side : {1, 0, 1}) {
      std::string received = std::exchange(message, {}).substr(2);
      sides[side].read(received, message).value();
    }
    return sides[1].sponsor();
  };
  const PrivateKey ephemeral = PrivateKey::generate();
  const NoiseIdentity vouched(ephemeral, "", member);
  EXPECT_EQ(sponsor_of(vouched), member.peer_id());

  NoiseIdentity other(PrivateKey::generate(), "");
  other.payload += vouched.payload.substr(NoiseIdentity(ephemeral, "").payload.size());
  EXPECT_TRUE(sponsor_of(other).empty());
}

using Admitting = Hosts;

TEST_F(Admitting, CarriesBulkUnderAKey) {
  const HostOptions options{.gater = {SwarmKey::generate()}};
  Node &a = add(options), &b = add(options);
  join(a, b);
  const std::string data = random_bytes(1 << 20);
  EXPECT_TRUE(echoed(a, b, data) == data);
}

TEST_F(Admitting, GivesAStandInTheChecksAndNothingElse) {
  const PrivateKey member = PrivateKey::generate();
  Node& server = add({.gater = {.allowed = list_of({member.peer_id()})}});
  Node& ephemeral = add({.gater = {.member = member}});
  join(ephemeral, server);
  EXPECT_TRUE(succeeds(await<Duration>(
      loop, [&](const auto& done) { ephemeral.host->ping(server.id, 1min, done); })));
  EXPECT_TRUE(fails(finished(open(ephemeral, server, "echo", "x")), ErrorCode::unsupported));

  const PrivateKey outsider = PrivateKey::generate();
  EXPECT_TRUE(fails(connect(add({.gater = {.member = outsider}}), server.address),
                    ErrorCode::unreachable, "lacks " + outsider.peer_id().to_string()));
}

TEST_F(Admitting, LetsAMembersDialBackIn) {
  const ConnectionGater checker{.swarm_key = SwarmKey::generate(),
                                .member = PrivateKey::generate()};
  Node& asker = add({.gater = {checker.swarm_key, list_of({checker.member->peer_id()})}});
  const auto dial_back = [&](const ConnectionGater& gater) {
    std::optional<DialBacks> checks;
    auto reached = await<Multiaddr>(loop, [&](const auto& done) {
      checks.emplace(loop, DialBackLimits{.timeout = 1min}, gater);
      checks->check(asker.id, asker.id, {asker.address.without_peer()}, done);
    });
    loop.run([&] { checks.reset(); });
    return reached;
  };
  EXPECT_TRUE(succeeds(dial_back(checker)));
  EXPECT_TRUE(fails(dial_back({checker.swarm_key}), ErrorCode::unreachable, "allow list"));
}

}  // namespace
}  // namespace hivekad::test
