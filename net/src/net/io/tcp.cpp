#include "net/io/tcp.hpp"

#include <array>
#include <cerrno>
#include <optional>

#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <hivekad/errors.hpp>

#include "net/byte_queue.hpp"
#include "net/thread_buffer.hpp"

namespace hivekad::net {
namespace {

/// One read in a turn and no more, so that a busy connection cannot starve the others.
constexpr std::size_t kReadBytes = 256 * 1024;
constexpr auto kRestWithoutDescriptors = std::chrono::milliseconds(100);

// The kernel notices a peer that vanished without a word after a minute, at no cost to us.
constexpr int kKeepAliveAfterSeconds = 30;
constexpr int kKeepAliveEverySeconds = 10;
constexpr int kKeepAliveProbes = 3;

/// Shared by all of a thread's connections, so that an idle one has no buffer.
std::span<char> read_buffer() {
  return thread_buffer<std::array<char, kReadBytes>, Pipe>();
}

bool try_again(int error) {
  return error == EAGAIN || error == EINTR;
}

class TcpPipe final : public Pipe {
 public:
  enum class State { connecting, open, unwritable };

  TcpPipe(Loop& loop, Socket socket, const TcpTarget& remote, State state)
      : loop_(loop), socket_(std::move(socket)), remote_(remote), state_(state) {
    socket_.set_option(IPPROTO_TCP, TCP_NODELAY, 1);
    if (!remote_.is_loopback()) {
      socket_.set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
      socket_.set_option(IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveAfterSeconds);
      socket_.set_option(IPPROTO_TCP, TCP_KEEPINTVL, kKeepAliveEverySeconds);
      socket_.set_option(IPPROTO_TCP, TCP_KEEPCNT, kKeepAliveProbes);
    }
    watcher_.emplace(loop_, socket_.get());
    if (state_ == State::connecting) {
      watcher_->when_writable([this] { finish_connecting(); });
    } else {
      wait_to_read();
    }
  }

  void set_reader(Reader& reader) override { reader_ = &reader; }
  std::size_t queued() const override { return queue_.size(); }
  bool established() const override { return state_ != State::connecting; }
  const Multiaddr& remote_address() const override { return remote_; }
  Multiaddr local_address() const override { return Multiaddr(socket_.local_address()); }

  Estimate estimate() const override {
    tcp_info info{};
    socklen_t size = sizeof info;
    ::getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
    return {info.tcpi_delivery_rate, info.tcpi_rcv_space};
  }

  std::size_t unconfirmed() const override {
    int bytes = 0;
    ::ioctl(socket_.get(), SIOCOUTQ, &bytes);
    return static_cast<std::size_t>(bytes);
  }

  void limit_unsent(std::size_t bytes) override {
    socket_.set_option(IPPROTO_TCP, TCP_NOTSENT_LOWAT, static_cast<int>(bytes));
    // The limit is checked only when a new packet is begun, and one packet may grow to 64 KiB.
    send_flags_ |= MSG_EOR;
  }

  void write(std::string_view data) override {
    if (state_ != State::connecting && queue_.empty()) {
      data.remove_prefix(send(data));
      if (data.empty()) return;
      wait_to_write();
    }
    queue_.append(data);
  }

 private:
  void wait_to_read() {
    watcher_->when_readable([this] { read(); });
  }
  void wait_to_write() {
    watcher_->when_writable([this] { send_queue(); });
  }

  void finish_connecting() {
    int error = 0;
    socklen_t size = sizeof error;
    ::getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0) return close(describe_errno(error));
    state_ = State::open;
    // A fresh watch, because Asio would go on waking for writability after every read.
    watcher_.emplace(loop_, socket_.get());
    wait_to_read();
    send_queue();
  }

  void read() {
    const std::span<char> buffer = read_buffer();
    const ssize_t size = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (size == 0) return close("the peer closed the connection");
    if (size < 0 && !try_again(errno)) return close(describe_errno(errno));
    wait_to_read();
    if (size > 0) reader_->on_data(buffer.first(static_cast<std::size_t>(size)));
  }

  /// How many bytes are dealt with. After an error they are dropped, and reading goes on to find
  /// the end: the peer's last words may still be waiting there.
  std::size_t send(std::string_view data) {
    if (state_ == State::unwritable || data.empty()) return data.size();
    const ssize_t sent = ::send(socket_.get(), data.data(), data.size(), send_flags_);
    if (sent >= 0) return static_cast<std::size_t>(sent);
    if (try_again(errno)) return 0;
    state_ = State::unwritable;
    return data.size();
  }

  void send_queue() {
    queue_.drop(send(queue_.view()));
    if (!queue_.empty()) return wait_to_write();
    reader_->on_drained();
  }

  void close(std::string why) {
    watcher_.reset();
    if (established()) state_ = State::unwritable;
    reader_->on_closed({ErrorCode::unreachable, std::move(why)});
  }

  Loop& loop_;
  Socket socket_;
  std::optional<DescriptorWatcher> watcher_;
  Multiaddr remote_;
  State state_;
  Reader* reader_ = nullptr;
  int send_flags_ = MSG_NOSIGNAL;
  ByteQueue queue_;
};

}  // namespace

Result<std::unique_ptr<Pipe>> tcp_connect(Loop& loop, const TcpTarget& target,
                                          const std::optional<TcpTarget>& from,
                                          std::span<const std::unique_ptr<TcpListener>> listeners) {
  auto socket = Socket::open(target);
  if (!socket) return socket.error();
  // So that a hole can be punched from the same port later.
  socket->set_option(SOL_SOCKET, SO_REUSEADDR, 1);
  if (from) {
    socket->set_option(SOL_SOCKET, SO_REUSEPORT, 1);
    SocketAddress local(*from);
    for (const auto& listener : listeners) listener->share_port(true);
    const int error = ::bind(socket->get(), local.get(), local.size) == 0 ? 0 : errno;
    for (const auto& listener : listeners) listener->share_port(false);
    if (error != 0) return Error{ErrorCode::unreachable, describe_errno(error)};
  }
  SocketAddress address(target);
  if (::connect(socket->get(), address.get(), address.size) != 0 && errno != EINPROGRESS) {
    return Error{ErrorCode::unreachable, describe_errno(errno)};
  }
  return std::make_unique<TcpPipe>(loop, std::move(*socket), target, TcpPipe::State::connecting);
}

Result<std::unique_ptr<TcpListener>> TcpListener::open(Loop& loop, const TcpTarget& address,
                                                       Accepted accepted) {
  auto socket = Socket::open(address);
  if (!socket) return socket.error();
  socket->set_option(SOL_SOCKET, SO_REUSEADDR, 1);
  // So that 0.0.0.0 and :: can share a port.
  if (address.kind == TcpTarget::Kind::ip6) socket->set_option(IPPROTO_IPV6, IPV6_V6ONLY, 1);
  SocketAddress local(address);
  if (::bind(socket->get(), local.get(), local.size) == 0 &&
      ::listen(socket->get(), SOMAXCONN) == 0) {
    return std::make_unique<TcpListener>(loop, std::move(*socket), std::move(accepted));
  }
  if (errno == EADDRINUSE) {
    return fail(ErrorCode::local_failure, "port {} is already in use", address.port);
  }
  if (errno == EADDRNOTAVAIL) {
    return fail(ErrorCode::local_failure, "no interface of this machine has that address");
  }
  return Error{ErrorCode::local_failure, describe_errno(errno)};
}

TcpListener::TcpListener(Loop& loop, Socket socket, Accepted accepted)
    : loop_(loop),
      socket_(std::move(socket)),
      watcher_(loop, socket_.get()),
      rest_(loop),
      accepted_(std::move(accepted)) {
  wait();
}

Multiaddr TcpListener::address() const {
  return Multiaddr(socket_.local_address());
}

void TcpListener::share_port(bool is_shared) const {
  socket_.set_option(SOL_SOCKET, SO_REUSEPORT, is_shared ? 1 : 0);
}

void TcpListener::wait() {
  watcher_.when_readable([this] { accept(); });
}

void TcpListener::accept() {
  SocketAddress remote;
  Socket socket(::accept4(socket_.get(), remote.get(), &remote.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  const int error = socket.get() < 0 ? errno : 0;
  const Accepted accepted = accepted_;  // it may destroy this listener
  if (error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM) {
    // The connection stays in the backlog, so waiting for it again at once would spin.
    rest_.start(kRestWithoutDescriptors, [this] { wait(); });
    return accepted(Error{ErrorCode::local_failure, describe_errno(error)});
  }
  wait();
  if (error != 0) return;
  accepted(std::make_unique<TcpPipe>(loop_, std::move(socket), to_target(remote.get()).value(),
                                     TcpPipe::State::open));
}

}  // namespace hivekad::net
