// OpenDHT with its defaults, which are 8 replicas in memory and plain UDP, but with no rate limits.

#include <future>
#include <memory>
#include <string>
#include <vector>

#include <opendht/dhtrunner.h>

#include "swarm_work.hpp"
#include "timing.hpp"

namespace hivekad::bench {
namespace {

class Runners final : public Swarm {
 public:
  explicit Runners(int count) : runners_(count) {
    for (dht::DhtRunner& runner : runners_) {
      dht::DhtRunner::Config config;
      config.dht_config.node_config.max_req_per_sec = -1;
      config.dht_config.node_config.max_peer_req_per_sec = -1;
      config.bind4 = dht::SockAddr::resolve("127.0.0.1", "0").at(0);
      runner.run(config, {});
    }
    // It has no call that waits for a join, so each node is introduced to all before it.
    for (int node = 0; node < count; ++node) {
      for (int other = 0; other < node; ++other) {
        std::promise<bool> answered;
        runners_[node].bootstrap(runners_[other].getBound(AF_INET),
                                 [&](bool is_good) { answered.set_value(is_good); });
        require(answered.get_future().get());
      }
    }
  }

  void begin_store(int node, int key, Done done) override {
    const std::string value = value_of(key);
    runners_[node].put(id_of(key), dht::Value(dht::Blob(value.begin(), value.end())), done);
  }

  void begin_read(int node, int key, Done done) override {
    const auto found = std::make_shared<std::string>();
    const dht::GetCallbackSimple take = [found](const std::shared_ptr<dht::Value>& value) {
      found->assign(value->data.begin(), value->data.end());
      return true;
    };
    runners_[node].get(id_of(key), take,
                       [found, key, done](bool /*is_good*/) { done(*found == value_of(key)); });
  }

 private:
  static dht::InfoHash id_of(int key) { return dht::InfoHash::get(std::to_string(key)); }

  std::vector<dht::DhtRunner> runners_;
};

// It slows down as it goes, so a short run is in its favour.
const bool kIsAdded =
    add_swarm_work("opendht", 512, [](int count) { return std::make_unique<Runners>(count); });

}  // namespace
}  // namespace hivekad::bench
