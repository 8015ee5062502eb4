// An Endpoint's life, and how its four kinds of handler are run.

#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>

#include "core/text.hpp"
#include "node/rpc/decoding.hpp"
#include "node/rpc/endpoint_impl.hpp"

namespace hivekad {
namespace {

/// What the handler threw, as the error that its caller gets.
Result<> attempt(const auto& handler) {
  try {
    handler();
    return {};
  } catch (const std::exception& error) {
    const std::string_view what = error.what();
    // Stock peers cannot read text that is not UTF-8, and take an empty error for an ending.
    if (!what.empty())
      return Error{ErrorCode::handler_failed, is_utf8(what) ? std::string(what) : printable(what)};
  } catch (...) {  // NOLINT(bugprone-empty-catch): reported below
  }
  return Error{ErrorCode::handler_failed, "the handler threw, and gave no message"};
}

/// On a handler's thread. `host` is a weak pointer to a Node::Impl.
Result<node::MemoryBudget::Share> wait_for_share(const auto& host, std::uint64_t bytes,
                                                 const std::stop_token& stop) {
  if (bytes <= node::MemoryBudget::kSmallBytes) return nullptr;
  struct Grant {
    std::mutex mutex;
    std::condition_variable_any changed;
    std::optional<node::MemoryBudget::Share> share;
  };
  const auto grant = std::make_shared<Grant>();
  // A node that stops also stops its handlers' callers.
  host.lock()->run([&](node::Runtime* runtime) {
    if (runtime == nullptr) return;
    node::MemoryBudget& budget = runtime->budget();
    const auto take = [&budget, bytes, grant] {
      const std::lock_guard lock(grant->mutex);
      grant->share = budget.take(bytes);
      grant->changed.notify_one();
    };
    budget.has_room(bytes) ? take() : budget.when_room(bytes, take);
  });
  std::unique_lock lock(grant->mutex);
  if (grant->changed.wait(lock, stop, [&] { return grant->share.has_value(); }))
    return *grant->share;
  return Error{ErrorCode::refused, "the call was cancelled"};
}

}  // namespace

Endpoint::Endpoint(Node& node, const EndpointOptions& options)
    : impl_(std::make_shared<Impl>(node.impl_, options)) {
  impl_->attach();
}

Endpoint& Endpoint::operator=(Endpoint&& other) noexcept {
  const auto old = std::exchange(impl_, std::exchange(other.impl_, nullptr));
  if (old) old->close();
  return *this;
}

Endpoint::~Endpoint() {
  if (impl_) impl_->close();
}

void Endpoint::close() {
  impl_->close();
}

Result<> Endpoint::add_handler(const std::string& name, Handler handler) {
  return impl_->add_call_handler(
      name, net::CallKind::value,
      [handler = std::move(handler), host = std::weak_ptr(impl_->host),
       bound = impl_->max_decoded_bytes()](const Caller& caller,
                                           std::string_view bytes) -> Result<std::string> {
        const auto size = node::decoded_size(bytes, bound);
        const auto share = size ? wait_for_share(host, *size, caller.stop) : size.error();
        if (!share) return share.error();
        const auto request = Value::from_msgpack(bytes);
        if (!request) return Error{ErrorCode::refused, request.error().message};
        std::string reply;
        const auto ran = attempt([&] { reply = handler(caller, *request).to_msgpack(); });
        if (!ran) return ran.error();
        return reply;
      });
}

Result<> Endpoint::add_unary_handler(const std::string& name, UnaryHandler handler) {
  return impl_->add_call_handler(
      name, net::CallKind::unary,
      [handler = std::move(handler)](const Caller& caller,
                                     std::string_view request) -> Result<std::string> {
        std::string reply;
        const auto ran = attempt([&] { reply = handler(caller, request); });
        if (!ran) return ran.error();
        return reply;
      });
}

Result<> Endpoint::add_stream_handler(const std::string& name, StreamHandler handler) {
  return impl_->add_stream_handler(
      name, [handler = std::move(handler)](const Caller& caller, const auto& impl, bool is_native) {
        Stream stream(impl);
        const auto ran = attempt([&] { handler(caller, stream); });
        if (ran) return;
        // Among raw bytes, the failure would be taken for more of them.
        const bool can_tell = is_native && impl->has_messages && !impl->has_raw_bytes;
        if (!can_tell || !impl->write({net::encode_failure(ran.error())}, kDefaultTimeout)) {
          impl->abort(ran.error());
        }
      });
}

Result<> Endpoint::add_streaming_handler(const std::string& name, StreamingHandler handler) {
  return impl_->add_stream_handler(
      name,
      [handler = std::move(handler)](const Caller& caller, const auto& impl, bool /*is_native*/) {
        ItemStream items(impl, ItemStream::Side::handler);
        const auto ran = attempt([&] { handler(caller, items); });
        if (!ran && !impl->write({net::encode_error_item(ran.error().message)}, kDefaultTimeout)) {
          impl->abort(ran.error());
        }
      });
}

bool Endpoint::remove_handler(const std::string& name) {
  return impl_->remove_handler(name);
}

}  // namespace hivekad
