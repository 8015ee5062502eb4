#include "plain_link.hpp"

#include <memory>

#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>

namespace hivekad::bench {

namespace asio = boost::asio;
using asio::ip::tcp;

PlainLink::PlainLink(std::string_view message, std::size_t count)
    : message_(message), count_(count) {
  tcp::acceptor acceptor(context_, {asio::ip::address_v4::loopback(), 0});
  ours_.connect(acceptor.local_endpoint());
  acceptor.accept(theirs_);
  for (tcp::socket* end : {&ours_, &theirs_}) end->set_option(tcp::no_delay(true));
  receiver_ = std::jthread([this] { receive_bursts(); });
}

PlainLink::~PlainLink() {
  ::shutdown(ours_.native_handle(), SHUT_WR);
}

bool PlainLink::send_burst() {
  for (std::size_t i = 0; i < count_; ++i) asio::write(ours_, asio::buffer(message_));
  char answer = 0;
  return asio::read(ours_, asio::buffer(&answer, 1)) == 1;
}

void PlainLink::receive_bursts() {
  const std::size_t size = count_ * message_.size();
  const auto at_once = [](const boost::system::error_code& error, std::size_t /*received*/) {
    return error ? 0 : SIZE_MAX;
  };
  for (boost::system::error_code error; !error;) {
    const auto memory = std::make_unique_for_overwrite<char[]>(size);
    asio::read(theirs_, asio::buffer(memory.get(), size), at_once, error);
    if (!error) asio::write(theirs_, asio::buffer("!", 1));
  }
}

}  // namespace hivekad::bench
