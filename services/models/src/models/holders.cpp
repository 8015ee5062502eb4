#include "models/holders.hpp"

#include <algorithm>

#include <hivekad/back_off.hpp>
#include <hivekad/errors.hpp>

#include "core/crypto.hpp"
#include "models/offers.hpp"

namespace hivekad::models {
namespace {

using namespace std::chrono_literals;

/// How late a stop, an answer to a lookup, or headway may be seen.
constexpr Duration kPollPeriod = 20ms;
/// Between lookups while no holder works, and while there is merely room for more.
constexpr Duration kUrgentLookupPeriod = 500ms;
constexpr Duration kIdleLookupPeriod = 10s;
/// The wait before a holder is asked again doubles with each failure.
constexpr Duration kFirstRetry = 1s;
constexpr Duration kLongestRetry = 32s;

void keep_only(std::vector<ModelOffer>& offers, const ModelInfo& model) {
  std::erase_if(offers, [&](const ModelOffer& it) {
    return it.model.version != model.version || it.model.digest != model.digest;
  });
}

}  // namespace

Holders::Holders(Node& node, const Bytes& schema_hash, const FetchOptions& options)
    : node_(node),
      schema_hash_(schema_hash),
      options_(options),
      endpoint_(node),
      random_(random_u64()) {}

Result<> Holders::run(const Task& task, const Poll& poll) {
  Workers workers;
  stuck_since_.reset();
  Result<> outcome = supervise(workers, task, poll);
  for (Worker& worker : workers) worker.thread.request_stop();
  for (Worker& worker : workers) worker.thread.join();
  // One task may have failed to write its last part while another saw the job as done.
  for (const Worker& worker : workers) {
    const Result<>& last = *worker.outcome;
    if (outcome && !last && last.error().code == ErrorCode::local_failure) outcome = last;
  }
  return outcome;
}

void Holders::commit_to(const ModelInfo& model) {
  options_.version = model.version;
  options_.digest = model.digest;
  keep_only(offers_, model);
}

Result<> Holders::supervise(Workers& workers, const Task& task, const Poll& poll) {
  for (std::uint64_t headway = 0; !options_.stop.stop_requested();) {
    if (const auto now = poll(); std::exchange(headway, now) != now) stuck_since_.reset();
    if (auto looked = look_for_offers(workers.size()); !looked) return looked;

    const bool is_late = stuck_since_ && Clock::now() - *stuck_since_ > options_.timeout;
    if (is_late && workers.empty()) {
      return fail(ErrorCode::unreachable, "no holder is left; the last was {}", last_drop_);
    }
    while (!is_late && workers.size() < options_.max_holders) {
      const ModelOffer* offer = choose(workers);
      if (offer == nullptr) break;
      start(workers.emplace_back(Worker{*offer}), task);
    }
    if (workers.empty() && !histories_.empty() && !stuck_since_) stuck_since_ = Clock::now();

    const auto ended = find_ended(workers);
    if (ended == workers.end()) continue;
    const Result<> outcome = *ended->outcome;
    if (outcome || outcome.error().code == ErrorCode::local_failure) return outcome;
    drop(ended->offer, outcome.error());
    workers.erase(ended);
  }
  return fail(ErrorCode::cancelled, "the fetch was cancelled");
}

Result<> Holders::look_for_offers(std::size_t working) {
  if (!lookup_.valid()) {
    const Duration period = working == 0 ? kUrgentLookupPeriod : kIdleLookupPeriod;
    if (working >= options_.max_holders || Clock::now() < last_lookup_ + period) return {};
    const auto answer = std::make_shared<std::promise<GetResult>>();
    lookup_ = answer->get_future();
    node_.async_get(schema_hash_, {.latest = true, .timeout = options_.timeout},
                    [answer](GetResult found) { answer->set_value(std::move(found)); });
  }
  if (lookup_.wait_for(0s) != std::future_status::ready) return {};
  last_lookup_ = Clock::now();
  auto offers = offers_in(lookup_.get(), schema_hash_, options_);
  if (!offers) {
    // Holders that we know may still work when the swarm does not.
    const bool is_first = histories_.empty();
    return is_first || offers.error().code == ErrorCode::cancelled ? offers.error() : Result<>();
  }
  const ModelInfo best = offers->front().model;
  keep_only(*offers, best);
  // So that many fetchers spread over many holders.
  std::ranges::shuffle(*offers, random_);
  offers_ = std::move(*offers);
  return {};
}

const ModelOffer* Holders::choose(const Workers& workers) {
  const ModelOffer* best = nullptr;
  for (const ModelOffer& offer : offers_) {
    const auto is_same = [&](const Worker& it) { return it.offer.peer == offer.peer; };
    const History& history = histories_[offer.peer];
    if (Clock::now() < history.next_try || std::ranges::any_of(workers, is_same)) continue;
    if (best == nullptr || history.failures < histories_[best->peer].failures) best = &offer;
  }
  return best;
}

void Holders::start(Worker& worker, const Task& task) {
  worker.thread = std::jthread([this, &worker, &task](const std::stop_token& stop) {
    Result<> outcome = work(worker.offer, task, stop);
    const std::lock_guard lock(mutex_);
    worker.outcome = std::move(outcome);
    ended_.notify_one();
  });
}

Result<> Holders::work(const ModelOffer& offer, const Task& task, const std::stop_token& stop) try {
  auto stream = endpoint_.open_stream({offer.peer, offer.addresses}, handler_name(offer.model),
                                      {options_.stall_timeout, stop});
  if (!stream) {
    // A stranger's address that this machine cannot dial must not end the fetch.
    const bool is_local = stream.error().code == ErrorCode::local_failure;
    return is_local ? Error{ErrorCode::unreachable, stream.error().message} : stream.error();
  }
  const std::stop_callback closer(stop, [&] { stream->close(); });
  return task(offer, *stream);
} catch (const std::exception& error) {
  return Error{ErrorCode::local_failure, error.what()};
}

Holders::Workers::iterator Holders::find_ended(Workers& workers) {
  const auto has_ended = [](const Worker& it) { return it.outcome.has_value(); };
  std::unique_lock lock(mutex_);
  ended_.wait_for(lock, kPollPeriod, [&] { return std::ranges::any_of(workers, has_ended); });
  return std::ranges::find_if(workers, has_ended);
}

void Holders::drop(const ModelOffer& offer, const Error& reason) {
  History& history = histories_[offer.peer];
  history.next_try =
      reason.code == ErrorCode::malformed
          ? Clock::time_point::max()
          : Clock::now() + back_off(history.failures + 1, kFirstRetry, kLongestRetry, random_u64());
  ++history.failures;
  last_drop_ = offer.peer.to_string() + ": " + reason.message;
  if (!stuck_since_) stuck_since_ = Clock::now();
  if (options_.on_drop) options_.on_drop(offer.peer, reason);
}

}  // namespace hivekad::models
