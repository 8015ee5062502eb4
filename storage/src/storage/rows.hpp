#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/storage.hpp>

namespace hivekad::storage {

/// An ordered map of bytes. A failure is thrown as Exception, which the store catches.
class RowReader {
 public:
  /// Returns whether to go on. It must not call the rows.
  using Visitor = std::function<bool(std::string_view key, std::string_view value)>;

  virtual ~RowReader() = default;

  /// The view lasts until the next call.
  virtual std::optional<std::string_view> get(std::string_view key) = 0;
  /// Visits the rows from `from` up to, and without, `to`.
  virtual void scan(std::string_view from, std::string_view to, const Visitor& visit) = 0;
};

/// All that differs between the store in memory and the one on disk. Its own reads see the changes
/// of the open batch. rollback() follows a failure.
class Rows : public RowReader {
 public:
  virtual void begin() {}
  /// Says that the open batch will look for many rows from `from` up to `to`.
  virtual void expect_reads(std::string_view /*from*/, std::string_view /*to*/) {}
  virtual void set(std::string key, std::string value) = 0;
  virtual void erase(std::string_view key) = 0;
  /// `records` is how many there are afterwards.
  virtual void commit(std::uint64_t /*records*/) {}
  virtual void rollback(const Error& /*cause*/) {}

  /// Says why there is no room for a row of that size, or nothing. One that adds nothing to what is
  /// stored may use some of the room that is kept for reclaiming.
  virtual std::string shortage(std::uint64_t /*bytes*/, bool /*adds*/) { return {}; }

  /// Follows each batch. `garbage` is the size of what has been erased since this last returned
  /// true.
  virtual bool compact_if_due(std::uint64_t /*garbage*/, std::uint64_t /*live*/) { return true; }

  /// Whether some batches were lost from among others, so that the counts and indexes are wrong.
  virtual bool needs_rebuild() const { return false; }
  virtual void on_rebuilt() {}

  // On disk, these may be called while another thread has a batch open.

  /// Lends a reader of the rows as they were committed at one moment. `read` may run twice, and
  /// the last time counts.
  virtual void read_committed(const std::function<void(RowReader&)>& read) { read(*this); }
  /// As in Store.
  virtual bool is_quick(std::size_t /*bytes*/) const { return true; }
  virtual std::vector<Error> take_warnings() { return {}; }
  /// The error for the user, with what to do if it is damage.
  virtual Error explain(const Error& failure) const { return failure; }
};

/// The store over those rows. `max_bytes` must be set. Throws if the rows cannot be read.
std::unique_ptr<Store> make_store(std::unique_ptr<Rows> rows, const Id& node_id,
                                  const StoreOptions& options);

}  // namespace hivekad::storage
