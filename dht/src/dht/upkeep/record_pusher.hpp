#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "dht/peers/requests.hpp"
#include "dht/records/local_store.hpp"

namespace hivekad::dht {

/// The outcome of sending one key's records to one peer, from best to worst.
enum class Delivery {
  taken,     ///< It has them, or records that beat them.
  rejected,  ///< It will never take some, or ours are damaged.
  deferred,  ///< It has no room for them now, or a disk has failed for the moment.
  lost,      ///< It did not answer.
};

/// Sends our records to other holders, with a bound on the bytes that are under way in all.
class RecordPusher {
 public:
  /// Gets one for each key.
  using Handler = std::function<void(std::vector<Delivery>)>;

  RecordPusher(Context& context, Requests& requests, LocalStore& store)
      : context_(context), requests_(requests), store_(store) {}

  /// `done` may be called before this returns.
  void deliver(const PeerId& to, std::vector<Id> keys, Handler done);

 private:
  /// It has one request under way at a time.
  struct Job {
    PeerId to;
    std::vector<Id> keys;
    Handler done;
    std::vector<Delivery> outcomes;
    std::size_t next_key = 0;
    /// As ReadOptions::after, in that key.
    std::string after;

    void note(std::size_t key, Delivery outcome);
    void give_up(std::size_t first_key, Delivery outcome);
  };

  void advance();
  void send_batch(const std::shared_ptr<Job>& job);
  /// `owners` has the index of each record's key.
  void take_reply(Job& job, const std::vector<std::size_t>& owners, const Result<Reply>& reply);

  Context& context_;
  Requests& requests_;
  LocalStore& store_;
  std::deque<std::shared_ptr<Job>> ready_;
  std::size_t bytes_under_way_ = 0;
  /// Until when each peer that had no room for a whole batch is spared more.
  std::map<PeerId, Instant> full_until_;
  bool is_advancing_ = false;
};

}  // namespace hivekad::dht
