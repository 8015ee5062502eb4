// The floors under calls_bench: the same bytes between two processes, with sockets and the cipher
// and nothing else of hivekad.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>
#include <openssl/evp.h>

#include "net/wire/cipher.hpp"
#include "server_process.hpp"
#include "timing.hpp"

namespace hivekad::bench {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using Bytes = std::span<std::uint8_t>;

constexpr std::size_t kSmallBytes = 32;
constexpr std::size_t kLargeBytes = 64 << 20;
constexpr std::size_t kTagBytes = 16;
/// Noise's longest record.
constexpr std::size_t kRecordText = 65535 - kTagBytes;
constexpr std::size_t kBatchText = 16 * kRecordText;
constexpr std::array<std::uint8_t, 32> kKey{1};

/// One end of a connection. Each size of message has the library that is quicker for it.
class Link {
 public:
  explicit Link(ServerProcess::Parent parent) {
    tcp::acceptor acceptor(io_, {asio::ip::address_v4::loopback(), 0});
    parent.tell(std::to_string(acceptor.local_endpoint().port()));
    acceptor.accept(socket_);
    set_up();
  }
  explicit Link(const ServerProcess& server) {
    const auto port = static_cast<std::uint16_t>(std::stoi(server.address));
    socket_.connect({asio::ip::address_v4::loopback(), port});
    set_up();
  }

  void send_small() {
    const std::array<char, kSmallBytes> text{};
    small_cipher_.encrypt({text.data(), text.size()}, small_.data());
    asio::write(socket_, asio::buffer(small_));
  }

  /// Waits in the io_context, as a program with more than one socket has to. False at the end.
  bool receive_small() {
    std::size_t size = 0;
    asio::async_read(socket_, asio::buffer(small_),
                     [&](boost::system::error_code /*error*/, std::size_t got) { size = got; });
    io_.restart();
    io_.run();
    return small_cipher_.decrypt({small_.data(), size}).has_value();
  }

  void send_large(Bytes message) {
    while (!message.empty()) {
      std::uint8_t* out = wire_.data();
      for (Bytes batch = take(message, kBatchText); !batch.empty();) {
        const Bytes text = take(batch, kRecordText);
        run_cipher(true, text.data(), out, text.size(), out + text.size());
        out += text.size() + kTagBytes;
      }
      asio::write(socket_, asio::buffer(wire_, out - wire_.data()));
    }
  }

  /// Decrypts straight into the message. False at the end.
  bool receive_large(Bytes message) {
    while (!message.empty()) {
      Bytes batch = take(message, kBatchText);
      const std::size_t records = (batch.size() + kRecordText - 1) / kRecordText;
      boost::system::error_code error;
      asio::read(socket_, asio::buffer(wire_, batch.size() + records * kTagBytes), error);
      if (error) return false;
      for (std::uint8_t* in = wire_.data(); !batch.empty();) {
        const Bytes text = take(batch, kRecordText);
        run_cipher(false, in, text.data(), text.size(), in + text.size());
        in += text.size() + kTagBytes;
      }
    }
    return true;
  }

 private:
  static Bytes take(Bytes& from, std::size_t most) {
    const Bytes taken = from.first(std::min(from.size(), most));
    from = from.subspan(taken.size());
    return taken;
  }

  void set_up() {
    socket_.set_option(tcp::no_delay(true));
    const bool is_aes = net::fastest_aead() == net::Aead::aes_gcm;
    require(EVP_CipherInit_ex2(cipher_.get(), is_aes ? EVP_aes_256_gcm() : EVP_chacha20_poly1305(),
                               kKey.data(), nullptr, 1, nullptr) == 1);
  }

  /// The two ends take turns, so one count serves both directions.
  const std::uint8_t* next_nonce() {
    std::memcpy(nonce_.data(), &++records_, sizeof records_);
    return nonce_.data();
  }

  void run_cipher(bool sealing, const std::uint8_t* in, std::uint8_t* out, std::size_t size,
                  std::uint8_t* tag) {
    EVP_CIPHER_CTX* cipher = cipher_.get();
    int done = 0;
    require(EVP_CipherInit_ex2(cipher, nullptr, nullptr, next_nonce(), sealing ? 1 : 0, nullptr) ==
                1 &&
            (sealing || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, kTagBytes, tag) == 1) &&
            EVP_CipherUpdate(cipher, out, &done, in, static_cast<int>(size)) == 1 &&
            EVP_CipherFinal_ex(cipher, tag, &done) == 1 &&
            (!sealing || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, kTagBytes, tag) == 1));
  }

  asio::io_context io_{1};
  tcp::socket socket_{io_};
  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> cipher_{EVP_CIPHER_CTX_new(),
                                                                     EVP_CIPHER_CTX_free};
  net::Cipher small_cipher_{{}, net::fastest_aead()};
  std::array<char, kSmallBytes + kTagBytes> small_{};
  std::uint64_t records_ = 0;
  std::array<std::uint8_t, 12> nonce_{};
  std::vector<std::uint8_t> wire_ = std::vector<std::uint8_t>(kBatchText + 16 * kTagBytes);
};

void SmallCall(benchmark::State& state) {
  const ServerProcess server([](ServerProcess::Parent parent) {
    Link link(parent);
    while (link.receive_small()) link.send_small();
  });
  Link link(server);
  one_by_one(state, [&](int /*number*/) {
    link.send_small();
    return link.receive_small();
  });
}

void Message64MiB(benchmark::State& state) {
  const ServerProcess server([](ServerProcess::Parent parent) {
    Link link(parent);
    std::vector<std::uint8_t> message(kLargeBytes);
    while (link.receive_large(message)) link.send_small();
  });
  Link link(server);
  std::vector<std::uint8_t> message(kLargeBytes, 'x');
  one_by_one(state, [&](int /*number*/) {
    link.send_large(message);
    return link.receive_small();
  });
  state.SetBytesProcessed(state.iterations() * static_cast<std::int64_t>(kLargeBytes));
}

BENCHMARK(SmallCall)->Apply(in_real_time)->Iterations(10'000);
BENCHMARK(Message64MiB)->Apply(in_real_time)->Iterations(15);

}  // namespace
}  // namespace hivekad::bench
