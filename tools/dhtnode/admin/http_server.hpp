#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <hivekad/address.hpp>
#include <hivekad/time.hpp>
#include <hivekad/value.hpp>

namespace hivekad::tools::admin {

struct HttpRequest {
  /// A HEAD arrives as a GET.
  std::string method;
  std::string path;
  /// Not decoded: no value that we take needs escapes.
  std::map<std::string, std::string> query;
  /// By their names in lower case.
  std::map<std::string, std::string> headers;
  std::string body;

  /// Empty if there is none.
  std::string_view header(const std::string& name) const;
};

struct HttpResponse {
  unsigned status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  /// What a browser may do with the body. Nothing, unless more is allowed here.
  std::string allowed_content;
  /// For status 405.
  std::string allowed_method;
};

HttpResponse json_response(const Value& document);
/// The body has `error` beside these other members.
HttpResponse error_response(unsigned status, const Error& error, Map members = {});

/// Serves one request on each connection, within fixed bounds. It has a thread of its own, on which
/// the handler and all tasks run.
class HttpServer {
 public:
  using Task = std::function<void()>;
  /// To be called once, on the server's thread. It does nothing if the client has gone.
  using Respond = std::function<void(const HttpResponse&)>;
  using Handler = std::function<void(const HttpRequest&, const Respond&)>;

  /// `max_head_bytes` bounds a request's first line and headers.
  HttpServer(std::size_t max_head_bytes, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  /// Ends the thread.
  ~HttpServer();

  /// Runs the task at that period. Call it before start().
  void repeat(Duration period, Task task);
  /// Listens on an IP address, starts the thread, and gives the real port.
  Result<std::uint16_t> start(const Address& address);

  /// Any thread may give a task to the result, even after the server has gone.
  std::function<void(Task)> poster() const;

 private:
  class Connection;
  struct Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace hivekad::tools::admin
