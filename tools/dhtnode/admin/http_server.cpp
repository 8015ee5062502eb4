#include "dhtnode/admin/http_server.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <list>
#include <sstream>
#include <thread>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include <hivekad/errors.hpp>
#include <hivekad/value.hpp>

#include "common/options.hpp"

namespace hivekad::tools::admin {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using SystemError = boost::system::error_code;
using namespace std::chrono_literals;

/// One more closes another, so that stalled clients cannot lock a health check out.
constexpr std::size_t kMaxConnections = 32;
constexpr std::size_t kMaxBodyBytes = 64 << 10;
constexpr Duration kTimeToAsk = 10s;
/// From the end of a request until the client has taken the answer.
constexpr Duration kTimeToAnswer = 60s;
/// For when the process has no descriptor left.
constexpr Duration kPauseAfterFailedAccept = 100ms;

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

HttpResponse error_response(unsigned status, const Error& error, Map members) {
  members.emplace_back("error", Map{{"code", to_string(error.code)}, {"message", error.message}});
  HttpResponse response = json_response(std::move(members));
  response.status = status;
  return response;
}

/// Its pending read, write and deadline keep it alive.
class HttpServer::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, std::size_t max_head_bytes, const Handler& handler)
      : socket_(std::move(socket)),
        deadline_(socket_.get_executor()),
        max_head_bytes_(max_head_bytes),
        handler_(handler) {
    parser_.header_limit(static_cast<std::uint32_t>(max_head_bytes));
    parser_.body_limit(kMaxBodyBytes);
  }

  void start() {
    close_after(kTimeToAsk);
    read();
  }

  void close() {
    deadline_.cancel();
    SystemError ignored;
    socket_.close(ignored);  // NOLINT(bugprone-unused-return-value,cert-err33-c)
  }

  bool is_open() const { return socket_.is_open(); }
  bool has_asked() const { return has_asked_; }

 private:
  void close_after(Duration delay) {
    deadline_.expires_after(delay);
    deadline_.async_wait([self = shared_from_this()](SystemError cancelled) {
      if (!cancelled) self->close();
    });
  }

  /// It goes on after the request, to notice a client that has gone.
  void read() {
    socket_.async_read_some(asio::buffer(block_),
                            [self = shared_from_this()](SystemError error, std::size_t size) {
                              // A client may close its sending side, and still want the answer.
                              if (error == asio::error::eof && self->has_asked_) return;
                              if (error) return self->close();
                              if (!self->has_asked_) self->parse({self->block_.data(), size});
                              self->read();
                            });
  }

  void parse(std::string_view data) {
    if (!is_open()) return;
    unparsed_.append(data);
    SystemError error;
    // Not eagerly, since Boost 1.74 then overlooks a declared length that is over the limit.
    while (!error && !unparsed_.empty() && !parser_.is_done()) {
      unparsed_.erase(0, parser_.put(asio::buffer(unparsed_), error));
    }
    // The parser has no bound of its own on a chunk's header or on trailers.
    if (unparsed_.size() > max_head_bytes_) error = http::error::header_limit;
    if (error == http::error::need_more || (!error && !parser_.is_done())) return;

    has_asked_ = true;
    close_after(kTimeToAnswer);
    if (error) return refuse(error);
    wants_body_ = parser_.get().method() != http::verb::head;
    const auto respond = [weak = weak_from_this()](const HttpResponse& response) {
      if (const auto connection = weak.lock()) connection->send(response);
    };
    try {
      handler_(to_request(parser_.release()), respond);
    } catch (const std::exception& bug) {
      send(error_response(500, {ErrorCode::local_failure, bug.what()}));
    }
  }

  void refuse(const SystemError& error) {
    unsigned status = 400;
    if (error == http::error::body_limit) status = 413;
    if (error == http::error::header_limit) status = 431;
    send(error_response(status,
                        fail(ErrorCode::invalid_argument, "bad request: {}", error.message())));
  }

  void send(const HttpResponse& response) {
    output_ = head_of(response);
    if (wants_body_) output_ += response.body;
    asio::async_write(socket_, asio::buffer(output_),
                      [self = shared_from_this()](SystemError, std::size_t) { self->close(); });
  }

  tcp::socket socket_;
  asio::steady_timer deadline_;
  const std::size_t max_head_bytes_;
  const Handler& handler_;
  http::request_parser<http::string_body> parser_;
  std::array<char, 16 << 10> block_{};
  std::string unparsed_;
  std::string output_;
  bool has_asked_ = false;
  bool wants_body_ = true;
};

struct HttpServer::Impl {
  void accept() {
    acceptor.async_accept([this](SystemError error, tcp::socket socket) {
      if (error) return after(kPauseAfterFailedAccept, [this] { accept(); });
      connections.remove_if([](const auto& it) { return it.expired() || !it.lock()->is_open(); });
      if (connections.size() == kMaxConnections) {
        // The oldest that has not asked yet, or else the oldest.
        const auto has_asked = [](const auto& it) { return it.lock()->has_asked(); };
        std::ranges::min_element(connections, {}, has_asked)->lock()->close();
      }
      const auto connection =
          std::make_shared<Connection>(std::move(socket), max_head_bytes, handler);
      connections.push_back(connection);
      connection->start();
      accept();
    });
  }

  void after(Duration delay, Task task) const {
    const auto timer = std::make_shared<asio::steady_timer>(*context, delay);
    timer->async_wait([timer, task = std::move(task)](SystemError /*error*/) { task(); });
  }

  const std::size_t max_head_bytes;
  const Handler handler;
  const std::shared_ptr<asio::io_context> context = std::make_shared<asio::io_context>();
  tcp::acceptor acceptor{*context};
  /// Oldest first.
  std::list<std::weak_ptr<Connection>> connections;
  std::thread thread;
};

HttpServer::HttpServer(std::size_t max_head_bytes, Handler handler)
    : impl_(new Impl{max_head_bytes, std::move(handler)}) {}

HttpServer::~HttpServer() {
  impl_->context->stop();
  if (impl_->thread.joinable()) impl_->thread.join();
}

void HttpServer::repeat(Duration period, Task task) {
  impl_->after(period, [this, period, task = std::move(task)] {
    task();
    repeat(period, task);
  });
}

Result<std::uint16_t> HttpServer::start(const Address& address) try {
  const tcp::endpoint endpoint(asio::ip::make_address(address.host), address.port);
  impl_->acceptor.open(endpoint.protocol());
  impl_->acceptor.set_option(tcp::acceptor::reuse_address(true));
  // Or [::] would open the page to IPv4 as well.
  if (endpoint.address().is_v6()) impl_->acceptor.set_option(asio::ip::v6_only(true));
  impl_->acceptor.bind(endpoint);
  impl_->acceptor.listen();
  const std::uint16_t port = impl_->acceptor.local_endpoint().port();
  impl_->accept();
  impl_->thread = std::thread([&context = *impl_->context] { context.run(); });
  return port;
} catch (const boost::system::system_error& error) {
  return fail(ErrorCode::local_failure, "cannot listen on {}: {}", address.text,
              lower_case(error.code().message()));
}

std::function<void(HttpServer::Task)> HttpServer::poster() const {
  return [weak = std::weak_ptr(impl_->context)](Task task) {
    if (const auto context = weak.lock()) asio::post(*context, std::move(task));
  };
}

}  // namespace hivekad::tools::admin
