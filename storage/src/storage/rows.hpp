#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <hivekad/storage.hpp>

namespace hivekad::storage {

/// An ordered map of bytes: all that differs between the store in memory and the one on disk.
/// Reads see the changes of the open batch. A failure is thrown as Exception, which the store
/// catches; rollback() follows it.
class Rows {
 public:
  /// Returns whether to go on. It must not call the rows.
  using Visitor = std::function<bool(std::string_view key, std::string_view value)>;

  virtual ~Rows() = default;

  /// The view lasts until the next call.
  virtual std::optional<std::string_view> get(std::string_view key) = 0;
  /// Visits the rows from `from` up to, and without, `to`.
  virtual void scan(std::string_view from, std::string_view to, const Visitor& visit) = 0;

  virtual void begin() {}
  virtual void set(std::string key, std::string value) = 0;
  virtual void erase(std::string_view key) = 0;
  virtual void commit() {}
  virtual void rollback() {}

  /// A hint that erased rows now outweigh the others. Says whether it was taken up.
  virtual bool compact() { return true; }
};

/// The store over those rows. `max_bytes` must be set. Throws if the rows cannot be read.
std::unique_ptr<Store> make_store(std::unique_ptr<Rows> rows, const Id& node_id,
                                  const StoreOptions& options);

}  // namespace hivekad::storage
