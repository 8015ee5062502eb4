// A yamux session, with a peer's bytes between our own calls.

#include <algorithm>
#include <map>

#include "fuzz/harness.hpp"
#include "net/wire/yamux.hpp"

namespace hivekad::fuzz {
namespace {

using namespace net;
using Kind = Yamux::Event::Kind;

enum Action { kReceive, kOpen, kWrite, kFinish, kAbandon, kReset, kFlush, kLend, kActions };

const net::Limits kLimits{.max_streams = 4};
const std::string kLoan(std::size_t{2048} * 256, 'l');

class Session {
 public:
  explicit Session(Role role) : role_(role), yamux_(role, kLimits) {}

  /// False once the session is over.
  bool run(const Step& step) {
    const auto action = static_cast<Action>(step.action % kActions);
    if (action == kReceive) return receive(step.bytes);
    std::string_view arguments = step.bytes;
    const StreamId id = take_byte(arguments);
    if (action == kOpen && yamux_.may_open()) streams_[yamux_.open()] = {};
    if (action == kFlush) flush();
    const auto found = streams_.find(id);
    if (found == streams_.end()) return true;
    if (action == kWrite && !found->second.finished) {
      yamux_.write(id, std::string(1 + std::size_t{2048} * take_byte(arguments), 'x'));
    }
    if (action == kLend && !found->second.finished) {
      yamux_.lend(id, std::string_view(kLoan).substr(std::size_t{2048} * take_byte(arguments)));
    }
    if (action == kFinish || action == kAbandon) {
      if (!std::exchange(found->second.finished, true)) yamux_.finish(id);
    }
    if (action == kAbandon) yamux_.abandon(id);
    if (action == kReset) yamux_.reset(id);
    if (action == kAbandon || action == kReset) streams_.erase(found);
    return true;
  }

  /// All that we send must be whole frames.
  void flush() {
    do {
      yamux_.fill_output();
      std::string output;
      yamux_.visit_output([&](std::string_view part) { output += part; });
      for (std::string_view rest = output; !rest.empty();) {
        require(rest.size() >= Frame::kBytes, "a header is whole");
        const Frame frame = Frame::decode(rest);
        const std::size_t size = Frame::kBytes + (frame.type == Frame::kData ? frame.length : 0);
        require(frame.version == 0 && frame.type <= Frame::kGoAway && size <= rest.size(),
                "a frame is sound");
        rest.remove_prefix(size);
      }
      yamux_.clear_output();
    } while (yamux_.can_fill());
  }

 private:
  struct Stream {
    bool finished = false;
    bool ended = false;
  };

  bool receive(std::string_view bytes) {
    while (true) {
      const auto event = yamux_.next(bytes);
      if (!accepted(event) || event->kind == Kind::goodbye) return false;
      if (event->kind == Kind::none) break;
      check(*event);
    }
    require(bytes.empty(), "all input is taken");
    return true;
  }

  void check(const Yamux::Event& event) {
    if (event.kind == Kind::refused) return;
    if (event.kind == Kind::opened) {
      require((event.stream % 2 == 1) == (role_ == Role::listener), "a peer opens its own ids");
      streams_[event.stream] = {};
      return;
    }
    const auto found = streams_.find(event.stream);
    require(found != streams_.end(), "events are for open streams");
    if (event.kind == Kind::reset) {
      streams_.erase(found);
      return;
    }
    require(!found->second.ended, "nothing follows a stream's end");
    found->second.ended = event.kind == Kind::ended;
    if (event.kind == Kind::data) yamux_.consume(event.stream, event.data.size());
  }

  Role role_;
  Yamux yamux_;
  std::map<StreamId, Stream> streams_;
};

template <Role kRole>
void run_session(std::string_view input) {
  Session session(kRole);
  const auto run = [&](const Step& step) { return session.run(step); };
  if (std::ranges::all_of(steps_of(input), run)) session.flush();
}

std::string received(const Frame& frame, std::string_view data = {}) {
  return step(kReceive, std::string(frame.encode().data(), Frame::kBytes).append(data));
}

std::string conversation(char ours, StreamId theirs) {
  const auto id = static_cast<StreamId>(static_cast<unsigned char>(ours));
  return step(kOpen) + step(kWrite, std::string{ours, '\xff'}) + step(kFlush) +
         received({Frame::kWindowUpdate, Frame::kAck, id, 1 << 20}) +
         received({Frame::kData, Frame::kSyn, theirs, 2}, "hi") + step(kFinish, {&ours, 1}) +
         received({Frame::kPing, Frame::kSyn, 0, 7}) + received({Frame::kData, Frame::kFin, id}) +
         received({Frame::kWindowUpdate, Frame::kRst, theirs}) + received({Frame::kGoAway});
}

}  // namespace

std::vector<Parser> parsers() {
  return {{run_session<Role::dialler>, {conversation(1, 2)}},
          {run_session<Role::listener>, {conversation(2, 1)}}};
}

}  // namespace hivekad::fuzz
