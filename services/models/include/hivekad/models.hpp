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
#include <vector>

#include <hivekad/node.hpp>
#include <hivekad/schema.hpp>
#include <hivekad/tensor.hpp>

// Offers a model under its schema hash, and fetches it. Here a holder is a peer that serves the
// model. These calls block, as does ~ServedModel(), so do not make them from the node's callbacks.

namespace hivekad {

/// A model's tensors by name, which is also their order in its schema hash.
using NamedTensors = std::map<std::string, Tensor>;

/// One set of weights for a schema.
struct ModelInfo {
  Bytes schema_hash;
  std::uint64_t version = 0;
  /// 32 bytes that cover the tensors' names, descriptions and elements, however they are sharded.
  Bytes digest;
  /// The total size of the tensors' elements.
  std::uint64_t bytes = 0;

  friend bool operator==(const ModelInfo&, const ModelInfo&) = default;
};

/// A peer's claim to have a model. Nothing in it is verified until the model is fetched.
struct ModelOffer {
  ModelInfo model;
  PeerId peer;
  std::vector<std::string> addresses;
};

/// Called in the calling thread. Both numbers count bytes of tensor elements.
using ProgressCallback = std::function<void(std::uint64_t done, std::uint64_t total)>;

struct ServeOptions {
  std::uint64_t version = 0;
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
};

/// Offers a model until this object is destroyed. It may outlive its node, which must be listening.
class ServedModel {
 public:
  /// `path` is a safetensors file, a sharded model's index, or a model's folder.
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

  /// Fails once the model has changed or cannot be read. It is then no longer offered.
  Result<> status() const;

 private:
  class Impl;
  explicit ServedModel(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

/// Lists the offers in the order in which a fetch prefers them: the highest version, then the
/// digest with the most holders, then the lowest digest. Fails with `not_found` if there are none.
Result<std::vector<ModelOffer>> list_offers(Node& node, const Bytes& schema_hash,
                                            const CallOptions& options = {});

struct FetchOptions {
  /// If set, offers with another version or digest are ignored.
  std::optional<std::uint64_t> version;
  std::optional<Bytes> digest;
  /// If not empty, the model must have these tensors, or the fetch fails and names the first that
  /// differs. List them sorted bytewise by name. An entry without a name matches any name.
  std::vector<TensorDescription> expected;

  /// How many holders to pull from at once, each on a thread.
  std::size_t max_holders = 4;
  /// How long to look for a working holder. It does not limit a fetch that is making progress.
  Duration timeout = kDefaultTimeout;
  /// A holder that takes longer than this to connect, or to send 1 MiB, is dropped.
  Duration stall_timeout = kDefaultTimeout;
  std::stop_token stop;

  ProgressCallback progress;
  /// Called in the calling thread for each holder that is dropped.
  std::function<void(const PeerId& holder, const Error& reason)> on_drop;
};

struct FetchedModel {
  ModelInfo model;
  /// How many bytes of the model each holder sent.
  std::map<PeerId, std::uint64_t> holders;
  /// Empty unless the result comes from fetch_tensors().
  NamedTensors tensors;
};

/// Writes the first model of list_offers() as a safetensors file. The file appears, or replaces an
/// older one, only when it is whole and verified; a failure leaves nothing behind.
///
/// Fails with not_found if nobody offers it, unreachable if no holder is left, refused for a wrong
/// schema, local_failure, or cancelled.
Result<FetchedModel> fetch_model(Node& node, const Bytes& schema_hash,
                                 const std::filesystem::path& output,
                                 const FetchOptions& options = {});

/// Like fetch_model(), but into memory: see FetchedModel::tensors.
Result<FetchedModel> fetch_tensors(Node& node, const Bytes& schema_hash,
                                   const FetchOptions& options = {});

}  // namespace hivekad
