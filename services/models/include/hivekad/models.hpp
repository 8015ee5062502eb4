#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <hivekad/node.hpp>
#include <hivekad/schema.hpp>
#include <hivekad/tensor.hpp>

// Serves a model, and fetches it. Here a holder is a peer that serves the model. These calls block,
// as do the destructors, so do not make them from the node's callbacks.

namespace hivekad {

inline constexpr std::uint64_t kMaxModelBytes = std::uint64_t{1} << 40;

/// A model's tensors by name, which is also their order in its schema hash.
using NamedTensors = std::map<std::string, Tensor>;

/// Which model is meant.
struct ModelRef {
  /// A schema hash of 20 bytes, or a digest of 32.
  ModelRef(Bytes hash) : given(std::move(hash)) {}
  /// "NAME@FINGERPRINT", a bare "NAME", or the hex of a schema hash or a digest.
  ModelRef(std::string text) : given(std::move(text)) {}
  ModelRef(const char* text) : given(std::string(text)) {}

  /// Fails with `invalid_argument` if it is none of those, as any call with it would.
  Result<> check() const;

  std::variant<Bytes, std::string> given;
};

/// One version of a model.
struct ModelInfo {
  /// Empty for files that hold no safetensors model.
  Bytes schema_hash;
  std::uint64_t version = 0;
  /// 32 bytes that cover the paths and the content of all its files.
  Bytes digest;
  /// The total size of the tensors' elements.
  std::uint64_t bytes = 0;
  /// The total size of its files.
  std::uint64_t file_bytes = 0;
  /// The name that it was published under, and the SigningKey::fingerprint() of the key that signed
  /// all of these fields. Both are empty if nobody did.
  std::string name;
  std::string owner;

  friend bool operator==(const ModelInfo&, const ModelInfo&) = default;
};

/// A peer's claim to have a model. An owner's signature has been verified, and the claim has not.
struct ModelOffer {
  ModelInfo model;
  PeerId peer;
  std::vector<std::string> addresses;
};

/// Called in the calling thread. Both numbers count bytes.
using ProgressCallback = std::function<void(std::uint64_t done, std::uint64_t total)>;

struct ServeOptions {
  /// The default is 0. With a name, it is the number after the latest that the owner has published,
  /// or that same number if the content is the same.
  std::optional<std::uint64_t> version;
  /// How long the offer stays in the DHT if this process dies.
  Duration ttl = std::chrono::seconds(30);
  /// Overrides, as for read_schema(). They affect the schema hash that fetchers have to ask for.
  SchemaOptions schema;
  /// Limits the first store of the offer in the DHT.
  Duration timeout = kDefaultTimeout;
  /// Serving starts by reading the whole model. This reports the progress of that read.
  ProgressCallback progress;
  /// Cancels that read, and the first store of the offer.
  std::stop_token stop;

  /// Publishes the model under this name, signed with this key. Each needs the other.
  std::string name;
  std::optional<SigningKey> sign;

  /// Shell patterns for a folder's paths, or for names at any depth. `include` serves what is left
  /// out by default, and `exclude` leaves out more.
  std::vector<std::string> include;
  std::vector<std::string> exclude;

  /// Called on a thread of the model's when ServedModel::offer_status() has changed.
  std::function<void(const Result<>& status)> on_offer;
};

/// Something in a served folder that does not travel.
struct LeftOut {
  std::string path;
  std::string reason;
};

/// Offers a model until this object is destroyed. It may outlive its node, which must be listening.
class ServedModel {
 public:
  /// `path` is any file or folder. A sharded model's index stands for itself and its shards.
  static Result<ServedModel> start(Node& node, const std::filesystem::path& path,
                                   const ServeOptions& options = {});
  /// The tensors' elements are not copied, and must not change while they are served.
  static Result<ServedModel> start(Node& node, const NamedTensors& tensors,
                                   const ServeOptions& options = {});

  /// A moved-from ServedModel may only be destroyed or assigned to.
  ServedModel(ServedModel&& other) noexcept;
  ServedModel& operator=(ServedModel&& other) noexcept;
  /// Ends the transfers under way, and spends at most two seconds on withdrawing the offer.
  ~ServedModel();

  const ModelInfo& info() const;
  const std::vector<LeftOut>& left_out() const;

  /// Fails once the model has changed or cannot be read. It is then no longer offered.
  Result<> status() const;
  /// Fails while the offer has lapsed, because it could not be renewed. Renewal is still tried.
  Result<> offer_status() const;

 private:
  struct Impl;
  explicit ServedModel(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

/// Lists the offers, the highest version first. Fails with `not_found` if there are none.
Result<std::vector<ModelOffer>> list_offers(Node& node, const ModelRef& model,
                                            const CallOptions& options = {});

struct FetchOptions {
  /// If set, offers with another version or digest are ignored, and an output may go back to it.
  std::optional<std::uint64_t> version;
  std::optional<Bytes> digest;
  /// If not empty, the model must have these tensors, or the fetch fails and names the first that
  /// differs. List them sorted bytewise by name. An entry without a name matches any name.
  std::vector<TensorDescription> expected;

  /// How many holders to pull from at once, other fetchers included.
  std::size_t max_holders = 16;
  /// How long to look for a working holder. It does not limit a fetch that is making progress.
  Duration timeout = kDefaultTimeout;
  /// A holder that takes longer than this to connect, or owes bytes and sends none, is dropped.
  Duration stall_timeout = kDefaultTimeout;
  std::stop_token stop;

  ProgressCallback progress;
  /// Called in the calling thread for each holder that is dropped.
  std::function<void(const PeerId& holder, const Error& reason)> on_drop;

  /// Whether other fetchers may take the verified chunks from this one, if its node listens.
  bool share = true;
  /// A larger model is refused before any room is taken for it.
  std::uint64_t max_bytes = kMaxModelBytes;
  /// Called in the calling thread with the reason for a wait: another fetch or a reader has locked
  /// the output, or a follower cannot get the next version yet.
  std::function<void(const std::string& reason)> on_wait;
};

struct FetchedModel {
  ModelInfo model;
  /// How many bytes of the model each holder sent.
  std::map<PeerId, std::uint64_t> holders;
  /// Empty unless the model was fetched into memory.
  NamedTensors tensors;
  /// How many bytes came from what was at the output, or from a fetch that was cut short.
  std::uint64_t reused = 0;
};

/// Writes the model's file or folder, byte for byte. If a folder's model goes to an output that
/// ends in ".safetensors", that becomes one file with its tensors. The output changes in one step,
/// once the new model is whole and verified. A hidden folder beside it has its owner and version,
/// and what a fetch that was cut short had got.
///
/// Fails with not_found if nobody offers it, unreachable if no holder is left, local_failure,
/// cancelled, or refused: for a choice among models, another owner, a wrong schema, or a file in
/// the way.
Result<FetchedModel> fetch_model(Node& node, const ModelRef& model,
                                 const std::filesystem::path& output,
                                 const FetchOptions& options = {});

/// Like fetch_model(), but only the tensors, and into memory: see FetchedModel::tensors.
Result<FetchedModel> fetch_tensors(Node& node, const ModelRef& model,
                                   const FetchOptions& options = {});

/// Takes each new version of a model, and serves the one that it has. Use it from one thread at a
/// time. It may outlive its node.
class ModelFollower {
 public:
  /// Fetches nothing yet. With an empty `output`, each version comes as new tensors in memory,
  /// which are served to others until they are changed.
  static Result<ModelFollower> start(Node& node, const ModelRef& model,
                                     const std::filesystem::path& output,
                                     const FetchOptions& options = {});

  /// A moved-from ModelFollower may only be destroyed or assigned to.
  ModelFollower(ModelFollower&& other) noexcept;
  ModelFollower& operator=(ModelFollower&& other) noexcept;
  ~ModelFollower();

  /// Returns the current version at first, and then waits for a later one. The output changes only
  /// inside this call, so it is safe to load between calls. The timeout limits the wait, and not a
  /// transfer. While no holder can be found or reached, it tries again. After any error, the next
  /// call goes on.
  Result<FetchedModel> next(const WaitOptions& options = {kForever});

 private:
  class Impl;
  explicit ModelFollower(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace hivekad
