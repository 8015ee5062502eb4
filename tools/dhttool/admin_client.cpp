#include "dhttool/admin_client.hpp"

#include <chrono>
#include <future>
#include <memory>
#include <utility>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "common/admin_address.hpp"
#include "common/units.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "net/io/tcp.hpp"

namespace hivekad::tools {
namespace {

namespace http = boost::beast::http;

/// Above a page that has the largest floor and the largest record after it.
constexpr std::size_t kMaxBodyBytes = std::size_t{128} << 20;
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

/// One request on a connection of its own. It is made and destroyed on the loop.
class Exchange final : net::Pipe::Reader {
 public:
  Exchange(std::unique_ptr<net::Pipe> pipe, std::string_view request,
           std::promise<Result<std::string>>& outcome)
      : pipe_(std::move(pipe)), outcome_(outcome) {
    parser_.body_limit(kMaxBodyBytes);
    parser_.eager(true);
    pipe_->set_reader(*this);
    pipe_->write(request);
  }

 private:
  void on_data(std::span<char> data) override {
    unparsed_.append(data.data(), data.size());
    boost::beast::error_code error;
    unparsed_.erase(0, parser_.put(boost::asio::buffer(unparsed_), error));
    if (error && error != http::error::need_more) return finish(not_a_daemon());
    auto& response = parser_.get();
    if (parser_.is_header_done() && !response[http::field::server].starts_with("hivekad")) {
      return finish(not_a_daemon());
    }
    if (!parser_.is_done()) return;
    if (response.result() != http::status::ok) return finish(refusal_in(response));
    finish(std::move(response.body()));
  }

  void on_drained() override {}

  void on_closed(const Error& why) override {
    finish(pipe_->established() && !parser_.got_some() ? not_a_daemon() : why);
  }

  void finish(Result<std::string> outcome) {
    pipe_.reset();
    outcome_.set_value(std::move(outcome));
  }

  std::unique_ptr<net::Pipe> pipe_;
  std::promise<Result<std::string>>& outcome_;
  http::response_parser<http::string_body> parser_;
  std::string unparsed_;
};

Result<std::string> ask(const net::TcpTarget& target, std::string_view request, Duration timeout) {
  std::promise<Result<std::string>> outcome;
  auto future = outcome.get_future();
  net::Loop loop;
  std::unique_ptr<Exchange> exchange;
  loop.run([&] {
    auto pipe = net::tcp_connect(loop, target);
    if (!pipe) return outcome.set_value(pipe.error());
    exchange = std::make_unique<Exchange>(std::move(*pipe), request, outcome);
  });
  const bool is_over = future.wait_for(timeout) == std::future_status::ready;
  loop.run([&] { exchange.reset(); });
  if (is_over) return future.get();
  return fail(ErrorCode::timed_out, "no answer in {}", format_seconds(to_seconds(timeout)));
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
  for (const net::TcpTarget& target : *targets) {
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
