// Many clients of one seed, each with an identity and a connection of its own:
//
//   crowd ADDRESS CLIENTS
//
// It prints a line once all are connected. For each number that it then reads, it makes that many
// finds in hivemind's dialect, one at a time from each client, checks them, and prints their median
// and 99th percentile in seconds.

#include <algorithm>
#include <future>
#include <iostream>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/value.hpp>

#include "dht/wire/stock.hpp"
#include "net/rpc/unary.hpp"

namespace {

using namespace hivekad;
using namespace std::chrono_literals;
namespace stock = dht::stock;

constexpr int kKeys = 256;

class Crowd {
 public:
  Crowd(net::Loop& loop, const net::Multiaddr& address)
      : loop_(loop), address_(address), seed_(address.peer().value()) {
    for (int key = 0; key < kKeys; ++key) {
      const std::string value = std::to_string(key) + std::string(100, 'v');
      records_.push_back({.key = Id::of(key),
                          .value = Value(Bytes(value.substr(0, 100))).to_msgpack(),
                          .expiration = unix_now() + 600});
    }
  }
  ~Crowd() {
    loop_.run([&] { clients_.clear(); });
  }

  void add_client() {
    wait_for([&] {
      clients_.emplace_back(loop_).host.connect(
          address_, [this](const Result<PeerId>& id) { end(id ? Result<>() : id.error()); });
    });
  }

  /// The time of each, in order of length.
  std::vector<double> find(int count) {
    wait_for([&] {
      call(clients_.front(), stock::kStore, stock::encode_store({}, records_, false),
           [this](const auto& reply) { end(reply ? Result<>() : reply.error()); });
    });
    unsent_ = unanswered_ = count;
    times_.clear();
    wait_for([&] {
      for (Client& client : clients_) find_next(client);
    });
    std::ranges::sort(times_);
    return times_;
  }

 private:
  struct Client {
    /// With a stock client's cipher.
    explicit Client(net::Loop& loop)
        : host(loop, PrivateKey::generate(), {.offers_aes_gcm = false}) {}
    net::Host host;
    std::optional<net::UnaryCall> call;
  };

  void wait_for(const net::Task& begin) {
    auto ended = ending_.emplace().get_future();
    loop_.run(begin);
    const Result<> outcome = ended.get();
    loop_.run([] {});  // The turn that ended it is then over.
    outcome.value();
  }

  void end(const Result<>& outcome) {
    if (auto ending = std::exchange(ending_, {})) ending->set_value(outcome);
  }

  void call(Client& client, std::string_view handler, const std::string& payload,
            net::UnaryCall::Done done) {
    client.call.emplace(loop_, client.host, seed_, handler, payload, 30s, std::move(done));
  }

  void find_next(Client& client) {
    if (unsent_ == 0) return;
    const Record& record = records_[--unsent_ % kKeys];
    call(client, stock::kFind, stock::encode(stock::FindRequest{{}, {record.key}}),
         [this, &client, &record, start = net::Clock::now()](const auto& payload) {
           if (!payload) return end(payload.error());
           if (payload->find(record.value) == std::string_view::npos) {
             return end(Error{ErrorCode::not_found, "the seed's answer lacks the value"});
           }
           times_.push_back(to_seconds(net::Clock::now() - start));
           --unanswered_ == 0 ? end({}) : find_next(client);
         });
  }

  net::Loop& loop_;
  const net::Multiaddr address_;
  const PeerId seed_;
  std::vector<Record> records_;
  std::list<Client> clients_;
  std::optional<std::promise<Result<>>> ending_;
  int unsent_ = 0;
  int unanswered_ = 0;
  std::vector<double> times_;
};

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    net::Loop loop;
    Crowd crowd(loop, net::Multiaddr::parse(words.at(0)).value());
    for (int left = std::stoi(words.at(1)); left > 0; --left) crowd.add_client();
    std::cout << "connected\n" << std::flush;
    for (int count = 0; std::cin >> count;) {
      const std::vector<double> times = crowd.find(count);
      std::cout << times.at(count / 2) << ' ' << times.at(count * 99 / 100) << '\n' << std::flush;
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
