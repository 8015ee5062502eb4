#include "averaging/item_socket.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include <endian.h>
#include <sys/socket.h>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "core/protobuf.hpp"

namespace hivekad::averaging {
namespace {

constexpr char kMessageMarker = 0;
constexpr char kErrorMarker = 1;
constexpr std::size_t kItemHeadBytes = 1 + sizeof(std::uint64_t);
/// An error item without text, with which a caller ends its input.
constexpr std::array<char, kItemHeadBytes> kEndOfInput{kErrorMarker};
constexpr std::uint32_t kErrorTextField = 1;
constexpr std::size_t kMaxErrorShown = 200;

/// How much a read takes beyond the current item. It saves a system call for each item's head.
constexpr std::size_t kReadAheadBytes = 4096;
/// Room for a whole part, so that one system call hands it to the daemon.
constexpr int kSendBufferBytes = 512 << 10;

std::string item_head(std::size_t size) {
  std::string head(kItemHeadBytes, kMessageMarker);
  tensor::store(&head[1], 0, htobe64(size));
  return head;
}

}  // namespace

ItemSocket::ItemSocket(Round& round, Link& link, Descriptor socket, std::string received,
                       Duration grace)
    : round_(round),
      link_(link),
      socket_(std::move(socket)),
      grace_(grace),
      unread_(std::move(received)) {
  // A failure costs only speed.
  setsockopt(socket_.get(), SOL_SOCKET, SO_SNDBUF, &kSendBufferBytes, sizeof(kSendBufferBytes));
}

pollfd ItemSocket::prepare() {
  if (link_.is_over()) return {socket_.get(), POLLIN, 0};
  if (!output_) {
    output_ = link_.take_output();
    if (output_) output_->head.insert(0, item_head(output_->head.size() + output_->data.size()));
    output_written_ = 0;
  }
  const int events = (output_ ? POLLOUT : 0) | (link_.max_input_bytes() != 0 ? POLLIN : 0);
  // poll() reports a hang-up even where nothing was asked for.
  return {events != 0 ? socket_.get() : -1, static_cast<short>(events), 0};
}

void ItemSocket::transfer(short events, Instant now) {
  constexpr short kBroken = POLLERR | POLLHUP | POLLNVAL;
  const bool was_over = link_.is_over();
  receive((events & (POLLIN | kBroken)) != 0, now);
  if (output_ && !link_.is_over() && (events & (POLLOUT | kBroken)) != 0) write(now);
  if (!link_.is_over()) return;
  const bool may_close = link_.failure() || (was_over && events != 0);
  closing_time_ = std::min(closing_time_, may_close ? now : now + grace_);
}

void ItemSocket::receive(bool may_read, Instant now) {
  while (link_.max_input_bytes() != 0) {
    if (item_ && item_filled_ == item_->size()) {
      end_item(now);
    } else if (!item_ && unread_.size() >= kItemHeadBytes) {
      begin_item();
    } else if (may_read) {
      may_read = read();
    } else {
      return;
    }
  }
}

void ItemSocket::begin_item() {
  const char marker = unread_[0];
  const std::uint64_t size = be64toh(tensor::load<std::uint64_t>(&unread_[1], 0));
  if (marker != kMessageMarker && marker != kErrorMarker) {
    return link_.fail("what it sent is not an item of a streaming call");
  }
  if (size > link_.max_input_bytes()) {
    return link_.fail(fmt::format("it sent a message of {} bytes, where at most {} were due", size,
                                  link_.max_input_bytes()));
  }
  is_error_item_ = marker == kErrorMarker;
  item_ = size == 0 ? std::make_shared<std::string>() : round_.buffer(size);
  item_filled_ = unread_.copy(item_->data(), size, kItemHeadBytes);
  unread_.erase(0, kItemHeadBytes + item_filled_);
}

void ItemSocket::end_item(Instant now) {
  SharedBytes item = std::exchange(item_, nullptr);
  if (!is_error_item_) return link_.receive(std::move(item), now);
  if (item->empty()) return link_.end_input();
  std::string_view text;
  static_cast<void>(for_each_bytes_field(*item, [&](std::uint32_t number, std::string_view bytes) {
    if (number == kErrorTextField) text = bytes;
  }));
  link_.fail("its handler failed: " + printable(text, kMaxErrorShown));
}

bool ItemSocket::read() {
  std::array<char, kReadAheadBytes> ahead;
  const std::size_t missing = item_ ? item_->size() - item_filled_ : 0;
  std::array<iovec, 2> pieces{
      {{item_ ? item_->data() + item_filled_ : nullptr, missing}, {ahead.data(), ahead.size()}}};
  msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  const ssize_t outcome = recvmsg(socket_.get(), &message, MSG_DONTWAIT);
  if (outcome <= 0) {
    outcome == 0 ? link_.fail("it closed the stream") : on_error(errno);
    return false;
  }
  const auto count = static_cast<std::size_t>(outcome);
  item_filled_ += std::min(count, missing);
  unread_.append(ahead.data(), count - std::min(count, missing));
  return count == missing + ahead.size();
}

void ItemSocket::write(Instant now) {
  const std::string_view tail(kEndOfInput.data(), output_->is_last ? kEndOfInput.size() : 0);
  std::array<iovec, 3> pieces{};
  std::size_t total = 0;
  std::size_t index = 0;
  for (std::string_view piece : {std::string_view(output_->head), output_->data, tail}) {
    const std::size_t begin = std::exchange(total, total + piece.size());
    piece.remove_prefix(std::clamp(output_written_, begin, total) - begin);
    pieces[index++] = {const_cast<char*>(piece.data()), piece.size()};
  }
  const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  const ssize_t count = sendmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count < 0) return on_error(errno);
  output_written_ += static_cast<std::size_t>(count);
  if (output_written_ < total) return;
  output_.reset();
  link_.on_sent(now);
}

void ItemSocket::on_error(int cause) {
  if (cause == EAGAIN || cause == EINTR) return;
  link_.fail("its stream broke: " + std::generic_category().message(cause));
}

}  // namespace hivekad::averaging
