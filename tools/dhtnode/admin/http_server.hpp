#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <hivekad/value.hpp>

#include "net/io/tcp.hpp"

namespace hivekad::tools {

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
HttpResponse error_response(unsigned status, const Error& error);

/// Serves one request on each connection, within fixed bounds. It lives on its loop.
class HttpServer {
 public:
  /// To be called once, on the loop. It does nothing if the client has gone.
  using Respond = std::function<void(const HttpResponse&)>;
  using Handler = std::function<void(const HttpRequest&, const Respond&)>;

  /// `max_head_bytes` bounds a request's first line and headers.
  HttpServer(net::Loop& loop, std::size_t max_head_bytes, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  /// Gives the address with its real port.
  Result<net::Multiaddr> listen(const net::TcpTarget& address);

 private:
  class Connection;
  void accept(std::unique_ptr<net::Pipe> pipe);

  net::Loop& loop_;
  const std::size_t max_head_bytes_;
  const Handler handler_;
  std::unique_ptr<net::TcpListener> listener_;
  std::list<std::shared_ptr<Connection>> connections_;  // oldest first
};

}  // namespace hivekad::tools
