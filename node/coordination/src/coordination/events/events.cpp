#include <utility>

#include <hivekad/events.hpp>

#include "coordination/events/listener.hpp"
#include "coordination/events/sender.hpp"
#include "core/errors.hpp"

namespace hivekad {

struct Events::Impl {
  Impl(Node& node, const EventsOptions& options)
      : sender(std::make_shared<coordination::Sender>(node, options)), listener(node, options) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { close(); }

  void close() {
    // First, since a handler may be waiting in the sender.
    sender->close();
    listener.close();
  }

  std::shared_ptr<coordination::Sender> sender;
  coordination::Listener listener;
};

Result<Events> Events::start(Node& node, const EventsOptions& options) {
  constexpr std::size_t kLargestBuffer = std::size_t{128} << 20;
  if (options.max_buffer_bytes < 1 || options.max_buffer_bytes > kLargestBuffer) {
    return fail(ErrorCode::invalid_argument, "max_buffer_bytes must be from 1 to {}, not {}",
                kLargestBuffer, options.max_buffer_bytes);
  }
  if (options.ttl <= Duration::zero()) {
    return fail(ErrorCode::invalid_argument, "the time to live must be above zero, not {:g} s",
                to_seconds(options.ttl));
  }
  auto impl = std::make_unique<Impl>(node, options);
  if (const auto started = impl->listener.start(); !started) return started.error();
  return Events(std::move(impl));
}

Events::Events(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Events::Events(Events&& other) noexcept = default;
Events& Events::operator=(Events&& other) noexcept = default;
Events::~Events() {
  // While a running handler can still use this object.
  if (impl_) impl_->close();
}

Result<std::size_t> Events::emit(const std::string& topic, const Value& payload,
                                 const CallOptions& options) {
  return impl_->sender->emit(topic, payload, options.timeout);
}

Result<Events::HandlerId> Events::on(const std::string& topic, Handler handler,
                                     const CallOptions& options) {
  return impl_->listener.on(topic, std::move(handler), false, options.timeout);
}

Result<Events::HandlerId> Events::once(const std::string& topic, Handler handler,
                                       const CallOptions& options) {
  return impl_->listener.on(topic, std::move(handler), true, options.timeout);
}

bool Events::off(HandlerId handler) {
  return impl_->listener.off(handler);
}

Result<std::size_t> Events::wait_for_subscribers(const std::string& topic, std::size_t count,
                                                 const WaitOptions& options) {
  return impl_->sender->wait_for_subscribers(topic, count, options);
}

Result<> Events::flush(const WaitOptions& options) {
  return impl_->sender->flush(options);
}

void Events::close() {
  impl_->close();
}

}  // namespace hivekad
