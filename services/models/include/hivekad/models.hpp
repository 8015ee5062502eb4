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

// Offering a model under its schema hash, and fetching it. These calls block, and so does the end
// of a ServedModel: keep them out of the node's callbacks.

namespace hivekad {

/// A model's tensors by name, which is also their order in its schema hash.
using NamedTensors = std::map<std::string, Tensor>;

/// One set of weights for a schema.
struct ModelInfo {
  Bytes schema_hash;
  std::uint64_t version = 0;
  /// 32 bytes that cover the tensors' names, descriptions and elements, however they are sharded.
  Bytes digest;
  /// Of the elements.
  std::uint64_t bytes = 0;

  friend bool operator==(const ModelInfo&, const ModelInfo&) = default;
};

/// What a peer says that it has. Nothing in it is proven before a fetch.
struct ModelOffer {
  ModelInfo model;
  PeerId peer;
  std::vector<std::string> addresses;
};

/// Called in the calling thread, with bytes of elements.
using ProgressCallback = std::function<void(std::uint64_t done, std::uint64_t total)>;

struct ServeOptions {
  std::uint64_t version = 0;
  /// How long the offer outlives a peer that dies.
  Duration ttl = std::chrono::seconds(30);
  /// As for read_schema(). Fetchers need the hash that results.
  SchemaOptions schema;
  /// For the first announcement.
  Duration timeout = kDefaultTimeout;
  /// Reports the reading of the whole model, with which serving starts.
  ProgressCallback progress;
  /// Ends that reading, and the first announcement.
  std::stop_token stop;
};

/// Offers a model until it is destroyed. Its node must listen. It may outlive its node.
class ServedModel {
 public:
  /// A safetensors file, a sharded model's index, or a model's folder.
  static Result<ServedModel> start(Node& node, const std::filesystem::path& path,
                                   const ServeOptions& options = {});
  /// Shares the tensors' elements, which must stay as they are.
  static Result<ServedModel> start(Node& node, const NamedTensors& tensors,
                                   const ServeOptions& options = {});

  /// One that was moved from may only be destroyed or assigned to.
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

/// In the order in which a fetch prefers them: the highest version, then the digest with the most
/// holders, then the lowest digest. Fails with not_found if there are none.
Result<std::vector<ModelOffer>> list_offers(Node& node, const Bytes& schema_hash,
                                            const CallOptions& options = {});

struct FetchOptions {
  /// Where set, other offers are passed over.
  std::optional<std::uint64_t> version;
  std::optional<Bytes> digest;
  /// If given, any other model fails the fetch, and the error names the first tensor that differs.
  /// In the byte order of their names. One without a name matches any name.
  std::vector<TensorDescription> expected;

  /// How many holders to pull from at once, each on a thread.
  std::size_t max_holders = 4;
  /// How long to look for a holder that works. It does not bound a fetch that makes headway.
  Duration timeout = kDefaultTimeout;
  /// A holder that takes longer over a connection, or over 1 MiB, is dropped.
  Duration stall_timeout = kDefaultTimeout;
  std::stop_token stop;

  ProgressCallback progress;
  /// Called in the calling thread for each holder that is dropped.
  std::function<void(const PeerId& holder, const Error& reason)> on_drop;
};

struct FetchedModel {
  ModelInfo model;
  /// How many bytes of it each holder gave.
  std::map<PeerId, std::uint64_t> holders;
  /// Only from fetch_tensors().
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

/// The same, into memory.
Result<FetchedModel> fetch_tensors(Node& node, const Bytes& schema_hash,
                                   const FetchOptions& options = {});

}  // namespace hivekad
