#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include <hivekad/endpoint.hpp>
#include <hivekad/models.hpp>

namespace hivekad::models {

/// Finds the holders of the preferred model, works with several of them at once, and replaces
/// those that fail.
class Holders {
 public:
  /// Runs on a thread of its own for each holder. Success means that the whole job is done, and
  /// local_failure that it cannot be. After `malformed` the holder is never asked again, and after
  /// any other error it is asked again later.
  using Task = std::function<Result<>(const ModelOffer& offer, Stream& stream)>;
  /// Runs now and then in the calling thread, and gives a number that grows with the job's headway.
  using Poll = std::function<std::uint64_t()>;

  Holders(Node& node, const Bytes& schema_hash, const FetchOptions& options);

  /// No task is running when this returns.
  Result<> run(const Task& task, const Poll& poll);

  /// From now on, only holders of these weights are used.
  void commit_to(const ModelInfo& model);

 private:
  using Clock = std::chrono::steady_clock;

  struct History {
    unsigned failures = 0;
    Clock::time_point next_try;
  };
  struct Worker {
    ModelOffer offer;
    /// Guarded by the mutex.
    std::optional<Result<>> outcome;
    /// Destroying it closes the stream.
    std::jthread thread;
  };
  using Workers = std::list<Worker>;

  Result<> supervise(Workers& workers, const Task& task, const Poll& poll);
  Result<> look_for_offers(std::size_t working);
  const ModelOffer* choose(const Workers& workers);
  void start(Worker& worker, const Task& task);
  Result<> work(const ModelOffer& offer, const Task& task, const std::stop_token& stop);
  /// Waits a little for one to end.
  Workers::iterator find_ended(Workers& workers);
  void drop(const ModelOffer& offer, const Error& reason);

  Node& node_;
  const Bytes& schema_hash_;
  FetchOptions options_;
  Endpoint endpoint_;

  /// All of one version and digest.
  std::vector<ModelOffer> offers_;
  std::future<GetResult> lookup_;
  Clock::time_point last_lookup_;
  std::map<PeerId, History> histories_;
  std::string last_drop_;
  /// When a holder was first dropped, or none was to be had, since the last headway.
  std::optional<Clock::time_point> stuck_since_;
  std::minstd_rand random_;

  std::mutex mutex_;
  std::condition_variable ended_;
};

}  // namespace hivekad::models
