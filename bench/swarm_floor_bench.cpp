// The floor under swarm_bench: one round of messages to a key's holders, about as long as ours,
// with Asio, TCP and the cipher, and with no lookup, codec or store.

#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>

#include "net/wire/cipher.hpp"
#include "swarm_work.hpp"
#include "timing.hpp"

namespace hivekad::bench {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

/// The bytes of a message, and those that each key adds to it.
struct Size {
  std::uint32_t fixed;
  std::uint32_t each;
};
constexpr Size kStoreRequest{55, 145};
constexpr Size kStoreReply{55, 12};
constexpr Size kReadRequest{55, 23};
constexpr Size kReadReply{55, 160};

constexpr std::size_t kTagBytes = net::Cipher::kTagBytes;

struct Header {
  std::uint32_t size;
  /// Zero in a reply.
  std::uint32_t reply_size;
};

/// A node's end of a connection. The node's mutex guards it.
class Link {
 public:
  Link(tcp::socket socket, std::mutex& mutex) : socket_(std::move(socket)), mutex_(mutex) {
    socket_.set_option(tcp::no_delay(true));
    receive();
  }

  /// The call ends when the last copy of it is dropped.
  void ask(Header header, std::shared_ptr<void> call) {
    waiting_.push_back(std::move(call));
    append(header);
    flush();
  }

 private:
  void append(Header header) {
    const std::size_t start = out_.size();
    out_.resize(start + sizeof header + header.size + kTagBytes);
    std::memcpy(&out_[start], &header, sizeof header);
    char* text = &out_[start + sizeof header];
    sending_.encrypt({text, header.size}, text);
  }

  void flush() {
    if (!out_.empty()) asio::write(socket_, asio::buffer(out_));
    out_.clear();
  }

  void receive() {
    socket_.async_read_some(asio::buffer(in_) + held_,
                            [this](boost::system::error_code error, std::size_t size) {
                              if (error) return;
                              const std::lock_guard lock(mutex_);
                              held_ += size;
                              take_messages();
                              flush();
                              receive();
                            });
  }

  void take_messages() {
    std::size_t used = 0;
    for (Header header{}; held_ - used >= sizeof header;) {
      std::memcpy(&header, &in_[used], sizeof header);
      const std::size_t sealed = header.size + kTagBytes;
      if (held_ - used < sizeof header + sealed) break;
      require(receiving_.decrypt({&in_[used + sizeof header], sealed}).has_value());
      used += sizeof header + sealed;
      header.reply_size == 0 ? waiting_.pop_front() : append({header.reply_size, 0});
    }
    held_ -= used;
    std::memmove(in_.data(), in_.data() + used, held_);
  }

  tcp::socket socket_;
  std::mutex& mutex_;
  net::Cipher sending_{{}, net::fastest_aead()};
  net::Cipher receiving_{{}, net::fastest_aead()};
  std::vector<char> in_ = std::vector<char>(16 << 10);
  std::size_t held_ = 0;
  std::vector<char> out_;
  std::deque<std::shared_ptr<void>> waiting_;
};

class Mesh final : public Swarm {
 public:
  explicit Mesh(int count) : nodes_(count) {
    for (BareNode& node : nodes_) node.links.resize(count);
    for (int a = 0; a < count; ++a) {
      tcp::acceptor acceptor(nodes_[a].io, {asio::ip::address_v4::loopback(), 0});
      for (int b = 0; b < a; ++b) {
        tcp::socket socket(nodes_[b].io);
        socket.connect(acceptor.local_endpoint());
        nodes_[a].links[b] =
            std::make_unique<Link>(tcp::socket(acceptor.accept()), nodes_[a].mutex);
        nodes_[b].links[a] = std::make_unique<Link>(std::move(socket), nodes_[b].mutex);
      }
    }
    for (BareNode& node : nodes_) threads_.emplace_back([&node] { node.io.run(); });
  }

  ~Mesh() override {
    for (BareNode& node : nodes_) node.io.stop();
  }

  void begin_store(int node, int key, Done done) override {
    begin(node, key, 1, kStoreRequest, kStoreReply, done);
  }
  void begin_read(int node, int key, Done done) override {
    begin(node, key, 1, kReadRequest, kReadReply, done);
  }
  bool store_batch(int node, int first) override {
    return batch(node, first, kStoreRequest, kStoreReply);
  }
  bool read_batch(int node, int first) override {
    return batch(node, first, kReadRequest, kReadReply);
  }

 private:
  struct BareNode {
    asio::io_context io{1};
    std::mutex mutex;
    std::vector<std::unique_ptr<Link>> links;
  };

  bool batch(int node, int first, Size request, Size reply) {
    Window window(1);
    begin(node, first, kBatch, request, reply, window.enter());
    return window.drain();
  }

  void begin(int from, int first, int keys, Size request, Size reply, const Done& done) {
    std::vector<std::uint32_t> keys_for(nodes_.size());
    for (int key = first; key < first + keys; ++key) {
      for (int replica = 0; replica < kReplicas; ++replica) {
        ++keys_for[(key + replica) % nodes_.size()];
      }
    }
    keys_for[from] = 0;
    const std::shared_ptr<void> call(nullptr, [done](void* /*nothing*/) { done(true); });
    const std::lock_guard lock(nodes_[from].mutex);
    for (std::size_t to = 0; to < nodes_.size(); ++to) {
      const std::uint32_t count = keys_for[to];
      if (count == 0) continue;
      nodes_[from].links[to]->ask(
          {request.fixed + count * request.each, reply.fixed + count * reply.each}, call);
    }
  }

  std::vector<BareNode> nodes_;
  std::vector<std::jthread> threads_;
};

const bool kIsAdded =
    add_swarm_work("floor", 4096, [](int count) { return std::make_unique<Mesh>(count); });

}  // namespace
}  // namespace hivekad::bench
