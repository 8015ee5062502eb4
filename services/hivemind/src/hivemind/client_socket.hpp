#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include <hivekad/descriptor_watch.hpp>
#include <hivekad/stream.hpp>

#include "net/byte_queue.hpp"
#include "net/io/socket.hpp"
#include "net/wire/message_reader.hpp"

namespace hivekad::hivemind {

/// One connection to a client. It carries messages with a varint length, and may go on to carry raw
/// bytes. It reads only when it is asked to, so a client that sends too fast has to wait. What is
/// written after the client has gone is dropped, since its last bytes may still be unread. A task
/// may destroy the socket. On the loop only.
class ClientSocket {
 public:
  using Task = std::function<void()>;

  struct Message {
    /// Only the first few, if the message is too long. They last until the socket is next used.
    std::string_view bytes;
    /// Set if the message is over kMaxMessageBytes. The rest of it is skipped.
    std::optional<Error> too_long;
  };

  ClientSocket(Node& node, net::Socket socket);

  /// Reads once more, and runs the task. All that was read before must have been taken.
  void read(Task task);
  /// Returns nothing if read() is needed first, and fails if no more messages can come.
  Result<std::optional<Message>> take_message();
  /// Takes all that has been read, which stays valid until the next read().
  Payload take_bytes();
  /// Whether a read has found the end of the client's bytes.
  bool has_ended() const { return has_ended_; }

  /// Queues what the system does not take at once. The caller keeps unsent() in bounds.
  void send(std::string_view message);
  std::size_t unsent() const { return unsent_.size(); }
  /// Writes raw bytes without queueing any, and returns how many the system took.
  std::size_t write(std::string_view bytes);
  /// Runs the task once nothing is queued and the system has room.
  void when_drained(Task task);
  /// Shows the client the end of our bytes. Nothing may be queued.
  void end_output();

 private:
  std::size_t write_now(std::string_view bytes);
  void wait_to_write();

  net::Socket socket_;
  DescriptorWatch watch_;
  /// Shared with the stream that is sending from it.
  std::shared_ptr<char[]> buffer_;
  std::string_view unread_;
  net::MessageReader messages_;
  bool has_ended_ = false;
  net::ByteQueue unsent_;
  bool is_waiting_to_write_ = false;
  Task on_drained_;
};

}  // namespace hivekad::hivemind
