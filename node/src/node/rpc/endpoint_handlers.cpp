// An Endpoint's life, and how its four kinds of handler are run.

#include <exception>
#include <utility>

#include "core/text.hpp"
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
      [handler = std::move(handler)](const Caller& caller,
                                     std::string_view bytes) -> Result<std::string> {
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
