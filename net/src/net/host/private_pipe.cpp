#include "net/host/private_pipe.hpp"

#include <string>
#include <utility>

#include "net/thread_buffer.hpp"
#include "net/wire/swarm_cipher.hpp"

namespace hivekad::net {
namespace {

class PrivatePipe final : public Pipe, private Pipe::Reader {
 public:
  PrivatePipe(std::unique_ptr<Pipe> inner, const SwarmKey& key)
      : inner_(std::move(inner)), cipher_(key) {
    inner_->set_reader(*this);
  }

  void set_reader(Pipe::Reader& reader) override { reader_ = &reader; }
  std::size_t queued() const override { return inner_->queued(); }
  bool established() const override { return inner_->established(); }
  const Multiaddr& remote_address() const override { return inner_->remote_address(); }
  Multiaddr local_address() const override { return inner_->local_address(); }
  Estimate estimate() const override { return inner_->estimate(); }
  std::size_t unconfirmed() const override { return inner_->unconfirmed(); }
  void limit_unsent(std::size_t bytes) override { inner_->limit_unsent(bytes); }

  void write(std::string_view data) override {
    // Shared, so that an idle connection has no buffer.
    auto& scratch = thread_buffer<std::string, PrivatePipe>();
    inner_->write(cipher_.seal(data, scratch));
  }

 private:
  void on_data(std::span<char> data) override {
    const auto plain = cipher_.open(data);
    if (!plain) return reader_->on_closed(plain.error());
    if (!plain->empty()) reader_->on_data(*plain);
  }
  void on_drained() override { reader_->on_drained(); }
  void on_closed(const Error& why) override { reader_->on_closed(why); }

  std::unique_ptr<Pipe> inner_;
  SwarmCipher cipher_;
  Pipe::Reader* reader_ = nullptr;
};

}  // namespace

std::unique_ptr<Pipe> make_private(std::unique_ptr<Pipe> pipe, const SwarmKey& key) {
  return std::make_unique<PrivatePipe>(std::move(pipe), key);
}

}  // namespace hivekad::net
