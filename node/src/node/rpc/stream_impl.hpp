#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <hivekad/stream.hpp>

#include "net/rpc/framing.hpp"
#include "net/rpc/operation.hpp"
#include "node/api/node_impl.hpp"
#include "node/rpc/frame_memory.hpp"

namespace hivekad::node {

/// Implements Stream and ItemStream: a Channel, with a queue of sends and with deadlines. A receive
/// that times out or is cancelled continues in the background, and the next one takes its result.
class StreamImpl : public std::enable_shared_from_this<StreamImpl> {
 public:
  enum class Role { stream, item_caller, item_handler };
  enum class Kind { bytes, sink, message, item, frame_heads, frame_bodies };

  struct Send {
    Kind kind;
    /// What goes before the parts, such as their length.
    std::string head;
    std::vector<std::string_view> parts;
    std::shared_ptr<const void> owner;
  };

  struct Receive {
    Kind kind;
    std::uint64_t max_bytes = 0;
    /// For frame_bodies: the memory to fill.
    std::vector<Frame> frames;
    ByteSink sink;
  };

  /// Nothing stands for the end of the items, for frame heads that an earlier receive has read, or
  /// for a sink that is full.
  using Received =
      std::variant<std::monostate, std::string, std::vector<net::FrameHead>, std::vector<Frame>>;

  /// On the loop. `owner` is the endpoint whose closing ends the stream.
  StreamImpl(std::shared_ptr<NodeImpl> host, std::shared_ptr<net::Channel> channel, Role part,
             bool is_native, net::AbortList& owner);
  StreamImpl(const StreamImpl&) = delete;
  StreamImpl& operator=(const StreamImpl&) = delete;
  ~StreamImpl();

  // Any thread may call these.

  /// The handle for a user, which closes the stream when it goes.
  template <class Handle>
  Handle handle() {
    return Handle(Stream(shared_from_this()));
  }
  const PeerId& peer() const { return channel_->peer(); }
  std::uint64_t bytes_received() const;
  Call<Result<>> sending(Send message, const CallOptions& options);
  Call<Result<Received>> receiving(Receive request, const CallOptions& options);
  template <class T>
  void launch(Call<T> call, Callback<T> done) {
    post(node->starter(std::move(call), std::move(done)));
  }
  template <class T>
  T wait_for(Call<T> call) {
    return node->wait_for(std::move(call), [this](Step start) { dispatch(std::move(start)); });
  }
  void close();
  void fail(Error why);
  /// Resets the stream.
  void abort(Error why);

  const std::shared_ptr<NodeImpl> node;
  const Role role;
  const net::Multiaddr remote_address;
  const std::shared_ptr<FrameMemory> memory = std::make_shared<FrameMemory>();

 private:
  using Step = NodeImpl::Task;

  struct QueuedSend {
    Send message;
    std::shared_ptr<net::Operation<void>> operation;
  };

  // A stream queues its own steps, so that a blocking call, or the closing of its endpoint, can run
  // the earlier ones first without waiting for the loop's thread.
  void post(Step step);
  void dispatch(Step step);
  void run_posted(Runtime* runtime);

  void send(Send message, const CallOptions& options, Callback<Result<>> done);
  void write_queued();
  void receive(Receive request, const CallOptions& options, Callback<Result<Received>> done);
  void read(Receive request);
  void on_read(Result<Received> outcome);
  void hand_over();
  bool is_end_of_items(const Error& error) const;
  void note_use(Kind kind);

  std::shared_ptr<net::Channel> channel_;
  const bool is_native_;
  net::AbortList::Ticket ticket_;

  std::mutex mutex_;
  std::vector<Step> posted_;

  std::list<std::shared_ptr<QueuedSend>> unsent_;
  std::shared_ptr<QueuedSend> being_written_;
  bool is_writing_queued_ = false;

  std::weak_ptr<net::Operation<Received>> receiver_;
  /// The read that is under way or whose outcome nobody has taken yet, and that outcome.
  std::optional<Kind> reading_;
  std::optional<Result<Received>> unclaimed_;
  bool have_items_ended_ = false;
  /// The heads of frames have been handed over, and their bodies are next on the wire.
  bool are_bodies_due_ = false;

  /// How the stream has been used, which says whether an error can take the place of a message.
  bool has_raw_bytes_ = false;
  bool has_messages_ = false;
  bool is_closed_here_ = false;
};

}  // namespace hivekad::node
