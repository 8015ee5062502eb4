#include "hivemind/unix_sockets.hpp"

#include <cerrno>
#include <utility>

#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

namespace hivekad::hivemind {
namespace {

constexpr int kFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr std::size_t kLongestPath = sizeof sockaddr_un::sun_path - 1;

Result<sockaddr_un> address_of(std::string_view path) {
  // A name that starts with a zero byte is abstract, and has no permissions.
  if (path.empty() || path.size() > kLongestPath || path.find('\0') != path.npos) {
    return fail(ErrorCode::invalid_argument,
                "'{}' cannot name a socket: a path has 1 to {} bytes, none of them zero",
                printable(path, 2 * kLongestPath), kLongestPath);
  }
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, path.size());
  return address;
}

/// Another user could listen at the path that a dead client has left free in /tmp.
bool is_ours(const net::Socket& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == ::geteuid() || peer.uid == 0);
}

}  // namespace

Result<net::Socket> listen_at(const std::filesystem::path& path) {
  const auto address = address_of(path.native());
  if (!address) return address.error();
  net::Socket socket(::socket(AF_UNIX, SOCK_STREAM | kFlags, 0));
  // Linux gives the file the mode of the unbound socket. The umask belongs to all threads.
  if (socket.get() >= 0 && ::fchmod(socket.get(), S_IRUSR | S_IWUSR) == 0 &&
      ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&*address), sizeof *address) == 0 &&
      ::listen(socket.get(), SOMAXCONN) == 0) {
    return socket;
  }
  const int cause = errno;
  return fail(ErrorCode::local_failure, "cannot listen on '{}': {}", printable(path.native()),
              cause == EADDRINUSE ? "that path exists already" : net::describe_errno(cause));
}

Result<std::optional<net::Socket>> accept_from(const net::Socket& listener) {
  net::Socket socket(::accept4(listener.get(), nullptr, nullptr, kFlags));
  if (socket.get() >= 0) {
    if (!is_ours(socket)) return std::nullopt;
    return std::optional(std::move(socket));
  }
  if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return std::nullopt;
  return Error{ErrorCode::local_failure, net::describe_errno(errno)};
}

Result<net::Socket> connect_to(std::string_view path) {
  const auto address = address_of(path);
  if (!address) return address.error();
  net::Socket socket(::socket(AF_UNIX, SOCK_STREAM | kFlags, 0));
  if (socket.get() < 0 ||
      ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&*address), sizeof *address) != 0) {
    const int cause = errno;
    return Error{cause == EAGAIN ? ErrorCode::refused : ErrorCode::unreachable,
                 net::describe_errno(cause)};
  }
  if (!is_ours(socket)) return Error{ErrorCode::unreachable, "the socket is another user's"};
  return socket;
}

}  // namespace hivekad::hivemind
