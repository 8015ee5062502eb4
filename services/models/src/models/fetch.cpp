#include <algorithm>
#include <atomic>
#include <deque>

#include <hivekad/errors.hpp>
#include <hivekad/files.hpp>
#include <hivekad/models.hpp>

#include "models/holders.hpp"
#include "models/manifest.hpp"
#include "models/offers.hpp"
#include "tensor/safetensors.hpp"

namespace hivekad {
namespace models {
namespace {

/// Chunks that one holder is asked for ahead, so that it does not wait out each round trip.
constexpr std::size_t kChunksAhead = 8;
constexpr std::size_t kMaxHolders = 64;

/// Puts verified bytes of a tensor in their place. Many threads call it at once.
using Sink = std::function<Result<>(const Piece& piece, std::string_view bytes)>;

/// Which chunks have come, and which to ask for. Any thread may use it.
class Tally {
 public:
  explicit Tally(std::uint64_t chunks) : chunks_(chunks) {}

  /// One that nobody was asked for. After those, an idle holder gets one that others still owe,
  /// which covers both the slow and the dropped.
  std::optional<std::uint64_t> take(bool is_idle) {
    const std::lock_guard lock(mutex_);
    if (next_ < chunks_) return owed_.emplace(next_++, 1).first->first;
    if (!is_idle || owed_.empty()) return std::nullopt;
    const auto least = std::ranges::min_element(owed_, {}, [](auto& it) { return it.second; });
    ++least->second;
    return least->first;
  }

  /// False if another holder was quicker.
  bool credit(std::uint64_t chunk, const PeerId& holder, std::uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    if (owed_.erase(chunk) == 0) return false;
    shares_[holder] += bytes;
    bytes_ += bytes;
    return true;
  }

  bool is_complete() const {
    const std::lock_guard lock(mutex_);
    return next_ == chunks_ && owed_.empty();
  }

  std::uint64_t bytes() const { return bytes_; }
  /// Only once the threads have ended.
  const std::map<PeerId, std::uint64_t>& shares() const { return shares_; }

 private:
  mutable std::mutex mutex_;
  const std::uint64_t chunks_;
  std::uint64_t next_ = 0;
  /// How often each was asked for.
  std::map<std::uint64_t, std::size_t> owed_;
  std::map<PeerId, std::uint64_t> shares_;
  std::atomic<std::uint64_t> bytes_ = 0;
};

class Fetch {
 public:
  Fetch(Node& node, const Bytes& schema_hash, const FetchOptions& options)
      : options_(options), holders_(node, schema_hash, options) {}

  const std::vector<TensorDescription>& tensors() const { return manifest_.tensors(); }

  /// Settles which model is fetched.
  Result<> get_manifest() {
    std::once_flag first;
    std::string bytes;
    const auto ask = [&](const ModelOffer& offer, Stream& stream) -> Result<> {
      if (auto sent = stream.send(nullptr, {options_.stall_timeout}); !sent) return sent;
      auto reply = stream.receive_bytes({kMaxManifestBytes, options_.stall_timeout});
      if (!reply) return reply.error();
      if (hash_of(*reply) != offer.model.digest.str()) {
        return fail(ErrorCode::malformed, "its manifest does not have the digest that it offered");
      }
      std::call_once(first, [&] {
        model_ = offer.model;
        bytes = std::move(*reply);
      });
      return {};
    };
    if (auto got = holders_.run(ask, [] { return 0; }); !got) return got;
    holders_.commit_to(model_);
    // Every holder of this digest has the same manifest, so a bad one ends the fetch.
    const auto adopted = adopt(bytes);
    if (adopted) return {};
    return fail(ErrorCode::refused, "version {}, digest {}: {}", model_.version,
                model_.digest.hex(), adopted.error().message);
  }

  Result<FetchedModel> get_chunks(const Sink& sink) {
    Tally tally(manifest_.chunks());
    const auto report = [&] {
      const std::uint64_t done = tally.bytes();
      if (options_.progress) options_.progress(done, manifest_.bytes());
      return done;
    };
    const auto task = [&](const ModelOffer&, Stream& stream) { return pull(stream, tally, sink); };
    if (!tally.is_complete()) {
      if (auto got = holders_.run(task, report); !got) return got.error();
    }
    report();
    return FetchedModel{model_, tally.shares()};
  }

 private:
  Result<> adopt(std::string_view bytes) {
    auto manifest = Manifest::parse(bytes);
    if (!manifest) return manifest.error().within("bad manifest");
    manifest_ = std::move(*manifest);
    model_.bytes = manifest_.bytes();
    if (!options_.expected.empty()) {
      if (auto same = check_tensors(tensors(), options_.expected); !same) return same;
    }
    const Bytes actual = schema_hash(tensors());
    if (actual == model_.schema_hash) return {};
    return fail(ErrorCode::refused, "wrong schema: its tensors have the hash {}, not {}",
                actual.hex(), model_.schema_hash.hex());
  }

  Result<> pull(Stream& stream, Tally& tally, const Sink& sink) const {
    std::deque<std::uint64_t> asked;
    while (!tally.is_complete()) {
      while (asked.size() < kChunksAhead) {
        const auto chunk = tally.take(asked.empty());
        if (!chunk) break;
        if (auto sent = stream.send(*chunk, {options_.stall_timeout}); !sent) return sent;
        asked.push_back(*chunk);
      }
      if (asked.empty()) break;
      const std::uint64_t chunk = asked.front();
      asked.pop_front();
      const auto data = stream.receive_bytes({kChunkBytes, options_.stall_timeout});
      if (!data) return data.error();
      if (!manifest_.matches(chunk, *data)) {
        return fail(ErrorCode::malformed, "it sent wrong bytes for chunk {}", chunk);
      }
      if (!tally.credit(chunk, stream.peer(), data->size())) continue;
      for (const Piece& piece : manifest_.pieces(chunk)) {
        auto kept = sink(piece, std::string_view(*data).substr(piece.chunk_offset, piece.size));
        if (!kept) return Error{ErrorCode::local_failure, kept.error().message};
      }
    }
    return {};
  }

  const FetchOptions& options_;
  Holders holders_;
  ModelInfo model_;
  Manifest manifest_;
};

Result<> check_call(Node& node, const Bytes& schema_hash, const FetchOptions& options) {
  if (auto sound = check_schema_hash(schema_hash); !sound) return sound;
  if (options.digest && options.digest->size() != kHashBytes) {
    return fail(ErrorCode::invalid_argument, "a digest has {} bytes, and this has {}", kHashBytes,
                options.digest->size());
  }
  if (options.max_holders == 0 || options.max_holders > kMaxHolders) {
    return fail(ErrorCode::invalid_argument, "max_holders must be from 1 to {}", kMaxHolders);
  }
  if (options.timeout <= Duration::zero() || options.stall_timeout <= Duration::zero()) {
    return fail(ErrorCode::invalid_argument, "a timeout must be above zero");
  }
  // Our lookups are asynchronous, so on the node's own loop we would wait for ever.
  return node.block_on([](const auto& done) { done(); });
}

}  // namespace
}  // namespace models

Result<FetchedModel> fetch_model(Node& node, const Bytes& schema_hash,
                                 const std::filesystem::path& output, const FetchOptions& options) {
  if (auto sound = models::check_call(node, schema_hash, options); !sound) return sound.error();
  DraftFile file(output);
  if (auto opened = file.open(); !opened) return opened.error();
  models::Fetch fetch(node, schema_hash, options);
  if (auto got = fetch.get_manifest(); !got) return got.error();

  const auto layout = tensor::lay_out_safetensors(fetch.tensors());
  if (!layout) return layout.error();
  if (auto reserved = file.reserve(layout->file_bytes); !reserved) return reserved.error();
  if (auto written = file.write(0, layout->header); !written) return written.error();
  auto fetched = fetch.get_chunks([&](const models::Piece& piece, std::string_view bytes) {
    return file.write(layout->offsets[piece.tensor] + piece.tensor_offset, bytes);
  });
  if (!fetched) return fetched;
  if (auto synced = file.sync(); !synced) return synced.error();
  if (options.stop.stop_requested()) return fail(ErrorCode::cancelled, "the fetch was cancelled");
  if (auto published = file.publish(); !published) return published.error();
  return fetched;
}

Result<FetchedModel> fetch_tensors(Node& node, const Bytes& schema_hash,
                                   const FetchOptions& options) {
  if (auto sound = models::check_call(node, schema_hash, options); !sound) return sound.error();
  models::Fetch fetch(node, schema_hash, options);
  if (auto got = fetch.get_manifest(); !got) return got.error();

  NamedTensors tensors;
  std::vector<char*> places;
  for (const TensorDescription& it : fetch.tensors()) {
    auto tensor = Tensor::zeros(it.shape, it.dtype);
    if (!tensor) return tensor.error();
    tensor->set_requires_grad(it.requires_grad);
    places.push_back(tensor->mutable_bytes().data());
    tensors.emplace(it.name, std::move(*tensor));
  }
  auto fetched = fetch.get_chunks([&](const models::Piece& piece, std::string_view bytes) {
    std::ranges::copy(bytes, places[piece.tensor] + piece.tensor_offset);
    return Result<>();
  });
  if (fetched) fetched->tensors = std::move(tensors);
  return fetched;
}

}  // namespace hivekad
