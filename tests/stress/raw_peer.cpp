// A peer with no DHT, which asks in ways that a Node does not: raw_peer ROLE ADDRESS NUMBER
//
//   poll N       makes N stock finds at 300 a second, one at a time, and prints their times in ms
//   visitors N   connects as N peers, and stays
//   digests N    keeps N streams full of finds for 1,024 digests of the key "huge"
//   pages N      the same, for its records
//   deaf N       the same, and never reads the replies
//   sluggards N  the same, as N peers with one stream each
//   stock N      keeps N stock finds of that key under way
//   flapping N   keeps N streams full of pings that join and leave the swarm in turn
//
// All but the first print a line once they are at work, and go on until their input ends.

#include <future>
#include <iostream>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/value.hpp>

#include "dht/wire/native.hpp"
#include "dht/wire/stock.hpp"
#include "net/rpc/unary.hpp"

namespace {

using namespace hivekad;
using namespace std::chrono_literals;

constexpr Duration kBetweenPolls = Duration(1s) / 300;
/// What a stock peer allows.
constexpr Duration kPollTimeout = 3s;
constexpr int kRequestsAhead = 32;

std::string find_request(dht::Find::Want want) {
  dht::Find find{want};
  find.keys.assign(dht::native::kMaxBatch, {Id::of("huge")});
  std::string message;
  dht::native::encode_request(message, 1, {{}, find});
  return message;
}

std::string ping_request(std::optional<Id> node_id) {
  std::string message;
  dht::native::encode_request(message, 1, {{node_id}, dht::Ping{}});
  return message;
}

class RawPeer {
 public:
  RawPeer(net::Loop& loop, const net::Multiaddr& address)
      : loop_(loop), address_(address), peer_(address.peer().value()), next_poll_(loop) {}

  /// Adds an identity, and connects it.
  void connect(const std::function<void(Result<PeerId>)>& done) {
    hosts_.emplace_back(loop_, PrivateKey::generate()).connect(address_, done);
  }

  void poll(int left, std::promise<Result<>>& done, net::Clock::time_point due) {
    if (left == 0) return done.set_value({});
    const auto start = net::Clock::now();
    if (calls_.empty()) calls_.emplace_back();
    find(calls_.front(), Id::of("small"), kPollTimeout, [=, this, &done](const auto& reply) {
      if (!reply) return done.set_value(reply.error());
      std::cout << to_seconds(net::Clock::now() - start) * 1000 << '\n';
      next_poll_.start_at(due, [=, this, &done] { poll(left - 1, done, due + kBetweenPolls); });
    });
  }

  void make_noise(const std::string& role) {
    using enum dht::Find::Want;
    if (role == "stock") return find_for_ever(calls_.emplace_back());
    if (role == "flapping") return flood({ping_request(Id::random()), ping_request({})});
    flood({find_request(role == "digests" ? digest : records)});
    if (role == "deaf" || role == "sluggards") streams_.back().pause();
  }

 private:
  using Call = std::optional<net::UnaryCall>;

  void find(Call& call, const Id& key, Duration timeout, net::UnaryCall::Done done) {
    call.emplace(loop_, hosts_.front(), peer_, dht::stock::kFind,
                 dht::stock::encode(dht::stock::FindRequest{{}, {key}}), timeout, std::move(done));
  }

  void find_for_ever(Call& call) {
    find(call, Id::of("huge"), 1h, [this, &call](const auto& /*reply*/) { find_for_ever(call); });
  }

  void flood(const std::vector<std::string>& messages) {
    net::Host& host = *std::next(hosts_.begin(), std::ssize(streams_) % std::ssize(hosts_));
    net::Stream& stream = streams_.emplace_back(host.open(peer_, dht::native::kProtocol));
    const auto send = [&stream, messages, sent = std::make_shared<std::size_t>()] {
      return static_cast<bool>(stream.write_message(messages[(*sent)++ % messages.size()]));
    };
    stream.listen({.on_message = [send](std::string_view /*reply*/) { send(); }});
    for (int i = 0; i < kRequestsAhead; ++i) send();
  }

  net::Loop& loop_;
  const net::Multiaddr address_;
  const PeerId peer_;
  std::list<net::Host> hosts_;
  std::list<net::Stream> streams_;
  std::list<Call> calls_;
  net::Timer next_poll_;
};

void play(net::Loop& loop, RawPeer& peer, const std::string& role, int number) {
  for (int i = 0; i < (role == "visitors" || role == "sluggards" ? number : 1); ++i) {
    const auto connected = std::make_shared<std::promise<Result<PeerId>>>();
    loop.run([&] { peer.connect([connected](const auto& id) { connected->set_value(id); }); });
    connected->get_future().get().value();
  }
  if (role == "poll") {
    static std::promise<Result<>> done;  // outlives the loop
    loop.run([&] { peer.poll(number, done, net::Clock::now()); });
    return done.get_future().get().value();
  }
  for (int i = 0; i < number && role != "visitors"; ++i) loop.run([&] { peer.make_noise(role); });
  std::cout << "at work\n" << std::flush;
  std::cin.ignore();
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  net::Loop loop;
  std::optional<RawPeer> peer;
  int status = 0;
  try {
    loop.run([&] { peer.emplace(loop, net::Multiaddr::parse(words.at(1)).value()); });
    play(loop, *peer, words[0], std::stoi(words.at(2)));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    status = 1;
  }
  loop.run([&] { peer.reset(); });
  return status;
}
