#include <algorithm>
#include <utility>

#include <hivekad/back_off.hpp>
#include <hivekad/errors.hpp>
#include <hivekad/models.hpp>

#include "core/crypto.hpp"
#include "models/fetcher.hpp"
#include "models/keeper.hpp"
#include "models/output/memory_output.hpp"

namespace hivekad {
namespace {

using namespace std::chrono_literals;

/// The offers are read this often even if the watch says nothing, as when a holder has come back.
constexpr Duration kPollPeriod = 1min;
constexpr Duration kFirstRetry = 1s;
constexpr Duration kLongestRetry = 16s;

bool may_pass(const Error& error) {
  return error.code == ErrorCode::not_found || error.code == ErrorCode::unreachable ||
         error.code == ErrorCode::timed_out;
}

}  // namespace

class ModelFollower::Impl {
 public:
  Impl(Node& node, std::filesystem::path path, FetchOptions options)
      : node_(node.share()),
        path_(std::move(path)),
        options_(std::move(options)),
        stop_(options_.stop),
        memory_(options_) {}

  Result<> start(const ModelRef& model) {
    auto fetcher = models::Fetcher::make(node_, model, options_);
    if (!fetcher) return fetcher.error();
    const models::Query& query = fetcher_.emplace(std::move(*fetcher)).query();
    // The offers of a name change with each renewal, and its latest release seldom.
    watch_ = node_.watch(query.name.empty() ? query.key() : models::key_of_latest(query.name));
    return {};
  }

  Result<FetchedModel> next(const WaitOptions& limit) {
    const service::EitherStop stop(limit.stop, stop_);
    options_.stop = stop.token();
    const Instant end = deadline_after(Instant::clock::now(), limit.timeout);
    while (true) {
      if (auto due = wait_until_due(end); !due) return due.error();
      auto taken = take_if_new();
      failures_ = taken ? 0 : failures_ + 1;
      due_ = Instant::clock::now() +
             (taken ? jittered(kPollPeriod, random_u64())
                    : back_off(failures_, kFirstRetry, kLongestRetry, random_u64()));
      if (taken) last_reason_.clear();
      if (taken && *taken) return std::move(**taken);
      if (taken) continue;
      if (!may_pass(taken.error())) return taken.error();
      const std::string& reason = taken.error().message;
      if (std::exchange(last_reason_, reason) != reason && options_.on_wait) {
        options_.on_wait(reason);
      }
    }
  }

 private:
  Result<> wait_until_due(Instant end) {
    const auto is_news = [](const Change& it) {
      return it.kind == Change::Kind::added || it.kind == Change::Kind::replaced;
    };
    for (Instant now = Instant::clock::now(); now < due_; now = Instant::clock::now()) {
      if (now >= end) {
        return fail(ErrorCode::timed_out, "no new version came in time{}{}",
                    last_reason_.empty() ? "" : ": ", last_reason_);
      }
      const auto changes = watch_.value().next({std::min(due_, end) - now, options_.stop});
      if (!changes && changes.error().code != ErrorCode::timed_out) return changes.error();
      if (changes && std::ranges::any_of(*changes, is_news)) break;
    }
    return {};
  }

  Result<std::optional<FetchedModel>> take_if_new() {
    std::unique_ptr<models::Output> disk;
    if (!path_.empty()) {
      auto opened = models::open_disk_output(path_, options_);
      if (!opened) return opened.error();
      disk = std::move(*opened);
    }
    models::Output& output = disk ? *disk : memory_;
    const auto choice = choose_for(output);
    if (!choice) return choice.error();
    const bool is_sound = !disk || (output.content_if_intact() && (!keeper_ || keeper_->status()));
    if (is_current(choice->release.model) && is_sound) return std::optional<FetchedModel>();

    auto outcome = fetcher_.value().bring(*choice, output);
    if (!outcome) return outcome.error();
    current_ = outcome->release.model;
    keeper_.reset();
    if (outcome->door) {
      keeper_.emplace(node_, std::move(outcome->transfer),
                      models::Keeper::Terms{outcome->release, *outcome->door});
      keeper_->volunteer();
    }
    outcome->fetched.tensors = memory_.tensors();
    return std::optional(std::move(outcome->fetched));
  }

  /// A follower that starts again brings its model back to a swarm that has lost it.
  Result<models::Choice> choose_for(const models::Output& output) {
    auto choice = fetcher_.value().choose_for(output);
    const models::Receipt* held = output.receipt();
    if (choice || choice.error().code != ErrorCode::not_found || held == nullptr) return choice;
    const ModelInfo& model = held->release.model;
    const bool can_stay = fetcher_.value().query().matches(model) &&
                          (is_current(model) || output.content_if_intact());
    return can_stay ? models::Choice{held->release} : choice;
  }

  bool is_current(const ModelInfo& model) const {
    // Whatever its holders call it, a digest has no later version.
    return current_ && (*current_ == model || fetcher_.value().query().has_digest());
  }

  Node node_;
  std::filesystem::path path_;
  /// Its stop token is that of the call under way.
  FetchOptions options_;
  std::stop_token stop_;
  models::MemoryOutput memory_;
  std::optional<models::Fetcher> fetcher_;
  std::optional<Watch> watch_;

  std::optional<ModelInfo> current_;
  std::optional<models::Keeper> keeper_;
  Instant due_;
  unsigned failures_ = 0;
  std::string last_reason_;
};

Result<ModelFollower> ModelFollower::start(Node& node, const ModelRef& model,
                                           const std::filesystem::path& output,
                                           const FetchOptions& options) {
  // The process may change its folder between two versions.
  std::error_code error;
  const auto path = output.empty() ? output : std::filesystem::absolute(output, error);
  if (error) return models::disk_failure("write", output, error.value());
  auto impl = std::make_unique<Impl>(node, path, options);
  if (auto started = impl->start(model); !started) return started.error();
  return ModelFollower(std::move(impl));
}

ModelFollower::ModelFollower(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
ModelFollower::ModelFollower(ModelFollower&& other) noexcept = default;
ModelFollower& ModelFollower::operator=(ModelFollower&& other) noexcept = default;
ModelFollower::~ModelFollower() = default;

Result<FetchedModel> ModelFollower::next(const WaitOptions& options) {
  return impl_->next(options);
}

}  // namespace hivekad
