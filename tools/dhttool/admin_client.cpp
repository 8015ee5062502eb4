#include "dhttool/admin_client.hpp"

#include <chrono>
#include <optional>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/admin_address.hpp"
#include "common/units.hpp"

namespace hivekad::tools {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;

/// Above a page that has the largest floor and the largest record after it.
constexpr std::size_t kMaxBodyBytes = std::size_t{128} << 20;
/// Beast reads only what fits its buffer, which is 512 bytes at first.
constexpr std::size_t kReadBytes = 64 << 10;
constexpr std::size_t kMaxReasonBytes = 300;

Error not_a_daemon() {
  return {ErrorCode::unreachable, "what answers there is not the --admin address of a dhtnode"};
}

Error refusal_in(const http::response<http::string_body>& response) {
  const auto document = Value::parse(response.body());
  const auto* text = document
                         ? member_of(member_of(*document, "error"), "message").get_if<std::string>()
                         : nullptr;
  if (text == nullptr) return {ErrorCode::refused, fmt::format("HTTP {}", response.result_int())};
  return {ErrorCode::refused, printable(*text, kMaxReasonBytes)};
}

/// One request, on a connection of its own.
Result<std::string> ask(const Address& address, std::string_view request, Duration timeout) {
  asio::io_context context;
  asio::ip::tcp::socket socket(context);
  boost::beast::flat_buffer buffer;
  buffer.reserve(kReadBytes);
  http::response_parser<http::string_body> parser;
  parser.body_limit(kMaxBodyBytes);

  const Instant deadline = deadline_after(Instant::clock::now(), timeout);
  std::optional<boost::system::error_code> outcome;
  const auto note = [&](boost::system::error_code error, auto&&...) { outcome = error; };
  const auto step_succeeds = [&] {
    outcome.reset();
    context.restart();
    context.run_until(deadline);
    return outcome && !*outcome;
  };
  const auto failure = [&](const Error& otherwise) {
    return outcome
               ? otherwise
               : fail(ErrorCode::timed_out, "no answer in {}", format_seconds(to_seconds(timeout)));
  };
  const auto broken = [&] {
    return failure({ErrorCode::unreachable, outcome ? lower_case(outcome->message()) : ""});
  };

  socket.async_connect({asio::ip::make_address(address.host), address.port}, note);
  if (!step_succeeds()) return broken();
  asio::async_write(socket, asio::buffer(request), note);
  if (!step_succeeds()) return failure(not_a_daemon());
  http::async_read_header(socket, buffer, parser, note);
  auto& response = parser.get();
  if (!step_succeeds() || !response[http::field::server].starts_with("hivekad")) {
    return failure(not_a_daemon());
  }
  http::async_read(socket, buffer, parser, note);
  if (!step_succeeds()) return broken();
  if (response.result() != http::status::ok) return refusal_in(response);
  return std::move(response.body());
}

Error at(const std::string& address, const Error& error) {
  return error.within("the admin address " + printable(address));
}

}  // namespace

const Value& member_of(const Value& document, const char* name) {
  static const Value none;
  const Map* members = document.get_if<Map>();
  const Value* member = members != nullptr ? members->find(name) : nullptr;
  return member != nullptr ? *member : none;
}

Option admin_option(std::string& address) {
  return {"--admin", "HOST:PORT", "A running dhtnode's --admin address; a bare port is on loopback",
          into(address, parse_admin_address)};
}

Result<std::string> admin_get_bytes(const std::string& address, const std::string& path,
                                    Duration timeout) {
  const auto targets = resolve_admin_address(address);
  if (!targets) return at(address, targets.error());
  // With no Host, which a browser always sends, any name of the daemon's machine will do.
  const std::string request = fmt::format("GET {} HTTP/1.0\r\n\r\n", path);
  std::optional<Error> first_failure;
  for (const Address& target : *targets) {
    auto body = ask(target, request, timeout);
    if (body) return body;
    if (body.error().code != ErrorCode::unreachable) return at(address, body.error());
    if (!first_failure) first_failure = body.error();
  }
  return at(address, *first_failure);
}

Result<Value> admin_get(const std::string& address, const std::string& path, Duration timeout) {
  const auto body = admin_get_bytes(address, path, timeout);
  if (!body) return body.error();
  auto document = Value::parse(*body);
  if (document && document->get_if<Map>() != nullptr) return document;
  return at(address, not_a_daemon());
}

}  // namespace hivekad::tools
