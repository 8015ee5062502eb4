#include <condition_variable>
#include <mutex>
#include <thread>

#include <hivekad/endpoint.hpp>
#include <hivekad/errors.hpp>
#include <hivekad/models.hpp>

#include "models/offers.hpp"
#include "models/source.hpp"

namespace hivekad {
namespace {

using namespace std::chrono_literals;

/// Each has a thread and a chunk in memory. Further fetchers wait, or go to other holders.
constexpr std::size_t kMaxTransfers = 32;
/// A fetcher that neither asks nor reads for this long loses its place.
constexpr Duration kFetcherTimeout = 2min;
constexpr std::uint64_t kMaxRequestBytes = 64;
/// How often the files and the node's addresses are looked at.
constexpr Duration kWatchPeriod = 500ms;
/// For changes to the offer. If one fails, the old offer lapses by itself.
constexpr Duration kUpdateTimeout = 2s;

}  // namespace

class ServedModel::Impl {
 public:
  Impl(Node& node, models::Source source, Duration ttl)
      : node_(node.share()),
        source_(std::move(source)),
        offer_{source_.info(), node.peer_id()},
        ttl_(ttl),
        endpoint_(node, {.max_threads = kMaxTransfers}) {}

  static Result<ServedModel> start(Node& node, Result<models::Source> source,
                                   const ServeOptions& options) {
    if (!source) return source.error();
    auto impl = std::make_unique<Impl>(node, std::move(*source), options.ttl);
    if (auto begun = impl->begin({options.timeout, options.stop}); !begun) return begun.error();
    return ServedModel(std::move(impl));
  }

  const ModelInfo& info() const { return source_.info(); }

  Result<> status() const {
    const std::lock_guard lock(mutex_);
    return status_;
  }

 private:
  Result<> begin(const CallOptions& options) {
    if (node_.addresses().empty()) {
      return fail(ErrorCode::invalid_argument, "a node must listen to serve a model");
    }
    auto added = endpoint_.add_stream_handler(
        models::handler_name(info()), [this](const Caller&, Stream& stream) { answer(stream); });
    if (!added) return added.error().within("cannot serve the model");
    if (auto announced = announce(options); !announced) return announced;
    watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
    return {};
  }

  Result<> announce(const CallOptions& options) {
    ModelOffer offer = offer_;
    offer.addresses = node_.addresses();
    auto lease =
        node_.keep_alive(info().schema_hash, models::value_of(offer),
                         {ttl_, models::subkey_of(offer), options.timeout, false, options.stop});
    if (!lease) return lease.error().within("cannot announce the model");
    lease_ = std::move(*lease);
    offer_ = std::move(offer);
    return {};
  }

  /// Keeps the offer true, and withdraws it at the end.
  void watch(const std::stop_token& stop) {
    while (is_sound_after_a_while(stop)) {
      if (auto same = source_.check_files(); !same) {
        give_up(same.error());
      } else if (node_.addresses() != offer_.addresses) {
        // A failure is tried again in the next round.
        static_cast<void>(announce({kUpdateTimeout}));
      }
    }
    lease_.cancel();
    endpoint_.close();
  }

  bool is_sound_after_a_while(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const bool failed = failure_.wait_for(lock, stop, kWatchPeriod, [&] { return !status_; });
    return !failed && !stop.stop_requested();
  }

  void give_up(const Error& error) {
    const std::lock_guard lock(mutex_);
    if (status_) status_ = error;
    failure_.notify_all();
  }

  /// Returning closes the stream, which is the answer to all that cannot be served.
  void answer(Stream& stream) {
    std::string data;
    while (const auto request = stream.receive({kMaxRequestBytes, kFetcherTimeout})) {
      if (!request->is_none()) {
        const auto* number = request->get_if<std::int64_t>();
        if (!number || *number < 0 || std::cmp_greater_equal(*number, source_.chunks())) return;
        const auto done = source_.read(static_cast<std::uint64_t>(*number), data);
        if (!done) return give_up(done.error());
      }
      const std::string& reply = request->is_none() ? source_.manifest_bytes() : data;
      if (!stream.send_bytes(reply, {kFetcherTimeout})) return;
    }
  }

  Node node_;
  const models::Source source_;
  ModelOffer offer_;
  Duration ttl_;
  Lease lease_;

  mutable std::mutex mutex_;
  std::condition_variable_any failure_;
  Result<> status_;

  // Their threads use all that is above.
  Endpoint endpoint_;
  std::jthread watcher_;
};

Result<ServedModel> ServedModel::start(Node& node, const std::filesystem::path& path,
                                       const ServeOptions& options) {
  return Impl::start(node, models::Source::open(path, options), options);
}

Result<ServedModel> ServedModel::start(Node& node, const NamedTensors& tensors,
                                       const ServeOptions& options) {
  return Impl::start(node, models::Source::share(tensors, options), options);
}

ServedModel::ServedModel(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
ServedModel::ServedModel(ServedModel&& other) noexcept = default;
ServedModel& ServedModel::operator=(ServedModel&& other) noexcept = default;
ServedModel::~ServedModel() = default;

const ModelInfo& ServedModel::info() const {
  return impl_->info();
}

Result<> ServedModel::status() const {
  return impl_->status();
}

}  // namespace hivekad
