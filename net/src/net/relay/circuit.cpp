#include "net/relay/circuit.hpp"

#include <string>
#include <utility>

#include "net/first_message.hpp"
#include "net/relay/messages.hpp"

namespace hivekad::net {
namespace {

class CircuitPipe final : public Pipe {
 public:
  CircuitPipe(Loop& loop, Multiaddr address)
      : loop_(loop), address_(std::move(address)), failure_(loop) {}
  ~CircuitPipe() override { stream_.close(); }

  void call(Stream hop, const PeerId& target) {
    if (auto sent = hop.write_message(hop_connect(target)); !sent) return fail_soon(sent.error());
    const auto on_answer = [this](const Result<std::string_view>& answer, Stream stream) {
      if (!answer) return close(answer.error().within("the relay failed"));
      const RelayStatus status = decode_hop(*answer).status;
      status == RelayStatus::ok ? open(std::move(stream)) : close(relay_error(status));
    };
    read_first_message(loop_, std::move(hop), kRelayTimeout, lifetime_.guard(on_answer));
  }

  void open(Stream stream) {
    stream_ = std::move(stream);
    // The reader decrypts in place, and the stream's bytes are not ours to change.
    const auto on_data = [this](std::string_view data) {
      std::string copy(data);
      reader_->on_data(copy);
    };
    stream_.listen(
        {.on_data = on_data,
         .on_end = [this] { close({ErrorCode::unreachable, "the circuit was closed"}); },
         .on_error = [this](const Error& why) { close(why.within("the circuit ended")); },
         .on_drained = [this] { reader_->on_drained(); }});
    stream_.resume();
    write(std::exchange(early_, {}));
  }

  void set_reader(Reader& reader) override { reader_ = &reader; }
  std::size_t queued() const override { return early_.size() + stream_.queued_bytes(); }
  bool established() const override { return static_cast<bool>(stream_); }
  const Multiaddr& remote_address() const override { return address_; }

  void write(std::string_view data) override {
    if (!established()) {
      early_ += data;
    } else if (auto sent = data.empty() ? Result<>() : stream_.write(data); !sent) {
      fail_soon(sent.error());
    }
  }

 private:
  void fail_soon(const Error& why) {
    stream_.reset();
    if (!failure_.pending()) failure_.start({}, [this, why] { close(why); });
  }

  void close(const Error& why) { reader_->on_closed({ErrorCode::unreachable, why.message}); }

  Loop& loop_;
  Multiaddr address_;
  Stream stream_;
  std::string early_;  // written before the relay has answered
  Reader* reader_ = nullptr;
  Timer failure_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Pipe> dial_circuit(Loop& loop, Stream hop, const Multiaddr& address,
                                   const PeerId& target) {
  auto pipe = std::make_unique<CircuitPipe>(loop, address);
  pipe->call(std::move(hop), target);
  return pipe;
}

void accept_circuit(Loop& loop, Stream stop, std::function<void(std::unique_ptr<Pipe>)> accepted) {
  auto on_request = [&loop, accepted = std::move(accepted)](const Result<std::string_view>& request,
                                                            Stream stream) {
    if (!request) return;
    const auto refuse = [&](RelayStatus status) {
      answer_and_close(std::move(stream), stop_status(status));
    };
    const auto type = decode_stop(*request).type;
    if (type == RelayMessage::Type::malformed) return refuse(RelayStatus::malformed);
    if (type != RelayMessage::Type::connect) return refuse(RelayStatus::unexpected);
    // Circuits within circuits would let one peer nest connections without end.
    if (stream.remote_address().is_circuit()) return refuse(RelayStatus::permission_denied);
    if (!stream.write_message(stop_status(RelayStatus::ok))) return;
    auto pipe = std::make_unique<CircuitPipe>(
        loop, stream.remote_address().with_peer(stream.peer()).circuit());
    pipe->open(std::move(stream));
    accepted(std::move(pipe));
  };
  read_first_message(loop, std::move(stop), kRelayTimeout, std::move(on_request));
}

}  // namespace hivekad::net
