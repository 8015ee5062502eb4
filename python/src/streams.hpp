#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <utility>

#include <hivekad/stream.hpp>

#include "interpreter.hpp"

namespace hivekad::python {

/// A Stream or an ItemStream, which may be taken away while Python still has a handle.
template <class T>
class Slot {
 public:
  explicit Slot(std::shared_ptr<T> stream) : stream_(std::move(stream)) {}

  /// Null once it is taken.
  std::shared_ptr<T> peek() const {
    const std::lock_guard lock(mutex_);
    return stream_;
  }
  std::shared_ptr<T> use() const {
    if (auto stream = peek()) return stream;
    throw Exception({ErrorCode::closed, "the stream ended when its handler returned"});
  }
  std::shared_ptr<T> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(stream_, nullptr);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<T> stream_;
};

/// Lends a handler's stream to Python. It has to stay open after the handler has raised, since the
/// endpoint then sends the error on it.
template <class T>
class Loan {
 public:
  explicit Loan(T& stream) : stream_(stream) {
    const auto returned = std::make_shared<std::promise<void>>();
    returned_ = returned->get_future();
    slot = std::make_shared<Slot<T>>(
        std::shared_ptr<T>(&stream, [returned](T*) { returned->set_value(); }));
  }
  ~Loan() {
    // The handler may have left it to another thread, which is using it now.
    if (slot->take().use_count() > 1) stream_.close();
    returned_.wait();
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  std::shared_ptr<Slot<T>> slot;

 private:
  T& stream_;
  std::future<void> returned_;
};

}  // namespace hivekad::python
