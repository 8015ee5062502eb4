#include "dht/upkeep/courier.hpp"

#include <memory>
#include <string>
#include <utility>

namespace hivekad::dht {
namespace {

class Courier : public std::enable_shared_from_this<Courier> {
 public:
  Courier(Context& context, Requests& requests, const PeerId& to, std::vector<Id> keys,
          std::function<void(bool)> done)
      : context_(context),
        requests_(requests),
        to_(to),
        keys_(std::move(keys)),
        done_(std::move(done)) {}

  void send_next() {
    Put put = next_batch();
    if (put.records.empty()) return done_(true);
    const auto on_outcome = [self = shared_from_this()](const Result<Reply>& reply) {
      reply ? self->send_next() : self->done_(false);
    };
    requests_.send(to_, std::move(put), {on_outcome});
  }

 private:
  Put next_batch() {
    Put put{Put::Purpose::repair};
    const UnixTime now = context_.environment.unix_now();
    std::size_t bytes = 0;
    while (next_key_ < keys_.size() && bytes < kBatchBytes && put.records.size() < kBatchKeys) {
      auto read = context_.store.read(
          keys_[next_key_], now, {after_, kBatchBytes - bytes, kBatchKeys - put.records.size()});
      Page page = read ? std::move(*read) : Page{};
      after_ = page.more ? page.records.back().subkey : "";
      if (!page.more) ++next_key_;
      for (Record& record : page.records) {
        bytes += size_of(record);
        put.records.push_back(std::move(record));
      }
    }
    return put;
  }

  Context& context_;
  Requests& requests_;
  PeerId to_;
  std::vector<Id> keys_;
  std::function<void(bool)> done_;
  std::size_t next_key_ = 0;
  std::string after_;
};

}  // namespace

void deliver(Context& context, Requests& requests, const PeerId& to, std::vector<Id> keys,
             std::function<void(bool)> done) {
  std::make_shared<Courier>(context, requests, to, std::move(keys), std::move(done))->send_next();
}

}  // namespace hivekad::dht
