#include "dhtnode/admin/http_server.hpp"

#include <algorithm>
#include <chrono>
#include <sstream>
#include <utility>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "common/options.hpp"
#include "core/errors.hpp"
#include "core/value/json.hpp"

namespace hivekad::tools {
namespace {

namespace http = boost::beast::http;
using namespace std::chrono_literals;

/// One more closes another, so that stalled clients cannot lock a health check out.
constexpr std::size_t kMaxConnections = 32;
constexpr std::size_t kMaxBodyBytes = 64 << 10;
constexpr Duration kTimeToAsk = 10s;
/// From the end of a request until the client has taken the answer.
constexpr Duration kTimeToAnswer = 60s;

HttpRequest to_request(http::request<http::string_body> message) {
  HttpRequest request{.method = std::string(message.method_string()),
                      .body = std::move(message.body())};
  if (request.method == "HEAD") request.method = "GET";
  std::istringstream target{std::string(message.target())};
  std::getline(target, request.path, '?');
  for (std::string pair; std::getline(target, pair, '&');) {
    const std::size_t equals = std::min(pair.find('='), pair.size());
    request.query[pair.substr(0, equals)] = pair.substr(std::min(equals + 1, pair.size()));
  }
  for (const auto& field : message) {
    std::string& value = request.headers[lower_case(std::string(field.name_string()))];
    value += (value.empty() ? "" : ", ") + std::string(field.value());
  }
  return request;
}

std::string head_of(const HttpResponse& response) {
  return fmt::format(
      "HTTP/1.1 {} {}\r\n"
      "Server: hivekad\r\n"
      "Connection: close\r\n"
      "Content-Type: {}\r\n"
      "Content-Length: {}\r\n"
      "Cache-Control: no-store\r\n"
      "Content-Security-Policy: default-src 'none'; base-uri 'none'; form-action 'none'; "
      "frame-ancestors 'none'{}\r\n"
      "Cross-Origin-Resource-Policy: same-origin\r\n"
      "X-Content-Type-Options: nosniff\r\n"
      "X-Frame-Options: DENY\r\n"
      "{}\r\n",
      response.status, std::string(http::obsolete_reason(http::int_to_status(response.status))),
      response.content_type, response.body.size(),
      response.allowed_content.empty() ? "" : "; " + response.allowed_content,
      response.allowed_method.empty() ? "" : "Allow: " + response.allowed_method + "\r\n");
}

}  // namespace

std::string_view HttpRequest::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? std::string_view(found->second) : std::string_view();
}

HttpResponse json_response(const Value& document) {
  return {.content_type = "application/json", .body = to_json(document) + "\n"};
}

HttpResponse error_response(unsigned status, const Error& error) {
  HttpResponse response = json_response(
      Map{{"error", Map{{"code", to_string(error.code)}, {"message", error.message}}}});
  response.status = status;
  return response;
}

class HttpServer::Connection final : public std::enable_shared_from_this<Connection>,
                                     private net::Pipe::Reader {
 public:
  Connection(HttpServer& server, std::unique_ptr<net::Pipe> pipe)
      : server_(server), pipe_(std::move(pipe)), deadline_(server.loop_) {
    parser_.header_limit(static_cast<std::uint32_t>(server.max_head_bytes_));
    parser_.body_limit(kMaxBodyBytes);
    pipe_->set_reader(*this);
    deadline_.start(kTimeToAsk, [this] { close(); });
  }

  bool has_asked() const { return has_asked_; }

 private:
  void on_data(std::span<char> data) override {
    if (has_asked_) return;
    const auto self = shared_from_this();
    unparsed_.append(data.data(), data.size());
    boost::beast::error_code error;
    // Not eagerly, since Boost 1.74 then overlooks a declared length that is over the limit.
    while (!error && !unparsed_.empty() && !parser_.is_done()) {
      unparsed_.erase(0, parser_.put(boost::asio::buffer(unparsed_), error));
    }
    // The parser has no bound of its own on a chunk's header or on trailers.
    if (unparsed_.size() > server_.max_head_bytes_) error = http::error::header_limit;
    if (error == http::error::need_more || (!error && !parser_.is_done())) return;

    has_asked_ = true;
    deadline_.start(kTimeToAnswer, [this] { close(); });
    if (error) return refuse(error);
    wants_body_ = parser_.get().method() != http::verb::head;
    server_.handler_(to_request(parser_.release()),
                     [weak = weak_from_this()](const HttpResponse& response) {
                       if (const auto connection = weak.lock()) connection->send(response);
                     });
  }

  void refuse(const boost::beast::error_code& error) {
    unsigned status = 400;
    if (error == http::error::body_limit) status = 413;
    if (error == http::error::header_limit) status = 431;
    send(error_response(status,
                        fail(ErrorCode::invalid_argument, "bad request: {}", error.message())));
  }

  void send(const HttpResponse& response) {
    pipe_->write(head_of(response));
    if (wants_body_) pipe_->write(response.body);
    if (pipe_->queued() == 0) close();
  }

  void on_drained() override { close(); }
  void on_closed(const Error& /*why*/) override { close(); }

  /// It may destroy this object.
  void close() {
    const auto self = shared_from_this();
    server_.connections_.remove(self);
  }

  HttpServer& server_;
  std::unique_ptr<net::Pipe> pipe_;
  net::Timer deadline_;
  http::request_parser<http::string_body> parser_;
  std::string unparsed_;
  bool has_asked_ = false;
  bool wants_body_ = true;
};

HttpServer::HttpServer(net::Loop& loop, std::size_t max_head_bytes, Handler handler)
    : loop_(loop), max_head_bytes_(max_head_bytes), handler_(std::move(handler)) {}

HttpServer::~HttpServer() = default;

Result<net::Multiaddr> HttpServer::listen(const net::TcpTarget& address) {
  auto listener =
      net::TcpListener::open(loop_, address, [this](Result<std::unique_ptr<net::Pipe>> pipe) {
        if (pipe) accept(std::move(*pipe));
      });
  if (!listener) return listener.error();
  listener_ = std::move(*listener);
  return listener_->address();
}

void HttpServer::accept(std::unique_ptr<net::Pipe> pipe) {
  if (connections_.size() == kMaxConnections) {
    // The oldest that has not asked yet, or else the oldest.
    connections_.erase(std::ranges::min_element(connections_, {}, &Connection::has_asked));
  }
  connections_.push_back(std::make_shared<Connection>(*this, std::move(pipe)));
}

}  // namespace hivekad::tools
